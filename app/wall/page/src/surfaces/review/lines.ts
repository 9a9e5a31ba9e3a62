// A diff as rows that can be shown, walked and annotated.
import type { Hunk, Diff as Page, DiffFile as PageFile } from "../../api";

export type DiffFile = Omit<PageFile, "hunks"> & { hunks: Hunk[] };
/** All pages of a diff. */
export type Diff = Omit<Page, "files"> & { files: DiffFile[] };

export interface Line {
  /** A space, "+", "-", or "\" for a remark of git's. */
  sign: string;
  text: string;
  old?: number;
  current?: number;
  /** Changed stretches of the text, in code points. */
  marks: number[][];
}

/** A hunk in its file. */
export interface Piece {
  file: DiffFile;
  hunk: Hunk;
}

const parsed = new WeakMap<Hunk, Line[]>();

export function linesOf(hunk: Hunk): Line[] {
  let lines = parsed.get(hunk);
  if (lines) return lines;
  let [old, current] = [hunk.oldStart ?? 0, hunk.newStart ?? 0];
  lines = (hunk.text ? hunk.text.split("\n") : []).map((line) => ({
    sign: line[0],
    text: line.slice(1),
    old: "- ".includes(line[0]) ? old++ : undefined,
    current: "+ ".includes(line[0]) ? current++ : undefined,
    marks: [],
  }));
  for (const span of hunk.words ?? []) if (span) lines[span[0]]?.marks.push([span[1] - 1, span[2] - 1]);
  parsed.set(hunk, lines);
  return lines;
}

/** A line's text cut at its marks: every second part is a changed one. */
export function partsOf({ text, marks }: Line): string[] {
  const characters = [...text];
  const cuts = [0, ...marks.flat(), characters.length];
  return cuts.slice(1).map((end, i) => characters.slice(cuts[i], end).join(""));
}

export const firstChange = (hunk: Hunk): number =>
  Math.max(
    0,
    linesOf(hunk).findIndex(({ sign }) => sign !== " "),
  );

/** How many lines are laid out unasked, in all and in one file. */
const [mostLines, mostInFile] = [8000, 2000];

export function foldedAtFirst(files: DiffFile[]): Set<string> {
  const folded = new Set<string>();
  let shown = 0;
  for (const { path, added, removed, hunks } of files) {
    const lines = (hunks.some(({ text }) => text) ? added + removed : 0) + 7 * hunks.length;
    if (lines > mostInFile || shown + lines > mostLines) folded.add(path);
    else shown += lines;
  }
  return folded;
}
