import { Pencil, RotateCcw, Undo2 } from "icons";
import { showAgent } from "../../state/view";
import { edits } from "../../trusted/preview";
import { call } from "../../trusted/rpc";
import { count } from "../../ui/agent";
import { type Pick, Picker } from "../../ui/list";
import { confirm } from "../../ui/prompts";
import { attempt } from "../../ui/toasts";
import type { Surface, SurfaceProps } from "../surface";

async function edit(task: string): Promise<void> {
  const agent = await attempt(call("wall.edit", { task }));
  if (agent) showAgent(agent.id, false);
}

async function reset(): Promise<void> {
  const text = "Your edits stay in the history of the wall’s repository.";
  if (await confirm({ title: "Go back to the stock wall?", text, action: "Go back" }))
    await attempt(call("wall.reset", {}));
}

const fromQuery = (task: string): Pick[] =>
  task
    ? [{ key: "?edit", title: `Have an agent do it: “${task}”`, icon: <Pencil size={14} />, run: () => edit(task) }]
    : [];

function View({ params }: SurfaceProps) {
  const { changes, problem } = edits.value ?? {};
  const items = (changes ?? []).map(
    ({ id, subject, files, kept }): Pick => ({
      key: id,
      title: `Undo “${subject}”`,
      icon: <Undo2 size={14} />,
      detail: `${count(files?.length ?? 0, "file")} · ${kept ? "kept" : "not kept"}`,
      run: () => attempt(call("wall.undo", { change: id })),
    }),
  );
  if (items.length > 0)
    items.push({ key: "?reset", title: "Go back to the stock wall…", icon: <RotateCcw size={14} />, run: reset });
  return (
    <Picker
      label="Say how the wall should change"
      items={items}
      query={params.query}
      empty="For example: “Show each agent’s token count in its title.”"
      fromQuery={fromQuery}
      footer={problem || "An agent edits the wall’s source. You see a preview, and keep or undo it."}
    />
  );
}

export const changes: Surface = { id: "changes", kind: "dialog", View };
