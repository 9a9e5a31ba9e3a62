// The wall's windows in one browser ask each other what they show.
import { asView, showView, type View, view } from "../../state/view";
import { openWindow } from "../../wall/navigation";

const channel = new BroadcastChannel("windows");
const self = crypto.randomUUID();
const others = new Map<string, View>();

const announce = () => channel.postMessage({ from: self, view: view.peek() });

channel.onmessage = ({ data }) => {
  if (data.to === self) showView(asView(data.view));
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
  const open = [...others.keys()];
  // Windows open first: Chromium can lose a message that is on its way while one opens.
  for (const next of rest.slice(open.length)) openWindow(next);
  for (const [i, to] of open.slice(0, rest.length).entries()) channel.postMessage({ to, view: rest[i] });
  if (first) showView(first);
}
