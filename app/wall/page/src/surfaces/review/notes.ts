// Notes that have not been sent yet. They outlive a reload, and follow their line when the diff changes.
import { signal } from "@preact/signals";
import type { LineNote } from "../../api";
import { recall, remember } from "../../state/host";
import { type DiffFile, type Line, linesOf } from "./lines";

export interface Note extends LineNote {
  id: string;
  /** The text of its line. */
  quote: string;
}

const stored = recall(sessionStorage, "review").notes as Record<string, Note[]> | undefined;
const byAgent = signal(stored ?? {});

export const notesFor = (agent: string): Note[] => byAgent.value[agent] ?? [];

/** Removes notes by id, and adds others. */
export function changeNotes(agent: string, remove: string[], ...add: Note[]): void {
  byAgent.value = { ...byAgent.value, [agent]: [...notesFor(agent).filter(({ id }) => !remove.includes(id)), ...add] };
  remember(sessionStorage, "review", { notes: byAgent.value });
}

const placeOf = (line: Line) => ({ line: line.current ?? line.old ?? 0, old: line.sign === "-" });

export const noteOn = (file: DiffFile, line: Line): Note => ({
  id: crypto.randomUUID(),
  path: file.path,
  ...placeOf(line),
  quote: line.text,
  text: "",
});

/** Finds each note's line: the nearest that reads the same. Those whose line is gone are loose. */
export function place(notes: Note[], files: DiffFile[]): { placed: Map<Line, Note>; loose: Note[] } {
  const [placed, loose] = [new Map<Line, Note>(), [] as Note[]];
  for (const note of notes) {
    const distance = (line: Line) => Math.abs(placeOf(line).line - note.line);
    const [line] = (files.find(({ path }) => path === note.path)?.hunks ?? [])
      .flatMap(linesOf)
      .filter((line) => line.text === note.quote && placeOf(line).old === note.old && !placed.has(line))
      .sort((a, b) => distance(a) - distance(b));
    if (line) placed.set(line, { ...note, ...placeOf(line) });
    else loose.push(note);
  }
  return { placed, loose };
}
