import type { Project } from "../api";
import { projects } from "../state/pool";
import { changeView, showOnly, view } from "../state/view";
import { call } from "../trusted/rpc";
import type { MenuItem } from "../ui/menu";
import { ask, confirm } from "../ui/prompts";
import { attempt } from "../ui/toasts";
import { newDraft } from "../wall/drafts";

export async function addProject(): Promise<void> {
  const dir = await ask({
    title: "Add a project",
    text: "A folder on this machine.",
    label: "~/projects/app",
    action: "Add",
  });
  if (dir) await attempt(call("projects.add", { dir }));
}

async function rename({ id, name }: Project): Promise<void> {
  const next = await ask({ title: "Rename the project", label: "Name", value: name, action: "Rename" });
  if (!next) return;
  await call("projects.update", { project: id, name: next });
  if (view.value.project === name) changeView({ project: next });
}

async function forget({ id, name }: Project): Promise<void> {
  const question = { title: `Forget ${name}?`, text: "Its folders and agents stay.", action: "Forget", danger: true };
  if (await confirm(question)) await call("projects.remove", { project: id });
}

export function projectItems(name: string): MenuItem[] {
  const known = projects.value.find((project) => project.name === name);
  const show = { title: "Show its agents", run: () => showOnly({ project: name }) };
  if (!known) return name ? [show] : [];
  return [
    show,
    { title: "New agent here", run: () => newDraft({ project: name }) },
    { title: "Rename…", group: "edit", run: () => attempt(rename(known)) },
    { title: "Forget…", group: "edit", run: () => attempt(forget(known)) },
  ];
}
