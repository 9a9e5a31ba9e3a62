import { Bot, Ellipsis, Folder, GitBranch, Pencil, Server, X } from "icons";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { NewAgent } from "../api";
import { chordFor, commandOf, useCommands } from "../commands/registry";
import { agents, machines, projects, thisMachine } from "../state/pool";
import { page, select, view } from "../state/view";
import type { Failure } from "../trusted/rpc";
import { Button, IconButton } from "../ui/controls";
import { List, useCursor } from "../ui/list";
import { matching } from "../ui/match";
import { isOnText, type MenuItem, openMenu } from "../ui/menu";
import { ask } from "../ui/prompts";
import { useQuery } from "../ui/query";
import { sentence } from "../ui/toasts";
import { discardDraft, editDraft, type OpenDraft, startDraft } from "./drafts";
import { frameOf, type Placed, useScrolledTo } from "./frame";
import { type Field, type Known, meaning, resolve, sigils, wordBefore } from "./tokens";

/** What a draft's words can name, and what it would start. */
function useResolved(draft: NewAgent) {
  const known: Known = {
    machine: [...machines.value.filter((m) => m.online && (m.self || m.control)).map((m) => m.name), "auto"],
    project: projects.value.map(({ name }) => name),
    profile: [],
    branch: [...new Set(agents.value.filter((agent) => agent.worktree).map((agent) => agent.branch))],
  };
  const placed = resolve(draft, known);
  const defaults = projects.value.find(({ name }) => name === placed.project);
  const machine = placed.machine || defaults?.machine || thisMachine.value?.name;
  const profiles = useQuery("profiles.list", { machine: machine === "auto" ? undefined : machine }).data ?? [];
  known.profile = profiles.filter((profile) => profile.installed).map(({ name }) => name);
  const agent = resolve(draft, known);
  const profile = agent.profile || agent.kind || defaults?.profile || profiles.find((profile) => profile.default)?.name;
  return { known, agent, machine, profile };
}

