/** A terminal's viewport as parallel arrays, row by row. Colours are little-endian RGBA. */
export interface Grid {
  cols: number;
  rows: number;
  /** Scrollback rows above the viewport, and all rows. */
  top: number;
  total: number;
  codepoints: Uint32Array;
  /** Code points in a cell beyond its first. */
  extraLength: Uint32Array;
  links: Uint32Array;
  wide: Uint8Array;
  style: Uint16Array;
  foreground: Uint32Array;
  background: Uint32Array;
  underline: Uint32Array;
  cursor: Cell & { visible: boolean; shape: number; color: number };
  text(index: number): string;
  link(index: number): string;
}

export interface Cell {
  row: number;
  col: number;
}

/** A marked part of a row; `to` is exclusive. */
export interface Span {
  row: number;
  from: number;
  to: number;
  kind: "selection" | "match" | "current" | "link";
}

/** Colours as 0xRRGGBB. */
export interface Palette {
  foreground: number;
  background: number;
  cursor: number;
  selection: number;
  match: number;
  ansi: number[];
}

export const Style = { bold: 1, italic: 2, faint: 4, inverse: 16, hidden: 32, strike: 64, overline: 128 } as const;
export const Wide = { head: 1, tail: 2 } as const;
export const CursorShape = { block: 0, bar: 1, underline: 2 } as const;

/** One string a cell; the second half of a wide character is empty. */
export function rowCells(grid: Grid, row: number): string[] {
  return Array.from({ length: grid.cols }, (_, col) => {
    const i = row * grid.cols + col;
    return grid.wide[i] === Wide.tail ? "" : grid.text(i);
  });
}

export function gridText(grid: Grid): string {
  return Array.from({ length: grid.rows }, (_, row) => rowCells(grid, row).join("").trimEnd()).join("\n");
}

export function isBlankRow(grid: Grid, row: number): boolean {
  for (let i = row * grid.cols, end = i + grid.cols; i < end; i++) if (grid.codepoints[i] > 32) return false;
  return true;
}
