import { themePalette } from "./colors";
import type { Scene } from "./damage";
import { fittedCell, naturalCell, rowsThatMatter } from "./fit";
import { cancelPaint, paintSoon } from "./frames";
import { Engine } from "./ghostty";
import { type Cell, type Grid, gridText, isBlankRow, type Span } from "./grid";
import { Painter } from "./painter";

export interface Font {
  family: string;
  size: number;
}

export interface Size {
  cols: number;
  rows: number;
}

/** The margin around the cells, in CSS pixels. */
const pad = { x: 8, y: 5 };
/** Room for the keeper's 10,000 lines at ordinary widths. */
const scrollbackBytes = 16 << 20;

/** An engine shown on a canvas of any size, with a scroll position, a selection and a search. */
export class Screen {
  /** Whether this screen takes input: it is painted first, and its view follows the cursor. */
  active = false;
  /** Called after the engine trapped. The last picture stays until `reset` and new output. */
  onCrash = (): void => {};
  /** Called when the person wants scrollback. */
  onLookBack = (): void => {};
  /** Called as a redraw refills a screen that is being searched. */
  onRefilled?: () => void;

  private engine?: Engine;
  private painter?: Painter;
  private scene: Scene = { rows: [], left: 0, cols: 0, spans: [], cursor: "hollow" };
  private box = { width: 0, height: 0 };
  private font: Font = { family: "monospace", size: 13 };
  /** The first row shown while scrolled back, counted from the top of the scrollback. */
  private pinned: number | null = null;
  private selection: [Cell, Cell] | null = null;
  private hovered: Span[] = [];
  private query = "";
  /** A redraw comes in pieces; for a moment after one, each piece restores the place that was being read. */
  private refill?: { until: number; fromEnd: number };
  private hasScrollback = false;

  constructor(readonly canvas: HTMLCanvasElement) {}

  /** Starts again with an empty engine. */
  reset({ cols, rows }: Size, withScrollback: boolean): void {
    const fromEnd = this.pinned === null ? 0 : (this.grid()?.total ?? this.pinned) - this.pinned;
    this.refill = withScrollback && (fromEnd || this.query) ? { until: performance.now() + 1000, fromEnd } : undefined;
    this.pinned = this.selection = null;
    // Wasm memory never shrinks, so the instance that held scrollback goes with it.
    if (!this.engine || (this.hasScrollback && !withScrollback)) this.engine = new Engine();
    this.hasScrollback = withScrollback;
    this.use((engine) => {
      engine.reset(cols, rows, withScrollback ? scrollbackBytes : 0);
      engine.setPalette(themePalette());
    });
  }

  /** Frees the engine, and keeps the picture. */
  release(): void {
    cancelPaint(this);
    this.engine = undefined;
  }

  /** Frees the picture too. */
  clear(): void {
    this.release();
    this.painter = undefined;
    this.canvas.width = 0;
  }

  resize({ cols, rows }: Size): void {
    this.use((engine) => engine.resize(cols, rows));
    this.pinned = this.selection = null;
  }

  /** Parses output; `invalidate` or `paint` shows it. */
  write(bytes: Uint8Array): void {
    this.use((engine) => engine.write(bytes));
  }

  /** Takes the size of the canvas's parent, unless that is hidden. */
  measure(): void {
    const { clientWidth: width = 0, clientHeight: height = 0 } = this.canvas.parentElement ?? {};
    if (!width || !height || (width === this.box.width && height === this.box.height)) return;
    this.box = { width, height };
    this.painter = undefined;
    this.invalidate();
  }

  /** Takes up a new font, theme or pixel ratio. */
  restyle(font: Font): void {
    this.font = font;
    this.painter = undefined;
    this.use((engine) => engine.setPalette(themePalette()));
    this.invalidate();
  }

