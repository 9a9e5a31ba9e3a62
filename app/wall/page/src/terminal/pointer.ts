import type { Cell } from "./grid";
import { cursorKey, type Program } from "./keyboard";
import { linkAt, wordAt } from "./links";
import { Mode } from "./modes";
import type { Screen } from "./screen";

/**
 * Gives a screen that takes input its mouse: reports when the program asked for
 * them (Shift overrides), otherwise selection and scrolling; and links.
 */
export function attachPointer(
  screen: Screen,
  program: Program,
  openLink: (url: URL) => void,
  signal: AbortSignal,
): void {
  const { canvas } = screen;
  const on = <K extends keyof HTMLElementEventMap>(type: K, listener: (event: HTMLElementEventMap[K]) => void) =>
    canvas.addEventListener(type, listener, { signal, passive: false });
  const reports = (event: MouseEvent) => program.encoder.isMouseActive() && !event.shiftKey && !screen.isScrolledBack;
  const linkUnder = (event: MouseEvent) => {
    const grid = screen.grid();
    return grid ? linkAt(grid, screen.cellAt(event)) : null;
  };
  const absolute = (event: MouseEvent): Cell => {
    const { row, col } = screen.cellAt(event);
    return { row: row + (screen.grid()?.top ?? 0), col };
  };
  let anchor: Cell | null = null;
  let reporting = false;
  let travel = 0;

  const scrollBy = (pixels: number) => {
    travel += pixels / screen.cell.height;
    const rows = Math.trunc(travel);
    travel -= rows;
    if (!rows) return;
    if (!program.modes.has(Mode.alternateScreen)) return screen.scroll(rows);
    program.send(cursorKey(rows < 0 ? "\x1b[A" : "\x1b[B", program.modes).repeat(Math.abs(rows)));
  };

  on("pointerdown", (event) => {
    if (event.button === 2) return;
    const link = event.metaKey || event.ctrlKey ? linkUnder(event) : null;
    if (link) return openLink(link.url);
    canvas.setPointerCapture(event.pointerId);
    screen.select(null);
    if (event.pointerType === "touch") return;
    reporting = reports(event) && program.encoder.sendMouseEvent("down", event);
    if (!reporting && event.button === 0) anchor = absolute(event);
  });
  on("pointermove", (event) => {
    if (event.pointerType === "touch") return scrollBy(-event.movementY);
    if (anchor) {
      const { top, bottom } = canvas.getBoundingClientRect();
      if (event.clientY < top || event.clientY > bottom) screen.scroll(event.clientY < top ? -1 : 1);
      const head = absolute(event);
      return screen.select(head.row === anchor.row && head.col === anchor.col ? null : [anchor, head]);
    }
    const link = linkUnder(event);
    screen.hover(link?.spans ?? []);
    canvas.title = link?.url.href ?? "";
    if (reporting || reports(event)) program.encoder.sendMouseEvent("move", event);
  });
  on("pointerup", (event) => {
    if (reporting) program.encoder.sendMouseEvent("up", event);
    reporting = false;
    anchor = null;
  });
  on("pointerleave", () => screen.hover([]));
  on("click", (event) => {
    const grid = screen.grid();
    if (event.detail < 2 || reports(event) || !grid) return;
    const cell = screen.cellAt(event);
    const [from, to] = event.detail === 2 ? wordAt(grid, cell) : [0, grid.cols - 1];
    const row = cell.row + grid.top;
    screen.select([
      { row, col: from },
      { row, col: to },
    ]);
  });
  on("wheel", (event) => {
    if (event.ctrlKey) return;
    event.preventDefault();
    if (reports(event)) program.encoder.sendMouseEvent("wheel", event);
    else scrollBy(event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : screen.cell.height));
  });
}
