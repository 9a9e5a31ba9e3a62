// Tells the machines of a team that allows everything while watched that a person is at this wall.
// A daemon believes each call for five minutes at most, and no longer than it is open.
import { teams } from "../surfaces/team/teams";
import { stream } from "./rpc";

const renewMs = 15_000;
const calls = new Map<string, { since: number; end: AbortController }>();

function attend(machine: string): void {
  const old = calls.get(machine);
  if (old && performance.now() - old.since < renewMs) return;
  const mine = { since: performance.now(), end: new AbortController() };
  calls.set(machine, mine);
  const endOld = () => old?.end.abort();
  stream("team.attend", { machine }, { onItem: endOld, signal: mine.end.signal }).catch(endOld);
}

function onInput(event: Event): void {
  if (!event.isTrusted || !document.hasFocus()) return;
  for (const { mode, members } of teams.peek()) {
    if (mode !== "watched") continue;
    for (const { machine } of members ?? []) if (machine) attend(machine);
  }
}

function leave(): void {
  for (const { end } of calls.values()) end.abort();
  calls.clear();
}

export function reportWatching(): void {
  for (const type of ["keydown", "pointerdown", "wheel"]) {
    addEventListener(type, onInput, { capture: true, passive: true });
  }
  addEventListener("blur", leave);
  document.addEventListener("visibilitychange", leave);
}
