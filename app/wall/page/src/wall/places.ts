import { computed, signal } from "@preact/signals";
import { steady } from "../state/steady";
import { selected, shown, view, zoomed } from "../state/view";
import { arrange, type Band } from "./arrange";
import { drafts } from "./drafts";

export const area = signal({ width: 0, height: 0 });

/** Bands keep the order in which this window first saw them, also when their oldest agent goes. */
const bandOrder = new Map<string, number>();

export const shownDrafts = computed(() => (view.value.solo ? [] : drafts.value));

const sameBand = (a: Band, b: Band) => a.name === b.name && a.ids.join() === b.ids.join();

export const bands = steady((): Band[] => {
  const byName = new Map<string, string[]>();
  const add = (name: string, id: string) => {
    if (!bandOrder.has(name)) bandOrder.set(name, bandOrder.size);
    byName.set(name, [...(byName.get(name) ?? []), id]);
  };
  for (const agent of shown.value) add(agent.project, agent.id);
  // A draft opens no band of its own, which would move every tile.
  for (const draft of shownDrafts.value)
    add(byName.has(draft.band) ? draft.band : ([...byName.keys()].at(-1) ?? draft.band), draft.id);
  return [...byName]
    .map(([name, ids]) => ({ name, ids }))
    .sort((a, b) => (bandOrder.get(a.name) ?? 0) - (bandOrder.get(b.name) ?? 0));
}, sameBand);

export const order = computed(() => bands.value.flatMap((band) => band.ids));

/** Whether one tile fills the wall. */
export const isSingle = computed(() => zoomed.value || view.value.layout === "single" || !!view.value.solo);

export const places = computed(() =>
  isSingle.value
    ? arrange("single", bands.value, area.value, selected.value)
    : arrange(view.value.layout, bands.value, area.value, view.value.main),
);
