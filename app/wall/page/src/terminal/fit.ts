// How a terminal of one size is shown in a box of another.

/** The smallest font, in CSS pixels, that a tile shrinks to before it crops. */
const smallestFont = 9;
/** A cell's width and height in ems. */
const advance = 0.6;
const lineHeight = 1.3;

/** A cell in device pixels: whole numbers, so that box drawing meets and text stays sharp. */
export interface CellSize {
  width: number;
  height: number;
}

const withWidth = (width: number): CellSize => ({ width, height: Math.round((width / advance) * lineHeight) });

export const naturalCell = (fontSize: number, ratio: number): CellSize =>
  withWidth(Math.round(fontSize * advance * ratio));

/** The largest cell up to the natural one at which `cols` columns fit, but never an unreadable one. */
export function fittedCell(cols: number, boxWidth: number, fontSize: number, ratio: number): CellSize {
  const smallest = Math.ceil(smallestFont * advance * ratio);
  return withWidth(Math.min(naturalCell(fontSize, ratio).width, Math.max(smallest, Math.floor(boxWidth / cols))));
}

/**
 * The rows to show when only `room` of `rows` fit: those that end at the last
 * one in use, with runs of blank rows closed up, so that a full-screen program's
 * text at the top and its prompt at the bottom both show. `keep` always shows.
 */
export function rowsThatMatter(rows: number, room: number, isBlank: (row: number) => boolean, keep = -1): number[] {
  const unused = (row: number) => row !== keep && isBlank(row);
  let last = rows - 1;
  while (last >= room && unused(last)) last--;
  if (last < room) return Array.from({ length: Math.min(rows, room) }, (_, row) => row);

  const picked: number[] = [];
  let excess = last + 1 - room;
  for (let row = 0; row <= last; row++) {
    if (excess > 0 && unused(row) && (row === 0 || unused(row - 1))) excess--;
    else picked.push(row);
  }
  const start = keep < 0 ? excess : Math.min(excess, picked.indexOf(keep));
  return picked.slice(start, start + room);
}