  /** The terminal that would fill the box at the user's font size, were it `taller` pixels taller. */
  naturalSize(taller = 0): Size | undefined {
    if (!this.box.width) return undefined;
    const cell = naturalCell(this.font.size, devicePixelRatio);
    const fit = (length: number, unit: number) => Math.max(2, Math.floor((length * devicePixelRatio) / unit));
    return {
      cols: Math.min(1000, fit(this.box.width - 2 * pad.x, cell.width)),
      rows: Math.min(500, fit(this.box.height + taller - 2 * pad.y, cell.height)),
    };
  }

  invalidate(): void {
    if (this.engine) paintSoon(this, this.active);
  }

  /** Drops a paint that is due, because the program is in the middle of an update. */
  hold(): void {
    cancelPaint(this);
  }

  paint(): void {
    if (this.refill) this.restore(this.refill);
    cancelPaint(this);
    if (!this.box.width || !this.box.height) return;
    this.use((engine) => {
      const matches = this.query ? engine.matches() : [];
      const grid = engine.grid();
      const painter = this.painterFor(grid.cols);
      const { width, height, padX, padY, cell } = painter.look;
      const room = Math.max(1, Math.floor((height - 2 * padY) / cell.height));
      const cols = Math.max(1, Math.min(grid.cols, Math.floor((width - padX) / cell.width)));
      const overshoot = this.active && grid.cursor.visible ? grid.cursor.col + 1 - cols : 0;
      this.scene = {
        rows: this.rowsToShow(grid, room),
        left: overshoot > 0 ? Math.min(grid.cols - cols, Math.ceil(overshoot / 16) * 16) : 0,
        cols,
        spans: [...matches, ...this.selectedSpans(grid), ...this.hovered],
        cursor: this.active ? "solid" : "hollow",
      };
      painter.paint(grid, this.scene);
      this.canvas.parentElement?.classList.toggle("cropped", !this.active && cols < grid.cols);
    });
  }

  grid(): Grid | undefined {
    return this.use((engine) => engine.grid());
  }

  text(): string {
    return this.use((engine) => gridText(engine.grid())) ?? "";
  }

  get kittyFlags(): number {
    return this.use((engine) => engine.kittyFlags) ?? 0;
  }

  get isBlank(): boolean {
    return !this.painter;
  }

  get isScrolledBack(): boolean {
    return this.pinned !== null;
  }

  /** A cell's size in CSS pixels. */
  get cell(): { width: number; height: number } {
    const { width, height } = this.painter?.look.cell ?? naturalCell(this.font.size, devicePixelRatio);
    return { width: width / devicePixelRatio, height: height / devicePixelRatio };
  }

  /** The viewport's cell nearest to a point of the window. */
  cellAt({ clientX, clientY }: { clientX: number; clientY: number }): Cell {
    const { left, top } = this.canvas.getBoundingClientRect();
    const index = (offset: number, unit: number, count: number) =>
      Math.max(0, Math.min(count - 1, Math.floor(offset / unit)));
    const { rows, cols } = this.scene;
    return {
      row: rows[index(clientY - top - pad.y, this.cell.height, rows.length)] ?? 0,
      col: this.scene.left + index(clientX - left - pad.x, this.cell.width, cols),
    };
  }

  /** Where the cursor is in the box, in CSS pixels. */
  cursorPoint(): { x: number; y: number } {
    const { row, col } = this.grid()?.cursor ?? { row: 0, col: 0 };
    return {
      x: pad.x + Math.min(this.scene.cols - 1, col - this.scene.left) * this.cell.width,
      y: pad.y + Math.max(0, this.scene.rows.indexOf(row)) * this.cell.height,
    };
  }

  /** Scrolls by rows, negative towards older output. Reaching the end follows the output again. */
  scroll(rows: number): void {
    const grid = this.grid();
    if (!grid || (this.pinned === null && rows >= 0)) return;
    this.refill = undefined;
    this.onLookBack();
    const row = Math.max(0, (this.pinned ?? grid.top + (this.scene.rows[0] ?? 0)) + rows);
    this.pin(grid, row < grid.total - this.scene.rows.length ? row : null);
  }

