// The pool's teams, and what both of their surfaces have in their bar.
import { computed, signal } from "@preact/signals";
import { Users } from "icons";
import type { Team, Ticket } from "../../api";
import { open } from "../../shell/routes";
import { call, follow } from "../../trusted/rpc";
import { Empty, Page, Select } from "../../ui/controls";
import { confirm } from "../../ui/prompts";
import { attempt } from "../../ui/toasts";

export const teams = signal<Team[]>([]);
export const allTickets = signal<Ticket[]>([]);
export const hasTeam = computed(() => teams.value.length > 0);

export function followTeams(): void {
  follow("team.watch", {}, (now) => {
    teams.value = now.teams ?? [];
    allTickets.value = now.tickets ?? [];
  });
}

let lastShown = "";

/** The team that a route names, or else the one that was shown last. */
export function teamOf(id = lastShown): Team | undefined {
  const team = teams.value.find((team) => team.id === id) ?? teams.value.find(({ up }) => up) ?? teams.value[0];
  lastShown = team?.id ?? "";
  return team;
}

export const go = (surface: "channels" | "tickets", team: Team, params: Record<string, string> = {}): void =>
  open(`${surface}?${new URLSearchParams({ team: team.id, ...params })}`);

export const nameOf = (member: string): string => member.charAt(0).toUpperCase() + member.slice(1);

const modes: Record<string, string> = {
  ask: "Ask for everything",
  safe: "Allow safe work",
  watched: "Allow everything while I watch",
};

async function setMode(team: Team, label: string): Promise<void> {
  const mode = Object.keys(modes).find((mode) => modes[mode] === label) ?? "ask";
  const text =
    "Members can then run any command unasked, while a wall has the focus and has had input within five minutes.";
  if (mode !== "watched" || (await confirm({ title: `${label}?`, text, action: "Allow", danger: true }))) {
    await attempt(call("team.mode", { project: team.id, mode }));
  }
  teams.value = [...teams.value]; // the menu shows the mode in force, not the one that was picked
}

export function TeamTools({ surface, team }: { surface: "channels" | "tickets"; team: Team }) {
  const label = ({ project, machine }: Team) => `${project} on ${machine}`;
  return (
    <>
      {teams.value.length > 1 ? (
        <Select
          label="Team"
          options={teams.value.map(label)}
          value={label(team)}
          onChange={(chosen) => go(surface, teams.value.find((team) => label(team) === chosen) ?? team)}
        />
      ) : (
        <span class="muted">{label(team)}</span>
      )}
      {!team.up && <span class="badge">down</span>}
      {!team.reachable && (
        <span class="danger-text">{team.machine} is offline: posts wait, and gates cannot be decided.</span>
      )}
      <span class="grow" />
      <Select
        label="Permission mode"
        options={Object.values(modes)}
        value={modes[team.mode]}
        onChange={(label) => setMode(team, label)}
      />
    </>
  );
}

export function NoTeam() {
  return (
    <Page title="Team">
      <Empty icon={Users} title="There is no team">
        <p>
          A team is a manager and six specialists who work through tickets. To start one, run{" "}
          <code>hesperctl team up</code> in a project’s folder.
        </p>
      </Empty>
    </Page>
  );
}