export function DraftTile({ draft, ...placed }: Placed & { draft: OpenDraft }) {
  const element = useRef<HTMLElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const [caret, setCaret] = useState(-1);
  const [failure, setFailure] = useState<Failure>();
  const [starting, setStarting] = useState(false);
  const { known, agent, machine, profile } = useResolved(draft.new);
  const task = draft.new.task ?? "";
  const inWorktree = !!(agent.worktree || agent.branch);

  useScrolledTo(element, placed.isSelected, view.value.layout);
  const isInFront = placed.isSelected && !page.value;
  useLayoutEffect(() => {
    if (isInFront) field.current?.focus({ preventScroll: true });
  }, [isInFront]);

  const typed = caret < 0 ? undefined : wordBefore(task, caret);
  const literal = typed && meaning(typed.field, typed.word, known);
  const options = typed
    ? [...new Set([...(literal ? [literal] : []), ...matching(known[typed.field], typed.word, (name) => name)])]
    : [];
  const cursor = useCursor(options, (name) => name);
  const complete = (value: string) => {
    if (!typed || !field.current) return;
    field.current.setRangeText("", typed.start, caret, "start");
    editDraft(draft, { task: field.current.value, [typed.field]: value });
    setCaret(-1);
  };

  const set = (change: NewAgent) => {
    editDraft(draft, { ...agent, ...change });
    field.current?.focus();
  };
  const choices = (name: Field, current?: string): MenuItem[] =>
    known[name].map((value) => ({ title: value, checked: value === current, run: () => set({ [name]: value }) }));
  const chooseFolder = async () => {
    const folder = await ask({ title: `A folder on ${machine}`, label: "~/projects/app", action: "Use folder" });
    if (folder) set({ project: folder });
  };
  const start = (another: boolean) => {
    if (starting) return;
    setStarting(true);
    setFailure(undefined);
    startDraft(draft, agent, another)
      .catch(setFailure)
      .finally(() => setStarting(false));
  };
  const toggleWorktree = () => set({ worktree: !inWorktree, branch: undefined });
  const menu = (event: MouseEvent) => {
    const item = (id: string, run: () => void) => ({ title: commandOf(id)?.title ?? id, chord: chordFor(id), run });
    openMenu(event, "Draft", [
      item("draft.start", () => start(false)),
      item("draft.another", () => start(true)),
      { ...item("draft.worktree", toggleWorktree), checked: inWorktree },
      { ...item("agent.close", () => discardDraft(draft)), title: "Discard", group: "end" },
    ]);
  };

  return (
    <section
      ref={element}
      class={placed.isSelected ? "tile draft selected active" : "tile draft"}
      {...frameOf(placed)}
      aria-label="Draft"
      onFocusIn={() => select(draft.id, false)}
      onContextMenu={(event) => isOnText(event) || menu(event)}
    >
      {isInFront && <DraftCommands start={start} toggleWorktree={toggleWorktree} discard={() => discardDraft(draft)} />}
      <header class="tile-head">
        <Pencil size={12} class="muted" />
        <h3 class="grow">New agent</h3>
        <IconButton icon={Ellipsis} label="Actions for the draft" aria-haspopup="menu" onClick={menu} />
        <IconButton
          icon={X}
          label="Discard the draft"
          chord={chordFor("agent.close")}
          onClick={() => discardDraft(draft)}
        />
      </header>
      <div class="composer">
        <textarea
          ref={field}
          data-keys="draft"
          aria-label="Task"
          aria-autocomplete="list"
          aria-activedescendant={cursor.current && `${cursor.id}-${options.indexOf(cursor.current)}`}
          placeholder={"What should it do?\n@machine  #project  /profile  ~branch"}
          readOnly={starting}
          value={task}
          onInput={({ currentTarget }) => {
            editDraft(draft, { task: currentTarget.value });
            setCaret(currentTarget.selectionStart);
            cursor.moveTo(undefined);
          }}
          onBlur={() => setCaret(-1)}
          onClick={() => setCaret(-1)}
          onKeyDown={(event) => {
            if (!cursor.current || event.isComposing) return;
            cursor.onKeyDown(event);
            if (["Escape", "ArrowLeft", "ArrowRight"].includes(event.key)) setCaret(-1);
            if (event.key !== "Enter" && event.key !== "Tab") return;
            event.preventDefault();
            complete(cursor.current);
          }}
        />
        {typed && options.length > 0 && (
          <div class="completions">
            <List label="Completions" cursor={cursor} empty="" onPick={complete}>
              {(name) => (
                <span class="clip">
                  <span class="muted">{sigils[typed.field]}</span>
                  {name}
                </span>
              )}
            </List>
          </div>
        )}
        {failure && (
          <p class="draft-failure danger-text" role="alert">
            {sentence(failure.message)} {failure.hint && <span class="muted">{sentence(failure.hint)}</span>}
          </p>
        )}
        <footer class="draft-foot">
          <Button
            kind="quiet"
            icon={Server}
            title="Machine"
            aria-haspopup="menu"
            onClick={(event) => openMenu(event, "Machine", choices("machine", machine))}
          >
            {machine}
          </Button>
          <Button
            kind="quiet"
            icon={Folder}
            title="Project"
            aria-haspopup="menu"
            onClick={(event) =>
              openMenu(event, "Project", [
                ...choices("project", agent.project),
                { title: "Another folder…", group: "other", run: chooseFolder },
                {
                  title: "New empty folder",
                  group: "other",
                  run: () => set({ project: undefined, worktree: false, branch: undefined }),
                },
              ])
            }
          >
            {agent.project || "New empty folder"}
          </Button>
          <Button
            kind="quiet"
            icon={Bot}
            title="Profile"
            aria-haspopup="menu"
            onClick={(event) => openMenu(event, "Profile", choices("profile", profile))}
          >
            {profile ?? "Profile"}
          </Button>
          <Button
            kind="quiet"
            icon={GitBranch}
            title="Work in a new git worktree"
            aria-pressed={inWorktree}
            onClick={toggleWorktree}
          >
            {agent.branch || "Worktree"}
          </Button>
          <Button kind="primary" chord={chordFor("draft.start")} aria-disabled={starting} onClick={() => start(false)}>
            {starting ? "Starting…" : "Start"}
          </Button>
        </footer>
      </div>
    </section>
  );
}

function DraftCommands({
  start,
  toggleWorktree,
  discard,
}: {
  start(another: boolean): void;
  toggleWorktree(): void;
  discard(): void;
}) {
  useCommands({
    "draft.start": () => start(false),
    "draft.another": () => start(true),
    "draft.worktree": toggleWorktree,
    "agent.close": discard,
  });
  return null;
}
