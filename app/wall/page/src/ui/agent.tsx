// How agents, machines and times read everywhere.
import {
  ArrowRightLeft,
  Circle,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleQuestionMark,
  CircleStop,
  Hand,
  type LucideIcon,
  Moon,
  WifiOff,
} from "icons";
import type { Agent } from "../api";
import { machines, needsYou } from "../state/pool";

const states: Record<Agent["state"], [string, LucideIcon]> = {
  starting: ["Starting", CircleDashed],
  working: ["Working", CircleDot],
  moving: ["Moving", ArrowRightLeft],
  approval: ["Approval", Hand],
  question: ["Question", CircleQuestionMark],
  done: ["Done", CircleCheck],
  idle: ["Idle", Circle],
  error: ["Error", CircleAlert],
  held: ["Usage limit", CirclePause],
  asleep: ["Asleep", Moon],
  exited: ["Exited", CircleStop],
};

const lookOf = (agent: Agent): [string, LucideIcon] =>
  agent.reachable ? (states[agent.state] ?? [agent.state, Circle]) : ["Offline", WifiOff];

export function stateLabel(agent: Agent): string {
  if (agent.reachable && agent.state === "exited" && agent.exit) return `Exited ${agent.exit}`;
  if (agent.reachable && agent.state === "held" && agent.resetAt) return `Limit until ${clock(agent.resetAt)}`;
  return lookOf(agent)[0];
}

export const stateClass = (agent: Agent): string =>
  !agent.reachable ? "is-offline" : needsYou(agent) ? "needs-you" : `is-${agent.state}`;

export function StateIcon({ agent }: { agent: Agent }) {
  const Icon = lookOf(agent)[1];
  return <Icon size={13} strokeWidth={2.25} class={`state-icon ${stateClass(agent)}`} />;
}

/** A machine keeps its hue on every surface. None is near the signal colour. */
export function MachineBadge({ name }: { name: string }) {
  const hue = machines.value
    .map((machine) => machine.name)
    .sort()
    .indexOf(name);
  return <span class={`badge hue-${hue % 5}`}>{name}</span>;
}

/** A request in one line, with paths relative to the agent's folder and nothing said twice. */
export function requestLine({ attention, dir }: Agent): string {
  const { title = "", detail = "", kind } = attention ?? {};
  const line = kind === "error" && !title.includes(detail) ? `${title}: ${detail}` : title || detail;
  return dir ? line.replaceAll(`${dir}/`, "") : line;
}

export const clock = (time: string): string =>
  new Date(time).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });

/** The time, and its day unless that is today. */
export function when(time: string): string {
  const day = new Date(time);
  if (day.toDateString() === new Date().toDateString()) return clock(time);
  return `${day.toLocaleDateString([], { month: "short", day: "numeric" })} ${clock(time)}`;
}

export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h`;
  return new Date(time).toLocaleDateString([], { month: "short", day: "numeric" });
}

// The first use of a locale takes several frames, which opening the wall should not wait for.
export const count = (n: number, noun: string): string =>
  `${n < 1000 ? n : n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
