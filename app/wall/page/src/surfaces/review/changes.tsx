// One agent's diff, with a cursor that the keyboard and the mouse share.
import { ChevronDown, ChevronRight } from "icons";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Evidence } from "../../api";
import { chordFor, run, useCommands } from "../../commands/registry";
import { Button, Keys, keepFocus } from "../../ui/controls";
import { isOnText, itemsMatching, openMenu } from "../../ui/menu";
import { accept, merge, reject, type Subject, sendBack } from "./decisions";
import { Finished } from "./finished";
import { type HunkActions, HunkView, NoteField } from "./hunk";
import { type DiffFile, firstChange, foldedAtFirst, linesOf, type Piece } from "./lines";
import { changeNotes, noteOn, notesFor, place } from "./notes";

export function Counts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="counts figures">
      {added > 0 && <span class="added">+{added}</span>}
      {removed > 0 && <span class="removed">−{removed}</span>}
    </span>
  );
}

function FileHead({ file, folded, onClick }: { file: DiffFile; folded: boolean; onClick(): void }) {
  const Chevron = folded ? ChevronRight : ChevronDown;
  return (
    <button
      type="button"
      class="file-head"
      tabIndex={-1}
      aria-expanded={!folded}
      onMouseDown={keepFocus}
      onClick={onClick}
    >
      <Chevron size={14} />
      <b class="clip">{file.path}</b>
      {file.status !== "modified" && <span class="muted">{file.status}</span>}
      {file.risks?.map((risk) => (
        <span key={risk} class="risk">
          {risk}
        </span>
      ))}
      <span class="grow" />
      <Counts {...file} />
    </button>
  );
}

const toggled = <T,>(set: Set<T>, item: T) =>
  new Set(set.has(item) ? [...set].filter((other) => other !== item) : [...set, item]);
const clamp = (n: number, length: number) => Math.max(0, Math.min(length - 1, n));

const hints = [
  ["review.nextHunk", "Next hunk"],
  ["review.pick", "Pick"],
  ["review.note", "Note"],
  ["review.accept", "Accept"],
  ["review.reject", "Reject"],
];

interface Props {
  subject: Subject;
  evidence?: Evidence;
  /** Stands above the diff, and scrolls with it. */
  children: ComponentChildren;
}

