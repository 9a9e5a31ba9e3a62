// The only module that touches restty: libghostty's wasm core, its key and
// mouse encoders and its box-drawing geometry.
import {
  createInputHandler,
  drawBlockElement,
  drawBoxDrawing,
  drawBraille,
  drawPowerline,
  type ResttyWasmExports,
} from "restty/internal";
import type { Cell, Grid, Palette, Span } from "./grid";

type Core = { [K in keyof ResttyWasmExports]-?: NonNullable<ResttyWasmExports[K]> };

let compiled: WebAssembly.Module | undefined;

/** Sets the compiled core. It comes before the first Engine. */
export function setCore(module: WebAssembly.Module): void {
  compiled = module;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const inboxSize = 1 << 16;

/**
 * One terminal in a wasm instance of its own, so that a trap costs one tile and
 * dropping the Engine returns all of its memory.
 */
export class Engine {
  private readonly core: Core;
  private handle = 0;
  private readonly inbox: number;
  private palette?: Palette;

  constructor() {
    if (!compiled) throw new Error("the terminal core is not loaded");
    const env = { now_ms: () => performance.now(), log: () => {} };
    this.core = new WebAssembly.Instance(compiled, { env }).exports as Core;
    this.inbox = this.core.restty_alloc(inboxSize);
  }

  /** Replaces the terminal with an empty one. It comes before any other call. */
  reset(cols: number, rows: number, scrollbackBytes: number): void {
    if (this.handle) this.core.restty_destroy(this.handle);
    this.palette = undefined;
    this.handle = this.core.restty_create(cols, rows, scrollbackBytes);
    if (!this.handle) throw new RangeError(`no memory for a ${cols}×${rows} terminal`);
  }

  write(bytes: Uint8Array): void {
    const { core, handle } = this;
    for (let at = 0; at < bytes.length; at += inboxSize) {
      core.restty_write(handle, this.inbox, this.stage(bytes.subarray(at, at + inboxSize)));
    }
    // The keeper answers queries; replies made here would only pile up.
    const replies = core.restty_output_len(handle);
    if (replies) core.restty_output_consume(handle, replies);
  }

  resize(cols: number, rows: number): void {
    this.core.restty_resize(this.handle, cols, rows);
  }

  /** A new palette also replaces the cursor colour that the program set. */
  setPalette(palette: Palette): void {
    if (palette === this.palette) return;
    this.palette = palette;
    const { foreground, background, cursor, ansi } = palette;
    this.core.restty_set_default_colors(this.handle, foreground, background, cursor);
    this.stage(new Uint8Array(ansi.flatMap((rgb) => [rgb >> 16, (rgb >> 8) & 255, rgb & 255])));
    this.core.restty_set_palette(this.handle, this.inbox, ansi.length);
  }

  /** The viewport. Its arrays are views of wasm memory, good until the next call on the Engine. */
  grid(): Grid {
    const { core, handle: h } = this;
    core.restty_render_update(h);
    const { buffer } = core.memory;
    const cols = core.restty_cols(h);
    const rows = core.restty_rows(h);
    const words = (at: number, length = cols * rows) => new Uint32Array(buffer, length ? at : 0, length);
    const cursor = new DataView(buffer, core.restty_cursor_info_ptr(h), 12);
    const codepoints = words(core.restty_cell_codepoints_ptr(h));
    const extraAt = words(core.restty_cell_grapheme_offsets_ptr(h));
    const extraLength = words(core.restty_cell_grapheme_lengths_ptr(h));
    const extra = words(core.restty_grapheme_buffer_ptr(h), core.restty_grapheme_buffer_len(h));
    const links = words(core.restty_cell_link_ids_ptr(h));
    return {
      cols,
      rows,
      top: core.restty_scrollbar_offset(h),
      total: core.restty_scrollbar_total(h),
      codepoints,
      extraLength,
      links,
      wide: new Uint8Array(buffer, core.restty_cell_wide_ptr(h), cols * rows),
      style: new Uint16Array(buffer, core.restty_cell_style_flags_ptr(h), cols * rows),
      foreground: words(core.restty_cell_fg_rgba_ptr(h)),
      background: words(core.restty_cell_bg_rgba_ptr(h)),
      underline: words(core.restty_cell_ul_rgba_ptr(h)),
      cursor: {
        row: cursor.getUint16(0, true),
        col: cursor.getUint16(2, true),
        visible: cursor.getUint8(4) !== 0,
        shape: cursor.getUint8(5),
        color: cursor.getUint32(8, true),
      },
      text: (i) =>
        String.fromCodePoint(codepoints[i] || 32, ...extra.subarray(extraAt[i], extraAt[i] + extraLength[i])),
      link: (i) => (links[i] ? this.link(links[i] - 1) : ""),
    };
  }

  get kittyFlags(): number {
    return this.core.restty_kitty_keyboard_flags(this.handle);
  }

  scroll(rows: number): void {
    this.core.restty_scroll_viewport(this.handle, rows);
  }

  /** The text between two cells, with soft wraps joined. Rows count from the top of the scrollback. */
  textBetween(from: Cell, to: Cell): string {
    const { core, handle, inbox } = this;
    const top = core.restty_scrollbar_offset(handle);
    if (core.restty_selection_text(handle, from.row - top, from.col, to.row - top, to.col, inbox, inbox + 4)) return "";
    const result = new DataView(core.memory.buffer, inbox, 8);
    const [at, length] = [result.getUint32(0, true), result.getUint32(4, true)];
    const text = decoder.decode(new Uint8Array(core.memory.buffer, at, length));
    if (length) core.restty_free(at, length);
    return text;
  }

  /** Searches screen and scrollback; an empty query ends the search. */
  search(query: string): void {
    if (!query) return void this.core.restty_search_clear(this.handle);
    this.core.restty_search_set_query(this.handle, this.inbox, this.stage(encoder.encode(query.slice(0, 1024))));
  }

  /** Selects the next match towards older or newer output, scrolls to it, and counts. */
  stepSearch(older: boolean): { index: number; total: number } {
    const { core, handle } = this;
    core.restty_search_step(handle, 100_000);
    (older ? core.restty_search_select_next : core.restty_search_select_prev)(handle);
    const at = core.restty_search_status_ptr(handle);
    const status = new DataView(core.memory.buffer, at, 16);
    return { total: status.getUint32(8, true), index: status.getInt32(12, true) };
  }

  /** Matches in the viewport, with viewport rows. */
  matches(): Span[] {
    const { core, handle } = this;
    core.restty_search_step(handle, 64);
    const count = core.restty_search_viewport_match_count(handle);
    const at = core.restty_search_viewport_matches_ptr(handle);
    return Array.from({ length: count }, (_, i) => {
      const match = new DataView(core.memory.buffer, at + i * 8, 8);
      return {
        row: match.getUint16(0, true),
        from: match.getUint16(2, true),
        to: match.getUint16(4, true),
        kind: match.getUint8(6) ? "current" : "match",
      };
    });
  }

  private stage(bytes: Uint8Array): number {
    new Uint8Array(this.core.memory.buffer, this.inbox, inboxSize).set(bytes);
    return bytes.length;
  }

  private link(index: number): string {
    const { core, handle } = this;
    const { buffer } = core.memory;
    const word = (array: number) => new DataView(buffer).getUint32(array + index * 4, true);
    const at = core.restty_link_buffer_ptr(handle) + word(core.restty_link_offsets_ptr(handle));
    return decoder.decode(new Uint8Array(buffer, at, word(core.restty_link_lengths_ptr(handle))));
  }
}

export const createEncoder = createInputHandler;
export type Encoder = ReturnType<typeof createInputHandler>;

/** Rectangles, as x, y, width, height, r, g, b, alpha, of a character that must meet its neighbours; or null. */
export function shapeOf(codepoint: number, width: number, height: number): number[] | null {
  const draw =
    codepoint >= 0x2500 && codepoint < 0x2580
      ? drawBoxDrawing
      : codepoint >= 0x2580 && codepoint < 0x25a0
        ? drawBlockElement
        : codepoint >= 0x2800 && codepoint < 0x2900
          ? drawBraille
          : codepoint >= 0xe0b0 && codepoint < 0xe0c0
            ? drawPowerline
            : null;
  const rects: number[] = [];
  if (!draw?.(codepoint, 0, 0, width, height, [1, 1, 1, 1], rects)) return null;
  // restty's dots are so tall that small ones run together.
  if (draw === drawBraille) for (let r = 0; r < rects.length; r += 8) rects[r + 3] = rects[r + 2];
  return rects;
}
