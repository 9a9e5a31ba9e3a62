import { type Cell, type Grid, rowCells, type Span } from "./grid";

export interface Link {
  url: URL;
  spans: Span[];
}

/** Only web addresses: terminal output must not choose what else the browser runs. */
function webAddress(text: string): URL | null {
  const url = URL.canParse(text) ? new URL(text) : null;
  return url && /^https?:$/.test(url.protocol) ? url : null;
}

function spansOf(grid: Grid, from: number, to: number): Span[] {
  const spans: Span[] = [];
  for (let row = Math.floor(from / grid.cols); row * grid.cols < to; row++) {
    const start = row * grid.cols;
    spans.push({ row, from: Math.max(0, from - start), to: Math.min(grid.cols, to - start), kind: "link" });
  }
  return spans;
}

/** The run of cells around `index`, across wrapped rows, for which `belongs` holds. */
function runAround(grid: Grid, index: number, belongs: (i: number) => boolean): [number, number] {
  let [from, to] = [index, index];
  while (from > 0 && belongs(from - 1)) from--;
  while (to < grid.cols * grid.rows && belongs(to)) to++;
  return [from, to];
}

/** The OSC 8 link or plain web address under a cell. */
export function linkAt(grid: Grid, { row, col }: Cell): Link | null {
  const index = row * grid.cols + col;
  if (grid.links[index]) {
    const url = webAddress(grid.link(index));
    return url && { url, spans: spansOf(grid, ...runAround(grid, index, (i) => grid.links[i] === grid.links[index])) };
  }
  const [from, to] = runAround(grid, index, (i) => grid.codepoints[i] > 32 && grid.codepoints[i] < 127);
  const word = Array.from(grid.codepoints.subarray(from, to), (code) => String.fromCharCode(code)).join("");
  const match = /https?:\/\/[^"'`<>]+/.exec(word);
  if (!match) return null;
  const text = match[0].replace(match[0].includes("(") ? /[.,;:!?]+$/ : /[.,;:!?)\]]+$/, "");
  const start = from + match.index;
  const url = index >= start && index < start + text.length ? webAddress(text) : null;
  return url && { url, spans: spansOf(grid, start, start + text.length) };
}

/** The first and last column of the word under a cell. Paths and addresses count as one word. */
export function wordAt(grid: Grid, { row, col }: Cell): [number, number] {
  const cells = rowCells(grid, row);
  const inWord = (at: number) => at in cells && !/[\s"'`()[\]{}<>|,;│]/.test(cells[at]);
  let [from, to] = [col, col];
  while (inWord(from) && inWord(from - 1)) from--;
  while (inWord(to) && inWord(to + 1)) to++;
  return [from, to];
}

export const isLoopback = (url: URL): boolean =>
  /^(localhost|.+\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(url.hostname);
