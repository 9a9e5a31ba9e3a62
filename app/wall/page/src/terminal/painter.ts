import { adapter, css, legible, lifted, mix, packed } from "./colors";
import { findScroll, hashRow, type Scene } from "./damage";
import type { CellSize } from "./fit";
import { shapeOf } from "./ghostty";
import { CursorShape, type Grid, type Palette, type Span, Style, Wide } from "./grid";

/** Sizes in device pixels, and colours. */
export interface Look {
  width: number;
  height: number;
  padX: number;
  padY: number;
  cell: CellSize;
  family: string;
  palette: Palette;
}

const fontStyles = ["400", "700", "italic 400", "italic 700"];
const decorations = Style.strike | Style.overline | 0x700;
const horizontalRule = 0x2500;

/** For symbols in the agent CLIs' status lines that many systems lack, or have only as coloured emoji. */
const lookalikes: Record<string, string> = { "⏵": "▸", "⏸": "‖", "⏹": "■", "⏺": "●" };

const advances = new Map<string, number>();

/** A font's character width in ems, measured large so that no rounding shows. */
function advanceOf(ctx: CanvasRenderingContext2D, family: string): number {
  if (!advances.has(family)) {
    ctx.font = `500px ${family}`;
    advances.set(family, ctx.measureText("0").width / 500);
  }
  return advances.get(family) as number;
}

/**
 * Paints a grid on a canvas. The core reports no dirty rows, so each line is
 * hashed and painted only when its hash changes; runs of ASCII in one style
 * are one fillText, which the font size makes land on whole cells.
 */
export class Painter {
  private readonly ctx: CanvasRenderingContext2D;
  private readonly fonts: string[];
  private readonly baseline: number;
  private readonly stroke: number;
  private readonly paper: number;
  private readonly adapt: ReturnType<typeof adapter>;
  private readonly hashes: number[] = [];
  private readonly shapes = new Map<number, number[] | null>();
  private readonly widths = new Map<string, number>();
  private readonly inks: number[] = [];
  private readonly papers: number[] = [];
  private font = -1;
  private fill = "";

  constructor(
    canvas: HTMLCanvasElement,
    readonly look: Look,
  ) {
    canvas.width = look.width;
    canvas.height = look.height;
    const ctx = canvas.getContext("2d", { alpha: false });
    if (!ctx) throw new Error("this browser gives no 2D canvas");
    this.ctx = ctx;
    ctx.fontKerning = "none";
    ctx.textRendering = "optimizeSpeed";
    const size = look.cell.width / advanceOf(ctx, look.family);
    // Browsers round font sizes down to hundredths, which would add up along a row.
    this.fonts = fontStyles.map((style) => `${style} ${(size + 0.004).toFixed(2)}px ${look.family}`);
    this.baseline = Math.round(look.cell.height / 2 + size * 0.36);
    this.stroke = Math.max(1, Math.floor(look.cell.height / 16));
    this.paper = packed(look.palette.background);
    this.adapt = adapter(look.palette);
    this.rect(css(this.paper), 0, 0, look.width, look.height);
  }

  paint(grid: Grid, scene: Scene): void {
    const { width, padY, cell } = this.look;
    const spans = scene.rows.map((row) => scene.spans.filter((span) => span.row === row));
    const hashes = scene.rows.map((row, line) => hashRow(grid, scene, row, spans[line]));
    const scroll = findScroll(this.hashes, hashes);
    if (scroll) {
      const { from, to, lines } = scroll;
      const height = lines * cell.height;
      this.ctx.drawImage(
        this.ctx.canvas,
        0,
        padY + from * cell.height,
        width,
        height,
        0,
        padY + to * cell.height,
        width,
        height,
      );
      this.hashes.copyWithin(to, from, from + lines);
    }
    hashes.forEach((hash, line) => {
      if (hash !== this.hashes[line])
        this.paintRow(grid, scene, scene.rows[line], spans[line], padY + line * cell.height);
      this.hashes[line] = hash;
    });
    if (this.hashes.length > scene.rows.length) {
      const y = padY + scene.rows.length * cell.height;
      this.rect(css(this.paper), 0, y, width, this.look.height - y);
      this.hashes.length = scene.rows.length;
    }
  }

