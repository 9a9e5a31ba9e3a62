import { MessageSquare, MessageSquarePlus, X } from "icons";
import { Fragment } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Evidence } from "../../api";
import { Button, IconButton, keepFocus } from "../../ui/controls";
import { type Line, linesOf, type Piece, partsOf } from "./lines";
import { changeNotes, type Note } from "./notes";

/** What a hunk's controls do. It is the same object for as long as the diff is shown. */
export interface HunkActions {
  point(piece: Piece, line: number): void;
  pick(piece: Piece): void;
  note(piece: Piece, line: number): void;
  accept(piece: Piece): void;
  reject(piece: Piece): void;
  /** Gives the keyboard back to the diff. */
  refocus(): void;
}

export function NoteField({ agent, note, onDone }: { agent: string; note: Note; onDone(): void }) {
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => (note.text ? undefined : field.current?.focus()), []);
  return (
    <div class="note">
      <MessageSquare size={14} />
      <textarea
        ref={field}
        id={`note-${note.id}`}
        aria-label={`Note on ${note.path}:${note.line}`}
        placeholder="What should change here?"
        rows={note.text.split("\n").length}
        value={note.text}
        onInput={(event) => changeNotes(agent, [note.id], { ...note, text: event.currentTarget.value })}
        onBlur={(event) => event.currentTarget.value.trim() || changeNotes(agent, [note.id])}
        onKeyDown={(event) => {
          if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) return;
          event.preventDefault();
          event.stopPropagation();
          onDone();
        }}
      />
      <IconButton
        icon={X}
        label="Delete the note"
        onClick={() => {
          changeNotes(agent, [note.id]);
          onDone();
        }}
      />
    </div>
  );
}

const kinds: Record<string, string> = { "+": "added", "-": "removed", "\\": "remark" };

interface Props {
  agent: string;
  piece: Piece;
  /** The line with the cursor, if it is in this hunk. */
  cursor?: number;
  picked: boolean;
  evidence?: Evidence;
  notes: Map<Line, Note>;
  actions: HunkActions;
}

export function HunkView({ agent, piece, cursor, picked, evidence, notes, actions }: Props) {
  const { file, hunk } = piece;
  const lines = linesOf(hunk);
  const own = lines.filter((line) => notes.has(line)).map((line) => notes.get(line));
  // The same vnode makes Preact skip it, so a step of the cursor costs two hunks and not the diff.
  return useMemo(() => {
    const origin = evidence?.origins?.[hunk.id];
    const turns = origin?.turns ?? [];
    const prompt = (turn: number) => evidence?.prompts?.[turn];
    const name = `${file.path}, ${hunk.summary ?? `line ${hunk.newStart ?? hunk.oldStart}`}`;
    return (
      // biome-ignore lint/a11y/useSemanticElements: a fieldset would be read as a form
      <div class="hunk" role="group" aria-label={name} aria-current={cursor !== undefined}>
        <div
          class={`hunk-head ${cursor !== undefined && !lines.length ? "cursor" : ""}`}
          onPointerDown={() => cursor === undefined && actions.point(piece, 0)}
        >
          <input
            type="checkbox"
            tabIndex={-1}
            aria-label={`Pick ${name}`}
            checked={picked}
            onMouseDown={keepFocus}
            onChange={() => actions.pick(piece)}
          />
          <span class="clip grow mono">{hunk.summary ?? hunk.header}</span>
          {evidence && (
            <span class="clip origin" title={turns.map((turn) => `Turn ${turn}: ${prompt(turn) ?? ""}`).join("\n")}>
              {origin?.text ?? "origin unknown"}
              {turns.length === 1 && prompt(turns[0]) && `: ${prompt(turns[0])}`}
            </span>
          )}
          <Button kind="quiet" tabIndex={-1} onMouseDown={keepFocus} onClick={() => actions.reject(piece)}>
            Reject
          </Button>
          <Button kind="quiet" tabIndex={-1} onMouseDown={keepFocus} onClick={() => actions.accept(piece)}>
            Accept
          </Button>
        </div>
        {lines.map((line, i) => {
          const note = notes.get(line);
          return (
            <Fragment key={i}>
              <div
                class={`diff-line ${kinds[line.sign] ?? ""} ${cursor === i ? "cursor" : ""}`}
                onPointerDown={() => actions.point(piece, i)}
              >
                <span class="number" data-text={line.old} />
                <span class="number" data-text={line.current} />
                <span class="code" data-text={line.sign}>
                  {line.marks.length
                    ? partsOf(line).map((part, n) => (n % 2 ? <mark key={n}>{part}</mark> : part))
                    : line.text}
                </span>
                {cursor === i && line.sign !== "\\" && (
                  <IconButton
                    icon={MessageSquarePlus}
                    label="Note on this line"
                    tabIndex={-1}
                    onMouseDown={keepFocus}
                    onClick={() => actions.note(piece, i)}
                  />
                )}
              </div>
              {note && <NoteField key={note.id} agent={agent} note={note} onDone={actions.refocus} />}
            </Fragment>
          );
        })}
      </div>
    );
  }, [piece, cursor, picked, evidence, JSON.stringify(own)]);
}
