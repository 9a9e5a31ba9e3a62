// The pool as the daemon tells it. Each signal is replaced, never changed in place.
import { computed, signal } from "@preact/signals";
import type { Agent, Draft, Machine, Project } from "../api";
import { follow } from "../trusted/rpc";
import { steady } from "./steady";

export interface Settings {
  terminal?: { font: string; size: number; theme: string };
}

/** Every agent and notice by id, closed ones included; null until the first snapshot. */
const records = signal<ReadonlyMap<string, Agent> | null>(null);
export const loaded = computed(() => records.value !== null);
export const machines = signal<Machine[]>([]);
export const projects = signal<Project[]>([]);
export const savedDrafts = signal<Draft[]>([]);
export const desk = signal<Record<string, unknown>>({});
export const settings = signal<Settings>({});
export const problems = signal<string[]>([]);

const oldestFirst = (field: "created" | "since") => (a: Agent, b: Agent) =>
  Date.parse(a[field]) - Date.parse(b[field]) || (a.id < b.id ? -1 : 1);
const everyone = computed(() => [...(records.value?.values() ?? [])].sort(oldestFirst("created")));

export const isNotice = (agent: Agent): boolean => agent.kind === "notice";
export const needsYou = (agent: Agent): boolean => ["approval", "question", "error"].includes(agent.state);

export const agentOf = (id: string): Agent | undefined => records.value?.get(id);
/** Open agents in the order of their start, which is the order of their tiles. */
export const agents = computed(() => everyone.value.filter((agent) => !agent.closed && !isNotice(agent)));
export const closedAgents = steady(() => everyone.value.filter((agent) => agent.closed).sort(oldestFirst("since")));
export const queue = steady(() =>
  everyone.value.filter((agent) => !agent.closed && needsYou(agent)).sort(oldestFirst("since")),
);
export const thisMachine = computed(() => machines.value.find((machine) => machine.self));

/** Shows an agent that a call returned, before its event arrives. */
export function learn(agent: Agent): void {
  if (!agentOf(agent.id) || agentOf(agent.id)?.closed) records.value = new Map(records.value).set(agent.id, agent);
}

export function followPool(): void {
  follow("agents.events", {}, (event) => {
    const next = new Map(event.type === "snapshot" ? event.agents?.map((agent) => [agent.id, agent]) : records.value);
    if (event.agent && event.type === "removed") next.delete(event.agent.id);
    else if (event.agent) next.set(event.agent.id, event.agent);
    records.value = next;
  });
  follow("machines.watch", {}, (list) => {
    machines.value = list ?? [];
  });
  follow("projects.watch", {}, (list) => {
    projects.value = list ?? [];
  });
  follow("drafts.watch", {}, (list) => {
    savedDrafts.value = list ?? [];
  });
  follow("desk.watch", {}, ({ values }) => {
    desk.value = values ?? {};
  });
  follow("settings.watch", {}, (view) => {
    settings.value = view.settings as Settings;
    problems.value = view.problems ?? [];
  });
}

/** Registered projects, and those that only agents name. */
export const projectNames = steady(() =>
  [...new Set([...projects.value.map(({ name }) => name), ...agents.value.map(({ project }) => project)])]
    .filter(Boolean)
    .sort(),
);
