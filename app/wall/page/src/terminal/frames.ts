// Schedules painting. Nothing runs while nothing changed, and background tiles
// share a small part of each frame so that a keystroke never waits for them.

export interface Paintable {
  /** It has no picture yet, or none of its size. */
  readonly isBlank: boolean;
  paint(): void;
}

/** The ms of a frame that go to tiles. The browser then spends about as much again on their pixels. */
const budget = { typing: 1, usual: 4, blank: 50 };
let typedAt = Number.NEGATIVE_INFINITY;
/** Oldest first, so that tiles left over by one frame lead the next. */
const waiting = new Set<Paintable>();
let first: Paintable | undefined;
let requested = false;

function frame(): void {
  requested = false;
  if (first && waiting.delete(first)) first.paint();
  first = undefined;
  const start = performance.now();
  const share = start - typedAt < 500 ? budget.typing : budget.usual;
  for (const item of [...waiting]) {
    if (performance.now() - start > (item.isBlank ? budget.blank : share)) continue;
    waiting.delete(item);
    item.paint();
  }
  if (waiting.size) request();
}

function request(): void {
  if (!requested) requestAnimationFrame(frame);
  requested = true;
}

/** Paints `item` in a coming frame; an urgent one leads the next frame, outside the budget. */
export function paintSoon(item: Paintable, urgent: boolean): void {
  waiting.add(item);
  if (urgent) first = item;
  request();
}

/** Slows the other tiles for a moment, in favour of the echo. */
export function noteTyping(): void {
  typedAt = performance.now();
}

export function cancelPaint(item: Paintable): void {
  waiting.delete(item);
}
