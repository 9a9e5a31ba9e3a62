import { Folder, LayoutGrid, type LucideIcon, Plus, Server, WifiOff } from "icons";
import type { ComponentChildren } from "preact";
import type { Agent } from "../api";
import { run } from "../commands/registry";
import { agents, machines, needsYou, projectNames } from "../state/pool";
import { changeView, clearFilter, isFiltered, page, showAgent, type View, view } from "../state/view";
import { machineItems } from "../surfaces/machines/actions";
import { StateIcon } from "../ui/agent";
import { IconButton, keepFocus } from "../ui/controls";
import { moveFocus } from "../ui/focus";
import { openMenu } from "../ui/menu";
import { agentItems } from "../wall/actions";
import { addProject, projectItems } from "./projects";
import { listedSurfaces } from "./routes";

interface ItemProps {
  icon: LucideIcon;
  title: string;
  current?: boolean;
  members?: Agent[];
  count?: number;
  onClick(): void;
  onContextMenu?(event: MouseEvent): void;
}

function Item({ icon: Icon, title, current, members = [], count = members.length, ...events }: ItemProps) {
  const waiting = members.filter(needsYou).length;
  return (
    <button type="button" class="side-item" aria-current={current} {...events}>
      <Icon size={14} class="muted" />
      <span class="clip grow" title={title}>
        {title}
      </span>
      {waiting > 0 && <span class="signal-dot" role="img" aria-label={`${waiting} waiting`} />}
      {count > 0 && <span class="muted figures">{count}</span>}
    </button>
  );
}

function Group({
  title,
  add,
  children,
}: {
  title: string;
  add?: { label: string; run(): unknown };
  children: ComponentChildren;
}) {
  return (
    <>
      <div class="side-group">
        <h2 class="grow">{title}</h2>
        {add && <IconButton icon={Plus} label={add.label} onClick={add.run} />}
      </div>
      {children}
    </>
  );
}

/** On a narrow screen the sidebar lies over what was chosen in it. */
function closeIfOverlaid({ currentTarget }: MouseEvent): void {
  if (getComputedStyle(currentTarget as Element).position === "fixed") changeView({ sidebar: false });
}

export function Sidebar() {
  const { project, machine } = view.value;
  const show = (change: Partial<View>) => {
    run("view.wall");
    changeView(change);
  };
  const behind = agents.value.filter((agent) => agent.background);
  return (
    <nav class="sidebar" aria-label="Sidebar" onMouseDown={keepFocus} onKeyDown={moveFocus} onClick={closeIfOverlaid}>
      <Item
        icon={LayoutGrid}
        title="All agents"
        count={agents.value.length}
        current={!page.value && !isFiltered.value}
        onClick={() => {
          show({});
          clearFilter();
        }}
      />
      {listedSurfaces().map(
        ({ id, nav }) =>
          nav && (
            <Item
              key={id}
              icon={nav.icon}
              title={nav.title}
              count={nav.count?.()}
              current={page.value?.surface === id}
              onClick={() => run(`open.${id}`)}
            />
          ),
      )}
      <Group title="Projects" add={{ label: "Add a project", run: addProject }}>
        {projectNames.value.map((name) => (
          <Item
            key={name}
            icon={Folder}
            title={name}
            members={agents.value.filter((agent) => agent.project === name)}
            current={!page.value && project === name}
            onClick={() => show({ project: project === name && !page.value ? "" : name })}
            onContextMenu={(event) => openMenu(event, name, projectItems(name))}
          />
        ))}
      </Group>
      <Group title="Machines" add={{ label: "Pair a machine", run: () => run("open.pair") }}>
        {machines.value.map((member) => (
          <Item
            key={member.id}
            icon={member.online ? Server : WifiOff}
            title={member.name}
            members={agents.value.filter((agent) => agent.machineId === member.id)}
            current={!page.value && machine === member.name}
            onClick={() => show({ machine: machine === member.name && !page.value ? "" : member.name })}
            onContextMenu={(event) => openMenu(event, member.name, machineItems(member))}
          />
        ))}
      </Group>
      {behind.length > 0 && (
        <Group title="Background">
          {behind.map((agent) => (
            <button
              key={agent.id}
              type="button"
              class="side-item"
              onClick={() => showAgent(agent.id)}
              onContextMenu={(event) => openMenu(event, agent.name, agentItems(agent))}
            >
              <StateIcon agent={agent} />
              <span class="clip">{agent.name}</span>
            </button>
          ))}
        </Group>
      )}
    </nav>
  );
}