  private paintRow(grid: Grid, scene: Scene, row: number, spans: Span[], y: number): void {
    const { cell, padX, palette } = this.look;
    const { inks, papers, adapt } = this;
    const start = row * grid.cols + scene.left;
    const count = scene.cols;
    for (let n = 0; n < count; n++) {
      const style = grid.style[start + n];
      const inverse = style & Style.inverse;
      inks[n] = inverse ? grid.background[start + n] : grid.foreground[start + n];
      papers[n] = inverse ? grid.foreground[start + n] : grid.background[start + n];
      if (!inverse) {
        const chosen = papers[n];
        papers[n] = adapt.paper(chosen);
        if (grid.codepoints[start + n] > 32) inks[n] = adapt.ink(inks[n], chosen, papers[n]);
      }
      if (style & Style.faint) inks[n] = this.faint(inks[n], papers[n]);
    }
    for (const { kind, from, to } of spans) {
      if (kind === "link") continue;
      const color = packed(kind === "match" ? palette.match : palette.selection);
      papers.fill(color, Math.max(0, from - scene.left), Math.max(0, to - scene.left));
    }
    const cursor = grid.cursor.visible && grid.cursor.row === row ? grid.cursor.col - scene.left : -1;
    const cursorCells = cursor >= 0 && grid.wide[start + cursor] === Wide.head ? 2 : 1;
    const isBlock = scene.cursor === "solid" && grid.cursor.shape === CursorShape.block;
    if (cursor >= 0 && isBlock) {
      inks[cursor] = this.paper;
      papers.fill(lifted(grid.cursor.color, this.paper), cursor, cursor + cursorCells);
    }

    this.rect(css(this.paper), 0, y, this.look.width, cell.height);
    for (let n = 0, end = 1; n < count; n = end++) {
      while (end < count && papers[end] === papers[n]) end++;
      if (papers[n] !== this.paper)
        this.rect(css(papers[n]), padX + n * cell.width, y, (end - n) * cell.width, cell.height);
    }
    this.paintText(grid, start, count, y);
    for (const { kind, from, to } of spans) {
      if (kind !== "link") continue;
      const x = padX + (from - scene.left) * cell.width;
      this.underline(css(packed(palette.foreground)), 1, x, y, (to - from) * cell.width);
    }
    const wouldHideText = scene.cursor === "hollow" && grid.codepoints[start + cursor] > 32;
    if (cursor >= 0 && cursor < count && !isBlock && !wouldHideText) {
      const shape = scene.cursor === "solid" ? grid.cursor.shape : CursorShape.block;
      this.paintCursor(
        shape,
        lifted(grid.cursor.color, this.paper),
        padX + cursor * cell.width,
        y,
        cursorCells * cell.width,
      );
    }
  }

  private paintText(grid: Grid, start: number, count: number, y: number): void {
    const { cell, padX } = this.look;
    const { inks, papers } = this;
    const { codepoints, style, extraLength } = grid;
    for (let n = 0, end = 1; n < count; n = end++) {
      const i = start + n;
      const codepoint = codepoints[i];
      const flags = style[i];
      if (flags & Style.hidden || (codepoint <= 32 && !extraLength[i] && !(flags & decorations))) continue;
      const x = padX + n * cell.width;
      if (codepoint < 127 && !extraLength[i]) {
        let text = String.fromCharCode(codepoint || 32);
        for (; end < count; end++) {
          const next = codepoints[start + end];
          const same = style[start + end] === flags && inks[end] === inks[n] && papers[end] === papers[n];
          const bridges = next <= 32 && !((flags | style[start + end]) & decorations);
          if (next >= 127 || extraLength[start + end] || !(same || bridges)) break;
          text += String.fromCharCode(next || 32);
        }
        this.pen(flags, legible(inks[n], papers[n]));
        this.ctx.fillText(text.trimEnd(), x, y + this.baseline);
      } else if (this.shape(codepoint)) {
        if (codepoint === horizontalRule) {
          while (end < count && codepoints[start + end] === codepoint && inks[end] === inks[n]) end++;
        }
        this.paintShape(codepoint, css(inks[n]), x, y, end - n);
      } else {
        this.pen(flags, legible(inks[n], papers[n]));
        this.paintGlyph(grid, i, n + 1 < count && codepoints[i + 1] <= 32, x, y);
      }
      if (flags & decorations) this.decorate(grid, i, n, x, y, (end - n) * cell.width);
    }
  }

  private paintShape(codepoint: number, color: string, x: number, y: number, stretch: number): void {
    const rects = this.shape(codepoint) ?? [];
    for (let r = 0; r < rects.length; r += 8) {
      if (rects[r + 7] < 1) this.ctx.globalAlpha = rects[r + 7];
      this.rect(color, x + rects[r], y + rects[r + 1], rects[r + 2] * stretch, rects[r + 3]);
      if (rects[r + 7] < 1) this.ctx.globalAlpha = 1;
    }
  }

