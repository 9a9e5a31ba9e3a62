// The wall's windows in one browser ask each other what they show.
import { asView, type View, view } from "../../state/view";
import { openWindow } from "../../wall/navigation";

const channel = new BroadcastChannel("windows");
const self = crypto.randomUUID();
const others = new Map<string, View>();

const announce = () => channel.postMessage({ from: self, view: view.peek() });

channel.onmessage = ({ data }) => {
  if (data.to === self) view.value = asView(data.view);
  else if (data.to) return;
  else if (!data.view) others.delete(data.from);
  else {
    const isNew = !others.has(data.from);
    others.set(data.from, asView(data.view));
    if (isNew) announce();
  }
};
view.subscribe(announce);
addEventListener("pagehide", () => channel.postMessage({ from: self }));

/** The view of every open window, this one first. */
export const openViews = (): View[] => [view.value, ...others.values()];

/** Shows the views in the open windows, and opens more windows if there are too few. */
export function showViews([first, ...rest]: View[]): void {
  if (first) view.value = first;
  const open = [...others.keys()];
  for (const next of rest) {
    const to = open.shift();
    if (to) channel.postMessage({ to, view: next });
    else openWindow(next);
  }
}
