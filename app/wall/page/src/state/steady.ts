import { computed, type ReadonlySignal } from "@preact/signals";

/** A computed list that stays the same value while its items do, so that what reads it is not rendered again. */
export function steady<T>(compute: () => T[], same: (a: T, b: T) => boolean = Object.is): ReadonlySignal<T[]> {
  let last: T[] = [];
  return computed(() => {
    const next = compute();
    if (next.length !== last.length || !next.every((item, i) => same(item, last[i]))) last = next;
    return last;
  });
}