  /** Fallback fonts know nothing of our cells, so their glyphs are centred, squeezed and clipped to the line. */
  private paintGlyph(grid: Grid, i: number, blankFollows: boolean, x: number, y: number): void {
    const { ctx } = this;
    const { cell } = this.look;
    const isWide = grid.wide[i] === Wide.head;
    const asText = !isWide && !grid.extraLength[i] && grid.codepoints[i] >= 0x2100;
    const text = asText ? `${lookalikes[grid.text(i)] ?? grid.text(i)}\ufe0e` : grid.text(i);
    const width = this.widthOf(text);
    const own = cell.width * (isWide ? 2 : 1);
    const room = isWide || !blankFollows ? own : own * 2;
    ctx.save();
    ctx.beginPath();
    ctx.rect(x, y, room, cell.height);
    ctx.clip();
    ctx.fillText(text, x + Math.max(0, Math.round((own - width) / 2)), y + this.baseline, room + 0.5);
    ctx.restore();
  }

  private widthOf(text: string): number {
    let width = this.widths.get(text);
    if (width === undefined) {
      if (this.widths.size >= 4096) this.widths.clear();
      width = this.ctx.measureText(text).width;
      this.widths.set(text, width);
    }
    return width;
  }

  private decorate(grid: Grid, i: number, n: number, x: number, y: number, width: number): void {
    const flags = grid.style[i];
    const ink = legible(this.inks[n], this.papers[n]);
    if (flags & Style.strike) this.rect(ink, x, y + (this.look.cell.height >> 1), width, this.stroke);
    if (flags & Style.overline) this.rect(ink, x, y, width, this.stroke);
    const kind = (flags >> 8) & 7;
    if (kind)
      this.underline(grid.underline[i] === grid.foreground[i] ? ink : css(grid.underline[i]), kind, x, y, width);
  }

  /** Kinds follow SGR 4:n: single, double, curly, dotted, dashed. */
  private underline(color: string, kind: number, x: number, top: number, width: number): void {
    const unit = this.stroke;
    const y = top + this.look.cell.height - 2 * unit;
    if (kind === 2) this.rect(color, x, y - 2 * unit, width, unit);
    if (kind <= 2) return this.rect(color, x, y, width, unit);
    const [dash, step] = kind === 3 ? [2, 2] : kind === 4 ? [1, 2] : [3, 5];
    for (let at = 0, n = 0; at < width; at += step * unit, n++) {
      this.rect(color, x + at, y + (kind === 3 ? (n & 1) * unit : 0), Math.min(dash * unit, width - at), unit);
    }
  }

  private paintCursor(shape: number, color: number, x: number, y: number, width: number): void {
    const { height } = this.look.cell;
    const unit = this.stroke;
    if (shape === CursorShape.bar) return this.rect(css(color), x, y, unit + 1, height);
    if (shape === CursorShape.underline) return this.rect(css(color), x, y + height - unit - 1, width, unit + 1);
    const quiet = css(this.faint(color, this.paper));
    for (const edge of [0, width - unit]) this.rect(quiet, x + edge, y, unit, height);
    for (const edge of [0, height - unit]) this.rect(quiet, x, y + edge, width, unit);
  }

  private lastFaint = [0, 0, 0];
  private faint(ink: number, paper: number): number {
    if (this.lastFaint[0] !== ink || this.lastFaint[1] !== paper) this.lastFaint = [ink, paper, mix(ink, paper, 0.4)];
    return this.lastFaint[2];
  }

  private shape(codepoint: number): number[] | null {
    if (codepoint === 0x23bf) return this.shape(0x2514); // ⎿, which few fonts have, as └
    if (codepoint < 0x2500 || (codepoint >= 0x2900 && codepoint >> 8 !== 0xe0)) return null;
    let rects = this.shapes.get(codepoint);
    if (rects === undefined) {
      rects = shapeOf(codepoint, this.look.cell.width, this.look.cell.height);
      this.shapes.set(codepoint, rects);
    }
    return rects;
  }

  private pen(flags: number, color: string): void {
    const font = flags & (Style.bold | Style.italic);
    if (font !== this.font) this.ctx.font = this.fonts[font];
    this.font = font;
    this.color(color);
  }

  private color(color: string): void {
    if (color !== this.fill) this.ctx.fillStyle = color;
    this.fill = color;
  }

  private rect(color: string, x: number, y: number, width: number, height: number): void {
    this.color(color);
    this.ctx.fillRect(x, y, width, height);
  }
}
