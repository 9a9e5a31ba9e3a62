import { ChevronRight, Folder, History, Plus, RotateCcw, Server } from "icons";
import { chordFor, commands, isEnabled, run } from "../../commands/registry";
import { projectItems } from "../../shell/projects";
import { open } from "../../shell/routes";
import { agents, closedAgents, machines, needsYou, projectNames } from "../../state/pool";
import { selectedAgent, showAgent, showOnly } from "../../state/view";
import { MachineBadge, StateIcon, stateLabel } from "../../ui/agent";
import { type Pick, Picker } from "../../ui/list";
import { attempt } from "../../ui/toasts";
import { agentItems, reopen } from "../../wall/actions";
import { newDraft } from "../../wall/drafts";
import { machineItems } from "../machines/actions";
import type { Surface, SurfaceProps } from "../surface";

function items(): Pick[] {
  return [
    ...agents.value
      .toSorted((a, b) => +needsYou(b) - +needsYou(a))
      .map((agent) => ({
        key: agent.id,
        group: "Agents",
        title: agent.name,
        icon: <StateIcon agent={agent} />,
        detail: [agent.project, agent.branch, stateLabel(agent), agent.background && "background"]
          .filter(Boolean)
          .join(" · "),
        end: <MachineBadge name={agent.machine} />,
        menu: () => agentItems(agent),
        run: () => showAgent(agent.id),
      })),
    ...projectNames.value.map((project) => ({
      key: `#${project}`,
      group: "Projects",
      title: project,
      detail: "Project",
      icon: <Folder size={14} />,
      menu: () => projectItems(project),
      run: () => showOnly({ project }),
    })),
    ...machines.value.map((machine) => ({
      key: `@${machine.name}`,
      group: "Machines",
      title: machine.name,
      detail: machine.online ? "Machine" : "Machine · offline",
      icon: <Server size={14} />,
      menu: () => machineItems(machine),
      run: () => showOnly({ machine: machine.name }),
    })),
    ...commands
      .filter(({ id, scope }) => scope !== "tile" && id !== "open.palette" && id !== "menu.open" && isEnabled(id))
      .map(({ id, title, context }) => ({
        hint: context ? selectedAgent.value?.name : undefined,
        key: id,
        group: "Actions",
        title,
        icon: <ChevronRight size={14} />,
        chord: chordFor(id),
        run: () => run(id),
      })),
    ...closedAgents.value
      .slice(-8)
      .reverse()
      .map((agent) => ({
        key: agent.id,
        group: "Closed",
        title: `Reopen ${agent.name}`,
        icon: <RotateCcw size={14} />,
        run: () => attempt(reopen(agent)),
      })),
  ];
}

function fromQuery(query: string): Pick[] {
  if (!query) return [];
  return [
    { key: "?task", title: "New agent", detail: query, icon: <Plus size={14} />, run: () => newDraft({ task: query }) },
    {
      key: "?history",
      title: "Search History",
      detail: query,
      icon: <History size={14} />,
      run: () => open(`history?${new URLSearchParams({ query })}`),
    },
  ];
}

const View = ({ params }: SurfaceProps) => (
  <Picker label="Agents, projects, machines and actions" items={items()} query={params.query} fromQuery={fromQuery} />
);

export const palette: Surface = { id: "palette", kind: "dialog", View };
