// What has changed between two pictures, which the core does not say.
import type { Grid, Span } from "./grid";

/** What to show of a grid. */
export interface Scene {
  /** The grid row of each line of the canvas. */
  rows: number[];
  /** The first column and the number of columns. */
  left: number;
  cols: number;
  spans: Span[];
  cursor: "solid" | "hollow";
}

const stir = (hash: number, value: number): number => {
  const mixed = Math.imul(hash ^ value, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
};

export function hashRow(grid: Grid, scene: Scene, row: number, spans: Span[]): number {
  const { codepoints, style, foreground, background, underline, extraLength, cursor } = grid;
  let hash = scene.cols;
  for (let i = row * grid.cols + scene.left, end = i + scene.cols; i < end; i++) {
    hash = stir(stir(stir(hash, codepoints[i] ^ (style[i] << 21)), foreground[i]), background[i]);
    if (style[i] & 0x700) hash = stir(hash, underline[i]);
    if (extraLength[i]) for (const part of grid.text(i)) hash = stir(hash, part.codePointAt(0) ?? 0);
  }
  for (const span of spans) hash = stir(stir(stir(hash, span.from - scene.left), span.to), span.kind.charCodeAt(0));
  if (cursor.visible && cursor.row === row) {
    hash = stir(stir(hash, cursor.col - scene.left + 1), scene.cursor === "solid" ? cursor.shape : 9);
    hash = stir(hash, cursor.color);
  }
  return hash;
}

/** Copying a block of the canvas costs about as much as painting this many lines. */
const copyCost = 3;

/** The block of lines that has moved up and saves most painting if it is copied, by their hashes before and after. */
export function findScroll(before: number[], after: number[]): { from: number; to: number; lines: number } | undefined {
  let best: ReturnType<typeof findScroll>;
  let mostSaved = copyCost;
  if (after.filter((hash, line) => hash !== before[line]).length <= copyCost) return undefined;
  for (let by = 1; before.length - by > mostSaved; by++) {
    for (let line = 0, start = 0, saved = 0; line < after.length && line + by < before.length; line++) {
      if (after[line] !== before[line + by]) {
        start = line + 1;
        saved = 0;
      } else if (after[line] !== before[line] && ++saved > mostSaved) {
        mostSaved = saved;
        best = { from: start + by, to: start, lines: line + 1 - start };
      }
    }
  }
  return best;
}
