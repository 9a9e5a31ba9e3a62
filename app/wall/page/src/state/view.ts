// What this window shows. It survives a reload, and a new window starts like the last.
import { batch, computed, effect, signal } from "@preact/signals";
import type { Agent } from "../api";
import { launch, recall, remember } from "./host";
import { agentOf, agents, needsYou } from "./pool";

export const layouts = ["grid", "columns", "rows", "main", "single"] as const;
export type Layout = (typeof layouts)[number];

export const stateFilters: Record<string, (agent: Agent) => boolean> = {
  "Needs you": needsYou,
  Working: (agent) => ["starting", "working", "moving"].includes(agent.state),
  Finished: (agent) => ["done", "idle"].includes(agent.state),
  Stopped: (agent) => ["asleep", "held", "exited"].includes(agent.state),
};

/** Empty text stands for "any" or "none". */
export interface View {
  layout: Layout;
  sidebar: boolean;
  project: string;
  machine: string;
  state: string;
  /** The large tile of the main and stack layout. */
  main: string;
  /** The one agent of a window that is its own. */
  solo: string;
}

/** Makes a view of anything, since desks come from other machines and versions. */
export function asView(value: unknown): View {
  const saved = Object(value) as Record<string, unknown>;
  const text = (key: string) => (typeof saved[key] === "string" ? saved[key] : "");
  return {
    layout: layouts.find((layout) => layout === saved.layout) ?? "grid",
    sidebar: String(saved.sidebar) === "true",
    project: text("project"),
    machine: text("machine"),
    state: Object.hasOwn(stateFilters, text("state")) ? text("state") : "",
    main: text("main"),
    solo: text("solo"),
  };
}

/** The fragment that opens a window with `view`. */
export const fragmentFor = (view: View): string => `${new URLSearchParams({ ...view, sidebar: `${view.sidebar}` })}`;

const resumed = launch.has("layout") ? {} : recall(sessionStorage, "window");
const { layout, sidebar } = recall(localStorage, "window");

export const view = signal(
  asView(launch.has("layout") ? Object.fromEntries(launch) : (resumed.view ?? { layout, sidebar })),
);
export const changeView = (change: Partial<View>): void => {
  view.value = { ...view.value, ...change };
};

/** The selected tile, whether it takes input, and whether it fills the wall. */
export const selected = signal(view.value.solo || String(resumed.selected ?? ""));
export const typing = signal(!!view.value.solo || resumed.zoomed === true);
export const zoomed = signal(resumed.zoomed === true);

export const selectedAgent = computed(() => agents.value.find((agent) => agent.id === selected.value));

export const isFiltered = computed(() => !!(view.value.project || view.value.machine || view.value.state));
export const clearFilter = (): void => changeView({ project: "", machine: "", state: "" });

/** A team's member has no screen to show before it first wakes. Later it keeps its tile, so that sleep moves nothing. */
export const isUnwoken = (agent: Agent): boolean => !!agent.labels?.team && agent.state === "asleep" && !agent.run;

function inScope(agent: Agent): boolean {
  const { project, machine, state } = view.value;
  // A tile does not vanish from under the keyboard because its state changed.
  const inState = state
    ? stateFilters[state](agent) || (typing.value && selected.value === agent.id)
    : !isUnwoken(agent);
  return (!project || agent.project === project) && (!machine || agent.machine === machine) && inState;
}

/** The agents that have a tile. */
export const shown = computed(() => {
  const { solo } = view.value;
  const isVisiting = (agent: Agent) => zoomed.value && selected.value === agent.id;
  return agents.value.filter((agent) =>
    solo ? agent.id === solo : isVisiting(agent) || (!agent.background && inScope(agent)),
  );
});

export interface Route {
  surface: string;
  params: Record<string, string>;
}

export function parseRoute(text: string): Route {
  const [surface, query] = text.split(/\?(.*)/s);
  return { surface, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** The surface in place of the wall, and the one above it. */
export const page = signal<Route | null>(typeof resumed.page === "string" ? parseRoute(resumed.page) : null);
export const dialog = signal<Route | null>(null);

export function select(id: string, takeInput: boolean): void {
  batch(() => {
    selected.value = id;
    typing.value = takeInput || zoomed.value || !!view.value.solo;
  });
}

export function showWall(): void {
  batch(() => {
    page.value = dialog.value = null;
  });
}

/** Makes this window what `next` says, whatever it was showing. */
export function showView(next: View): void {
  batch(() => {
    showWall();
    zoomed.value = false;
    view.value = next;
    select(next.solo || selected.value, false);
  });
}

/** Shows the wall with one filter and no other. */
export const showOnly = (filter: Partial<View>): void =>
  showView({ ...view.value, project: "", machine: "", state: "", solo: "", ...filter });

/** Goes to an agent, wherever it is. One without a tile is shown at full size, and leaves the filter alone. */
export function showAgent(id: string, fullSize = false): void {
  if (!agentOf(id)) return;
  batch(() => {
    showWall();
    if (view.value.solo && view.value.solo !== id) changeView({ solo: "" });
    zoomed.value ||= fullSize || !shown.value.some((agent) => agent.id === id);
    select(id, true);
  });
}

effect(() => {
  const route = page.value && `${page.value.surface}?${new URLSearchParams(page.value.params)}`;
  remember(sessionStorage, "window", { view: view.value, selected: selected.value, zoomed: zoomed.value, page: route });
});
effect(() => {
  if (!view.value.solo) remember(localStorage, "window", view.value);
});
