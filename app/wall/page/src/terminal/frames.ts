// Schedules painting. Nothing runs while nothing changed, and a keystroke does not wait for background tiles.
//
// If a frame is due when a key is pressed, Chromium holds back every message, the echo too, until that
// frame is done. So while someone types, background tiles ask for no frames. They are painted a few
// times a second, just after an echo, when the next key is furthest away.

export interface Paintable {
  /** It has no picture yet, or none of its size. */
  readonly isBlank: boolean;
  paint(): void;
}

/** The ms that go to tiles at a time. The browser then spends about as much again on their pixels. */
const budget = { usual: 4, betweenKeys: 8, blank: 50 };
/** In ms: how long typing lasts after a key, and the least and most time between two rounds of tiles meanwhile. */
const typing = { lasts: 500, least: 120, most: 300 };

/** Oldest first, so that tiles left over by one round lead the next. */
const waiting = new Set<Paintable>();
let first: Paintable | undefined;
let typedAt = Number.NEGATIVE_INFINITY;
let roundAt = Number.NEGATIVE_INFINITY;
let requested = false;
let timer: ReturnType<typeof setTimeout> | undefined;

const isTyping = () => performance.now() - typedAt < typing.lasts;

function round(share: number): void {
  clearTimeout(timer);
  timer = undefined;
  roundAt = performance.now();
  for (const item of [...waiting]) {
    if (performance.now() - roundAt > (item.isBlank ? budget.blank : share)) continue;
    waiting.delete(item);
    item.paint();
  }
  schedule();
}

function roundAfter(delay: number): void {
  clearTimeout(timer);
  timer = setTimeout(round, delay, budget.betweenKeys);
}

function frame(): void {
  requested = false;
  if (first && waiting.delete(first)) first.paint();
  first = undefined;
  if (!isTyping()) round(budget.usual);
  else if (waiting.size && performance.now() - roundAt > typing.least) roundAfter(0);
  else schedule();
}

function request(): void {
  if (!requested) requestAnimationFrame(frame);
  requested = true;
}

function schedule(): void {
  if (!waiting.size) return;
  if (!isTyping()) request();
  else if (timer === undefined) roundAfter(typing.most);
}

/** Paints `item` soon; an urgent one leads the next frame, outside the budget. */
export function paintSoon(item: Paintable, urgent: boolean): void {
  waiting.add(item);
  if (urgent) first = item;
  if (urgent || item.isBlank) request();
  else schedule();
}

/** Slows the other tiles for a moment, in favour of the echo. */
export function noteTyping(): void {
  typedAt = performance.now();
}

/** Says that an echo was painted: the other tiles may follow its frame. */
export const noteEcho = request;

export function cancelPaint(item: Paintable): void {
  waiting.delete(item);
}
