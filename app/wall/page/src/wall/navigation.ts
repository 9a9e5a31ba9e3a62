// Commands that change what a window shows.
import { batch, effect } from "@preact/signals";
import { type Handlers, handle } from "../commands/registry";
import { host } from "../state/host";
import { changeFontSize, switchTheme } from "../state/look";
import { loaded } from "../state/pool";
import {
  changeView,
  fragmentFor,
  type Layout,
  layouts,
  page,
  select,
  selected,
  selectedAgent,
  showWall,
  typing,
  type View,
  view,
  zoomed,
} from "../state/view";
import { openMenuOfFocus } from "../ui/menu";
import { toast } from "../ui/toasts";
import { type Direction, neighbour } from "./arrange";
import { bands, order, places } from "./places";

export function openWindow(itsView: View): void {
  if (!host.openWindow(fragmentFor(itsView))) {
    toast({ text: "The browser blocked a new window.", detail: "Allow pop-ups for this address.", failed: true });
  }
}

/** Moves the selection; input moves with it. */
function goTo(id: string | undefined): void {
  page.value = null;
  if (id) select(id, typing.value);
}

const around = <T>(list: readonly T[], at: number, by: number): T | undefined =>
  list[(at + by + list.length) % list.length];
const stepAgent = (by: number) => () => goTo(around(order.value, order.value.indexOf(selected.value), by));
const stepBand = (by: number) => () =>
  goTo(
    around(
      bands.value,
      bands.value.findIndex((band) => band.ids.includes(selected.value)),
      by,
    )?.ids[0],
  );
const stepTile = (direction: Direction) => () => goTo(neighbour(places.value.tiles, selected.value, direction));

function setLayout(layout: Layout = "grid"): void {
  batch(() => {
    showWall();
    zoomed.value = false;
    changeView({ layout, main: selected.value });
  });
}

function leave(): void {
  if (page.value) return showWall();
  zoomed.value = false;
  select(selected.value, false);
}

/** When the selected tile goes, the one in its place is selected, and takes no input that was meant for the other. */
function keepSelection(): void {
  let at = 0;
  effect(() => {
    const index = order.value.indexOf(selected.value);
    if (index >= 0) at = index;
    if (index >= 0 || !loaded.value || view.value.solo) return;
    zoomed.value = false;
    select(order.value[Math.min(at, order.value.length - 1)] ?? "", false);
  });
}

export function handleNavigation(): void {
  const hasTile = () => !!selectedAgent.value && !view.value.solo;
  const layoutCommands: Handlers = Object.fromEntries(
    layouts.map((layout) => [
      `layout.${layout}`,
      { run: () => setLayout(layout), checked: () => view.value.layout === layout },
    ]),
  );
  handle({
    ...layoutCommands,
    "layout.next": () => setLayout(around(layouts, layouts.indexOf(view.value.layout), 1)),
    "view.wall": () =>
      batch(() => {
        showWall();
        zoomed.value = false;
        changeView({ solo: "" });
      }),
    "view.sidebar": { run: () => changeView({ sidebar: !view.value.sidebar }), checked: () => view.value.sidebar },
    "menu.open": openMenuOfFocus,
    "view.larger": () => changeFontSize(1),
    "view.smaller": () => changeFontSize(-1),
    "view.theme": switchTheme,
    "window.new": () => openWindow({ ...view.value, solo: "" }),
    "tile.focus": {
      enabled: hasTile,
      run: () =>
        batch(() => {
          zoomed.value = !zoomed.value || !!page.value;
          page.value = null;
          select(selected.value, zoomed.value);
        }),
    },
    "tile.leave": () => batch(leave),
    "tile.window": {
      enabled: hasTile,
      run: () => {
        select(selected.value, false); // the new window takes the agent's size
        openWindow({ ...view.value, sidebar: false, solo: selected.value });
      },
    },
    "tile.main": { enabled: () => hasTile() && order.value.length > 1, run: () => setLayout("main") },
    "go.previous": stepAgent(-1),
    "go.next": stepAgent(1),
    "go.previousBand": stepBand(-1),
    "go.nextBand": stepBand(1),
    "go.left": stepTile("left"),
    "go.right": stepTile("right"),
    "go.up": stepTile("up"),
    "go.down": stepTile("down"),
  });
  keepSelection();
}
