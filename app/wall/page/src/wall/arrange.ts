// Layout arithmetic. A tile's place depends only on the order and number of
// tiles and on the window, never on what an agent is doing.
import type { Layout } from "../state/view";

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Band {
  name: string;
  ids: string[];
}

export interface Arrangement {
  tiles: Map<string, Rect>;
  /** `reach` is the height of a label together with its tiles. */
  labels: Array<Band & Rect & { reach: number }>;
  width: number;
  height: number;
}

interface Area {
  width: number;
  height: number;
}

const labelHeight = 24;
/** Below these a tile says nothing, so the wall scrolls instead. */
const least = { width: 340, height: 150, column: 460 };
/** The shape in which a terminal shows most. */
const idealAspect = 1.5;

/** The i'th of n whole-pixel parts of a length, as its start and size. */
function part(length: number, n: number, i: number): [number, number] {
  const start = Math.round((length * i) / n);
  return [start, Math.round((length * (i + 1)) / n) - start];
}

const sizeOf = (shelf: Band[]) => shelf.reduce((sum, band) => sum + band.ids.length, 0);

/** Small bands stand side by side, as long as they fit one row together. */
function shelve(bands: Band[], columns: number): Band[][] {
  const shelves: Band[][] = [];
  for (const band of bands) {
    const last = shelves.at(-1);
    if (last && sizeOf(last) + band.ids.length <= columns) last.push(band);
    else shelves.push([band]);
  }
  return shelves;
}

function grid(bands: Band[], columns: number, { width, height }: Area): Arrangement {
  const label = bands.length > 1 ? labelHeight : 0;
  const shelves = shelve(bands, columns);
  const rowsOf = (shelf: Band[]) => Math.ceil(sizeOf(shelf) / columns);
  const rows = shelves.reduce((sum, shelf) => sum + rowsOf(shelf), 0);
  const room = height - label * shelves.length;
  const tall =
    room >= rows * least.height ? room : rows * Math.max(least.height, Math.min(260, Math.round(width / columns / 2)));
  const result: Arrangement = { tiles: new Map(), labels: [], width, height: 0 };
  let row = 0;
  for (const shelf of shelves) {
    const ids = shelf.flatMap((band) => band.ids);
    const top = result.height;
    result.height += label;
    // Rows of a band differ by at most one tile, and each fills the width.
    for (let r = 0, placed = 0; r < rowsOf(shelf); r++) {
      const across = Math.ceil((ids.length - placed) / (rowsOf(shelf) - r));
      const [, rowHeight] = part(tall, rows, row++);
      for (let i = 0; i < across; i++) {
        const [x, tileWidth] = part(width, across, i);
        result.tiles.set(ids[placed++], { x, y: result.height, width: tileWidth, height: rowHeight });
      }
      result.height += rowHeight;
    }
    const starts = [...shelf.map((band) => result.tiles.get(band.ids[0])?.x ?? 0), width];
    if (label)
      result.labels.push(
        ...shelf.map((band, i) => ({
          ...band,
          x: starts[i],
          y: top,
          width: starts[i + 1] - starts[i],
          height: label,
          reach: result.height - top,
        })),
      );
  }
  return result;
}

/** The grid whose worst tile is best; if none fits the window, the densest. */
function bestGrid(bands: Band[], area: Area): Arrangement {
  const most = Math.max(1, Math.min(sizeOf(bands), Math.floor(area.width / least.width)));
  const worth = ({ tiles, height }: Arrangement) =>
    height > area.height
      ? 0
      : Math.min(...[...tiles.values()].map((tile) => Math.min(tile.width / idealAspect, tile.height)));
  const candidates = Array.from({ length: most }, (_, i) => grid(bands, most - i, area));
  return candidates.reduce((best, next) => (worth(next) > worth(best) ? next : best));
}

function mainAndStack(ids: string[], main: string, area: Area): Arrangement {
  const large = ids.includes(main) ? main : ids[0];
  const x = Math.round(Math.min(area.width * 0.64, area.width - least.width));
  const stack = grid([{ name: "", ids: ids.filter((id) => id !== large) }], 1, { ...area, width: area.width - x });
  const tiles = new Map([[large, { x: 0, y: 0, width: x, height: area.height }]]);
  for (const [id, tile] of stack.tiles) tiles.set(id, { ...tile, x });
  return { ...stack, tiles, width: area.width };
}

/** `chosen` is the large tile of the main layout, and the only one of the single. */
export function arrange(layout: Layout, bands: Band[], area: Area, chosen: string): Arrangement {
  const ids = bands.flatMap((band) => band.ids);
  if (!ids.length) return { ...area, tiles: new Map(), labels: [] };
  if (layout === "single") return grid([{ name: "", ids: [ids.includes(chosen) ? chosen : ids[0]] }], 1, area);
  if (layout === "main" && ids.length > 1 && area.width >= 2 * least.width) return mainAndStack(ids, chosen, area);
  if (layout === "rows") return grid(bands, 1, area);
  if (layout !== "columns") return bestGrid(bands, area);
  return grid(bands, ids.length, {
    ...area,
    width: Math.max(area.width, ids.length * Math.min(least.column, area.width)),
  });
}

export type Direction = "left" | "right" | "up" | "down";

/** The nearest tile in a direction, preferring the one that shares most of an edge. */
export function neighbour(tiles: Map<string, Rect>, id: string, direction: Direction): string | undefined {
  const from = tiles.get(id);
  if (!from) return tiles.keys().next().value;
  const [along, length, across, breadth] =
    direction === "left" || direction === "right"
      ? (["x", "width", "y", "height"] as const)
      : (["y", "height", "x", "width"] as const);
  let best: { id: string; cost: number } | undefined;
  for (const [other, to] of tiles) {
    const gap =
      direction === "right" || direction === "down"
        ? to[along] - from[along] - from[length]
        : from[along] - to[along] - to[length];
    const shared =
      Math.min(from[across] + from[breadth], to[across] + to[breadth]) - Math.max(from[across], to[across]);
    const cost = gap * 1e4 - shared;
    if (gap >= 0 && shared > 0 && (!best || cost < best.cost)) best = { id: other, cost };
  }
  return best?.id;
}
