import { Check } from "icons";
import type { Agent } from "../../api";
import { run } from "../../commands/registry";
import { agents, machines, projectNames } from "../../state/pool";
import { changeView, clearFilter, isFiltered, stateFilters, view } from "../../state/view";
import { type Pick, Picker } from "../../ui/list";
import type { Surface, SurfaceProps } from "../surface";

/** Choosing a filter that is on takes it off. Filters of different groups add up. */
function choices(
  field: "project" | "machine" | "state",
  group: string,
  values: string[],
  has: (agent: Agent, value: string) => boolean,
): Pick[] {
  return values.map((value) => ({
    key: `${field} ${value}`,
    group,
    title: value,
    icon: view.value[field] === value && <Check size={14} />,
    end: <span class="muted figures">{agents.value.filter((agent) => has(agent, value)).length}</span>,
    run() {
      run("view.wall");
      changeView({ [field]: view.value[field] === value ? "" : value });
    },
  }));
}

function View({ params }: SurfaceProps) {
  const items: Pick[] = [
    { key: "all", title: "All agents", icon: !isFiltered.value && <Check size={14} />, run: clearFilter },
    ...choices("state", "State", Object.keys(stateFilters), (agent, state) => stateFilters[state](agent)),
    ...choices("project", "Project", projectNames.value, (agent, name) => agent.project === name),
    ...choices(
      "machine",
      "Machine",
      machines.value.map(({ name }) => name),
      (agent, name) => agent.machine === name,
    ),
  ];
  return <Picker label="Filter the wall" items={items} query={params.query} />;
}

export const scope: Surface = { id: "scope", kind: "dialog", View };