  /** Drops the selection and follows the output again. */
  follow(): void {
    this.refill = undefined;
    this.select(null);
    const grid = this.pinned === null ? undefined : this.grid();
    if (grid) this.pin(grid, null);
  }

  /** Selects between two cells whose rows count from the top of the scrollback. */
  select(range: [Cell, Cell] | null): void {
    if (!range && !this.selection) return;
    this.selection = range && (range.toSorted((a, b) => a.row - b.row || a.col - b.col) as [Cell, Cell]);
    this.invalidate();
  }

  selectedText(): string {
    const range = this.selection;
    return (range && this.use((engine) => engine.textBetween(...range))) ?? "";
  }

  hover(spans: Span[]): void {
    if (!spans.length && !this.hovered.length) return;
    this.hovered = spans;
    this.invalidate();
  }

  search(query: string): void {
    this.query = query;
    this.use((engine) => engine.search(query));
    this.invalidate();
  }

  /** Shows the next match of the search. */
  stepSearch(older: boolean): { index: number; total: number } {
    const found = this.use((engine) => {
      const status = engine.stepSearch(older);
      const match = engine.matches().find((span) => span.kind === "current");
      const grid = engine.grid();
      const room = this.scene.rows.length;
      if (match) this.pin(grid, Math.max(0, Math.min(grid.total - room, grid.top + match.row - (room >> 1))));
      return status;
    });
    return found ?? { index: -1, total: 0 };
  }

  private restore({ until, fromEnd }: { until: number; fromEnd: number }): void {
    const grid = this.grid();
    if (performance.now() > until) this.refill = undefined;
    else if (this.query) {
      this.search(this.query);
      this.onRefilled?.();
    } else if (grid) this.pin(grid, Math.max(0, grid.total - fromEnd));
  }

  private pin(grid: Grid, row: number | null): void {
    this.pinned = row;
    this.use((engine) => engine.scroll((row ?? grid.total) - grid.top));
    this.invalidate();
  }

  private rowsToShow(grid: Grid, room: number): number[] {
    if (this.pinned === null) {
      const keep = this.active && grid.cursor.visible ? grid.cursor.row : -1;
      const isBlank = (row: number) => row !== grid.cursor.row && isBlankRow(grid, row);
      return rowsThatMatter(grid.rows, room, isBlank, keep);
    }
    const length = Math.min(room, grid.rows);
    const first = Math.max(0, Math.min(grid.rows - length, this.pinned - grid.top));
    return Array.from({ length }, (_, line) => first + line);
  }

  private selectedSpans(grid: Grid): Span[] {
    if (!this.selection) return [];
    const [start, end] = this.selection;
    const spans: Span[] = [];
    for (let row = Math.max(start.row, grid.top); row <= Math.min(end.row, grid.top + grid.rows - 1); row++) {
      const from = row === start.row ? start.col : 0;
      spans.push({ row: row - grid.top, from, to: row === end.row ? end.col + 1 : grid.cols, kind: "selection" });
    }
    return spans;
  }

  private painterFor(cols: number): Painter {
    const ratio = devicePixelRatio;
    const [width, height, padX, padY] = [this.box.width, this.box.height, pad.x, pad.y].map((length) =>
      Math.floor(length * ratio),
    );
    const cell = fittedCell(cols, width - 2 * padX, this.font.size, ratio);
    if (this.painter?.look.cell.width !== cell.width) {
      const look = { width, height, padX, padY, cell, family: this.font.family };
      this.painter = new Painter(this.canvas, { ...look, palette: themePalette() });
      this.canvas.style.width = `${width / ratio}px`;
      this.canvas.style.height = `${height / ratio}px`;
    }
    return this.painter;
  }

  private use<T>(action: (engine: Engine) => T): T | undefined {
    try {
      return this.engine && action(this.engine);
    } catch (error) {
      // A damaged core either traps or hands out pointers past its memory.
      if (!(error instanceof WebAssembly.RuntimeError || error instanceof RangeError)) throw error;
      this.engine = undefined;
      this.onCrash();
      return undefined;
    }
  }
}
