import { Ellipsis } from "icons";
import { useEffect, useState } from "preact/hooks";
import type { Agent } from "../../api";
import { chordFor, run } from "../../commands/registry";
import { showAgent } from "../../state/view";
import { call, connection, type Failure } from "../../trusted/rpc";
import { count, stateLabel } from "../../ui/agent";
import { Button, IconButton, keepFocus } from "../../ui/controls";
import { openMenu } from "../../ui/menu";
import { Failed, useQuery } from "../../ui/query";
import { attempt } from "../../ui/toasts";
import { Changes } from "./changes";
import { Checks } from "./evidence";
import type { Diff, DiffFile } from "./lines";
import { notesFor } from "./notes";

async function allPages(agent: string, signal: AbortSignal): Promise<Diff> {
  const files: DiffFile[] = [];
  for (let rest = {}; ; ) {
    const page = await call("review.diff", { agent, words: true, ...rest }, { signal });
    for (const file of page.files ?? []) files.push({ ...file, hunks: file.hunks ?? [] });
    if (!page.next) return { ...page, files };
    rest = { from: page.next, version: page.version };
  }
}

/** Reads the diff again when the agent's turn or changes do, and when the person comes back to the window. */
function useDiff(agent: Agent) {
  const [state, setState] = useState<{ diff?: Diff; error?: Failure }>({});
  const [reloads, setReloads] = useState(0);
  const reload = () => setReloads((n) => n + 1);
  const isOpen = connection.value === "open";
  useEffect(() => {
    addEventListener("focus", reload);
    return () => removeEventListener("focus", reload);
  }, []);
  useEffect(() => {
    if (!isOpen) return;
    const current = new AbortController();
    allPages(agent.id, current.signal).then(
      (diff) =>
        setState((old) => ({ diff: old.diff?.version === diff.version ? { ...diff, files: old.diff.files } : diff })),
      (error: Failure) => current.signal.aborted || setState({ error }),
    );
    return () => current.abort();
  }, [agent.turns, agent.reachable, agent.machineId, agent.labels?.review, reloads, isOpen]);
  return { ...state, reload };
}

export function Detail({ agent }: { agent: Agent }) {
  const { diff, error, reload } = useDiff(agent);
  const asked = useQuery("review.evidence", diff ? { agent: agent.id } : null, `${diff?.version} ${agent.turns}`);
  const evidence = asked.data?.version === diff?.version ? asked.data : undefined;
  const notes = notesFor(agent.id).length;
  const isBusy = ["starting", "working", "moving", "approval", "question"].includes(agent.state);
  const facts = [
    `${agent.project || agent.dir} on ${agent.machine}`,
    diff?.branch,
    diff && count(diff.size.files, "file"),
    isBusy && `${stateLabel(agent)}, so this may still change`,
  ];
  const more = [
    { title: "Show the agent", run: () => showAgent(agent.id, true) },
    { title: "Read the diff again", run: reload },
    {
      title: "Undo the last rejection",
      run: () => attempt(call("review.undoReject", { agent: agent.id })).then(reload),
    },
    ...(diff?.mergeInto ? [{ title: `Merge into ${diff.mergeInto}…`, run: () => run("review.merge") }] : []),
  ];
  return (
    <div class="split-detail">
      <div class="detail-head">
        <div class="grow">
          <h3 class="clip">{agent.name}</h3>
          <p class="clip muted">{facts.filter(Boolean).join(" · ")}</p>
        </div>
        {diff && agent.kind !== "shell" && (
          <Button chord={chordFor("review.send")} onMouseDown={keepFocus} onClick={() => run("review.send")}>
            {notes ? `Send ${count(notes, "note")}` : "Send back"}
          </Button>
        )}
        {!!diff?.files.length && (
          <Button
            kind="primary"
            chord={chordFor("review.acceptAll")}
            onMouseDown={keepFocus}
            onClick={() => run("review.acceptAll")}
          >
            Accept all
          </Button>
        )}
        <IconButton
          icon={Ellipsis}
          label="More for this review"
          aria-haspopup="menu"
          onMouseDown={keepFocus}
          onClick={(event) => openMenu(event, agent.name, more)}
        />
      </div>
      {error && <Failed error={error} />}
      {diff && (
        <Changes subject={{ agent, diff, reload }} evidence={evidence}>
          {diff.files.length > 0 && (
            <Checks
              evidence={asked.error ? { checks: [], unknown: asked.error.message } : asked.data}
              notes={diff.notes}
            />
          )}
        </Changes>
      )}
    </div>
  );
}
