import { AppWindow, Plus } from "icons";
import { desk } from "../../state/pool";
import { undoable } from "../../state/undo";
import { asView, type View as WallView } from "../../state/view";
import { call } from "../../trusted/rpc";
import { count } from "../../ui/agent";
import { type Pick, Picker } from "../../ui/list";
import { ask } from "../../ui/prompts";
import { attempt } from "../../ui/toasts";
import type { Surface, SurfaceProps } from "../surface";
import { openViews, showViews } from "./windows";

const prefix = "desks/";
const version = 1;

/** The desks that this version can read. */
function saved(): Array<[string, WallView[]]> {
  return Object.entries(desk.value).flatMap(([key, value]): Array<[string, WallView[]]> => {
    const { version: its, windows } = Object(value);
    const isReadable = key.startsWith(prefix) && its === version && Array.isArray(windows);
    return isReadable ? [[key.slice(prefix.length), windows.slice(0, 8).map(asView)]] : [];
  });
}

async function store(name: string, value: unknown, done: string): Promise<void> {
  const set = (to: unknown) => call("desk.set", { values: { [prefix + name]: to } });
  const before = desk.value[prefix + name] ?? null;
  if (await attempt(set(value))) undoable(`${done} the desk “${name}”`, () => set(before));
}

const save = (name: string) => store(name, { version, windows: openViews() }, "Saved");
const remove = (name: string) => store(name, null, "Removed");

function describe(windows: WallView[]): string {
  const [{ layout, project, machine, state } = asView({})] = windows;
  return [windows.length > 1 && count(windows.length, "window"), layout, project, machine, state]
    .filter(Boolean)
    .join(" · ");
}

function fromQuery(name: string): Pick[] {
  const saveAs = async () => {
    const chosen = name || (await ask({ title: "Save this desk", label: "Name", action: "Save" }))?.trim();
    if (chosen) await save(chosen);
  };
  const title = name ? `Save the open windows as “${name}”` : "Save the open windows as a desk…";
  const removal = saved().some(([other]) => other === name)
    ? [{ key: "?remove", title: `Remove “${name}”`, run: () => remove(name) }]
    : [];
  return [{ key: "?save", title, icon: <Plus size={14} />, run: saveAs }, ...removal];
}

function View({ params }: SurfaceProps) {
  const items = saved().map(
    ([name, windows]): Pick => ({
      key: prefix + name,
      title: name,
      icon: <AppWindow size={14} />,
      detail: describe(windows),
      menu: () => [
        { title: "Replace with the open windows", run: () => save(name) },
        { title: "Remove", run: () => remove(name) },
      ],
      run: () => showViews(windows),
    }),
  );
  return (
    <Picker
      label="Open or name a desk"
      items={items}
      query={params.query}
      fromQuery={fromQuery}
      footer="A desk keeps your windows, layouts and filters, on every machine."
    />
  );
}

export const desks: Surface = { id: "desks", kind: "dialog", View };
