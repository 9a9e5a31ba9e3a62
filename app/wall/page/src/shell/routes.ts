import { batch } from "@preact/signals";
import { handle } from "../commands/registry";
import { dialog, page, parseRoute, showAgent, showWall } from "../state/view";
import { surfaces } from "../surfaces";
import { toast } from "../ui/toasts";

/** The surfaces that the sidebar and header offer now. */
export const listedSurfaces = () => surfaces.filter(({ nav, enabled }) => nav && enabled?.() !== false);

export const surfaceOf = (id?: string) => surfaces.find((surface) => surface.id === id);

/** Goes to a route such as "history?query=retry", "agent?agent=a7f3k2" or "wall". */
export function open(text: string): void {
  const route = parseRoute(text);
  const surface = surfaceOf(route.surface);
  batch(() => {
    if (surface) {
      dialog.value = null;
      (surface.kind === "page" ? page : dialog).value = route;
    } else if (route.surface !== "wall" && route.surface !== "agent") {
      toast({ text: `This wall has no “${route.surface}”.`, failed: true });
    } else if (route.params.agent) showAgent(route.params.agent, route.surface === "agent");
    else showWall();
  });
}

/** A surface's command opens it, and closes it again. */
export function handleSurfaces(): void {
  for (const { id, kind, enabled } of surfaces) {
    const slot = kind === "page" ? page : dialog;
    const run = () => {
      if (slot.value?.surface === id && (kind === "dialog" || !dialog.value)) slot.value = null;
      else open(id);
    };
    handle({ [`open.${id}`]: { run, enabled } });
  }
}
