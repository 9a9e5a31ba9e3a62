// Drafts are saved for the whole pool as they are typed. What this window has
// typed stands in front of the saved copy until the daemon has it.
import { batch, computed, signal } from "@preact/signals";
import type { NewAgent } from "../api";
import { learn, projects, savedDrafts } from "../state/pool";
import { undoable } from "../state/undo";
import { changeView, select, selected, selectedAgent, showAgent, showWall, view, zoomed } from "../state/view";
import { call, connection } from "../trusted/rpc";
import { attempt } from "../ui/toasts";

export interface OpenDraft {
  id: string;
  /** The project beside whose tiles it stands. */
  band: string;
  new: NewAgent;
}

/** Null marks a draft that is gone, while its saved copy may still be listed. */
const local = signal<ReadonlyMap<string, NewAgent | null>>(new Map());
const bandOf = new Map<string, string>();
const timers = new Map<string, ReturnType<typeof setTimeout>>();
let writes: Promise<unknown> = Promise.resolve();

export const drafts = computed((): OpenDraft[] => {
  const all = new Map([...savedDrafts.value.map(({ id = "", new: draft }) => [id, draft] as const), ...local.value]);
  return [...all]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([id, draft]) => {
      if (!bandOf.has(id)) bandOf.set(id, draft?.project ?? "");
      return draft ? [{ id, band: bandOf.get(id) ?? "", new: draft }] : [];
    });
});

function keep(id: string, draft: NewAgent | null): void {
  local.value = new Map(local.value).set(id, draft);
  clearTimeout(timers.get(id));
  timers.set(
    id,
    setTimeout(() => write(id), draft ? 300 : 0),
  );
}

function write(id: string): void {
  if (connection.peek() !== "open") return;
  timers.delete(id);
  const draft = local.peek().get(id);
  // In turn, so that a removal is not overtaken by the save before it.
  writes = writes.then(
    (): Promise<unknown> =>
      draft?.task ? attempt(call("drafts.save", { id, new: draft })) : call("drafts.remove", { id }).catch(() => {}),
  );
}

connection.subscribe(() => {
  for (const id of timers.keys()) write(id);
});
addEventListener("pagehide", () => {
  for (const id of timers.keys()) write(id);
});
savedDrafts.subscribe((saved) => {
  const unsaved = [...local.peek()].filter(([id, draft]) => {
    const copy = saved.find((other) => other.id === id);
    return timers.has(id) || id === selected.peek() || (draft ? !copy || copy.new.task !== draft.task : copy);
  });
  if (unsaved.length < local.peek().size) local.value = new Map(unsaved);
});

export const editDraft = (draft: OpenDraft, change: NewAgent): void => keep(draft.id, { ...draft.new, ...change });

export function newDraft(from: NewAgent = {}): void {
  const wanted = view.value.project || selectedAgent.value?.project;
  const project = (projects.value.find(({ name }) => name === wanted) ?? projects.value[0])?.name;
  const id = `d${Date.now().toString(36)}${Math.random().toString(36).slice(2, 6)}`;
  batch(() => {
    showWall();
    changeView({ solo: "" });
    zoomed.value = false;
    keep(id, { project, machine: view.value.machine || undefined, ...from });
    select(id, false);
  });
}

export function discardDraft(draft: OpenDraft): void {
  keep(draft.id, null);
  if (draft.new.task?.trim()) undoable("Discarded the draft", async () => newDraft(draft.new));
}

/** Starts `agent` in the draft's place. A failure leaves the draft as it is. */
export async function startDraft(draft: OpenDraft, agent: NewAgent, another: boolean): Promise<void> {
  const kind = agent.profile ? undefined : agent.kind;
  const started = await call("agents.new", { ...agent, kind, scratch: !agent.project });
  batch(() => {
    learn(started);
    keep(draft.id, null);
    if (another)
      newDraft({ ...agent, task: "", name: undefined, branch: undefined, worktree: agent.worktree || !!agent.branch });
    else if (selected.value === draft.id) showAgent(started.id);
  });
}
