// Schedules painting. Nothing runs while nothing changed, and background tiles
// share a small part of each frame so that a keystroke never waits for them.

export interface Paintable {
  paint(): void;
}

const budgetMs = 3;
/** Oldest first, so that tiles left over by one frame lead the next. */
const waiting = new Set<Paintable>();
let first: Paintable | undefined;
let requested = false;

function frame(): void {
  requested = false;
  if (first && waiting.delete(first)) first.paint();
  first = undefined;
  const deadline = performance.now() + budgetMs;
  for (const item of [...waiting]) {
    waiting.delete(item);
    item.paint();
    if (performance.now() > deadline) break;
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

export function cancelPaint(item: Paintable): void {
  waiting.delete(item);
}