export function Changes({ subject, evidence, children }: Props) {
  const { agent, diff } = subject;
  const element = useRef<HTMLElement>(null);
  const byFile = useMemo(
    () => new Map(diff.files.map((file) => [file, file.hunks.map((hunk) => ({ file, hunk }))])),
    [diff.files],
  );
  const pieces = useMemo(() => [...byFile.values()].flat(), [byFile]);
  const large = useMemo(() => foldedAtFirst(diff.files), [diff.files]);
  const [flipped, setFlipped] = useState(new Set<string>());
  const [picks, setPicks] = useState(new Set<string>());
  // When its hunk has been decided, the cursor goes to the one that takes its place.
  const [cursor, setCursor] = useState({ id: "", index: 0, line: 0, byKey: false });
  const found = pieces.findIndex(({ hunk }) => hunk.id === cursor.id);
  const index = found < 0 ? clamp(cursor.index, pieces.length) : found;
  const current: Piece | undefined = pieces[index];
  const line = found < 0 && current ? firstChange(current.hunk) : cursor.line;
  const isFolded = ({ path }: DiffFile) => large.has(path) !== flipped.has(path);
  const picked = pieces.map(({ hunk }) => hunk.id).filter((id) => picks.has(id));
  const chosen = picked.length || !current || isFolded(current.file) ? picked : [current.hunk.id];
  const notes = notesFor(agent.id);
  const { placed, loose } = useMemo(() => place(notes, diff.files), [notes, diff.files]);
  const canSend = agent.kind !== "shell";

  const point = (piece: Piece, line: number, byKey = false) => {
    if (isFolded(piece.file)) setFlipped(toggled(flipped, piece.file.path));
    setCursor({ id: piece.hunk.id, index: pieces.indexOf(piece), line, byKey });
  };
  const jump = (piece?: Piece) => piece && point(piece, firstChange(piece.hunk), true);
  const jumpToFile = (by: number) => jump(byFile.get(diff.files[diff.files.indexOf(current.file) + by])?.[0]);
  const walk = (by: number) => {
    const neighbour = pieces[index + by];
    if (linesOf(current.hunk)[line + by]) point(current, line + by, true);
    else if (neighbour) point(neighbour, by > 0 ? 0 : Math.max(0, linesOf(neighbour.hunk).length - 1), true);
  };
  const now: HunkActions = {
    point,
    pick: ({ hunk }) => setPicks(toggled(picks, hunk.id)),
    note({ file, hunk }, at) {
      const target = linesOf(hunk)[at];
      const note = placed.get(target);
      if (note) document.getElementById(`note-${note.id}`)?.focus();
      else if (target && target.sign !== "\\") changeNotes(agent.id, [], noteOn(file, target));
    },
    accept: ({ hunk }) => accept(subject, [hunk.id]),
    reject: ({ hunk }) => reject(subject, [hunk.id]),
    refocus: () => element.current?.focus(),
  };
  const actions = useRef(now).current;
  Object.assign(actions, now);

  const when = (enabled: unknown, run: () => unknown) => ({ run, enabled: () => !!enabled });
  useCommands({
    "review.nextHunk": when(current, () => jump(pieces[index + 1])),
    "review.previousHunk": when(current, () => jump(pieces[index - 1])),
    "review.nextFile": when(current, () => jumpToFile(1)),
    "review.previousFile": when(current, () => jumpToFile(-1)),
    "review.pick": when(current, () => actions.pick(current)),
    "review.note": when(current && canSend, () => actions.note(current, line)),
    "review.accept": when(chosen.length, () => accept(subject, chosen)),
    "review.acceptAll": when(current || diff.uncommitted, () => accept(subject, [])),
    "review.reject": when(chosen.length, () => reject(subject, chosen)),
    "review.send": when(canSend, () => sendBack(subject)),
    "review.merge": when(diff.mergeInto, () => merge(subject)),
  });
  useLayoutEffect(() => {
    if (!document.activeElement?.closest(".list, dialog")) element.current?.focus();
  }, []);
  useLayoutEffect(() => {
    if (cursor.byKey) element.current?.querySelector(".cursor")?.scrollIntoView({ block: "nearest" });
  }, [cursor]);

  return (
    <>
      <section
        ref={element}
        class={`changes ${canSend ? "" : "without-notes"}`}
        aria-label="Diff"
        tabIndex={0}
        data-keys="review"
        onKeyDown={(event) => {
          const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
          if (!by || !current || event.target !== element.current) return;
          event.preventDefault();
          walk(by);
        }}
        onContextMenu={(event) =>
          isOnText(event) || openMenu(event, "Review", itemsMatching(/^review\.(?!next|previous)/))
        }
      >
        {children}
        {loose.map((note) => (
          <div key={note.id} class="loose">
            <p class="muted clip">{`On a line that ${note.path} no longer shows: ${note.quote.trim()}`}</p>
            <NoteField agent={agent.id} note={note} onDone={actions.refocus} />
          </div>
        ))}
        {diff.files.map((file) => (
          <div key={file.path} class="file">
            <FileHead file={file} folded={isFolded(file)} onClick={() => setFlipped(toggled(flipped, file.path))} />
            {!isFolded(file) &&
              byFile
                .get(file)
                ?.map((piece) => (
                  <HunkView
                    key={piece.hunk.id}
                    agent={agent.id}
                    piece={piece}
                    cursor={piece === current ? line : undefined}
                    picked={picks.has(piece.hunk.id)}
                    evidence={evidence}
                    notes={placed}
                    actions={actions}
                  />
                ))}
          </div>
        ))}
        {!current && <Finished diff={diff} />}
      </section>
      <span class="unseen" aria-live="polite">
        {cursor.byKey &&
          current &&
          `${current.file.path}: ${current.hunk.summary ?? linesOf(current.hunk)[line]?.text}`}
      </span>
      {current && (
        <div class="dialog-foot">
          {picked.length ? (
            <>
              <span class="grow">{picked.length} picked</span>
              <Button onClick={() => setPicks(new Set())}>Clear</Button>
              <Button chord={chordFor("review.reject")} onClick={() => run("review.reject")}>
                Reject picked
              </Button>
              <Button chord={chordFor("review.accept")} onClick={() => run("review.accept")}>
                Accept picked
              </Button>
            </>
          ) : (
            hints.map(([id, title]) => (
              <span key={id} class="hint">
                <Keys chord={chordFor(id)} /> {title}
              </span>
            ))
          )}
        </div>
      )}
    </>
  );
}
