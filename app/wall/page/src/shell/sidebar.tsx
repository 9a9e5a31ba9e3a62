import { Folder, LayoutGrid, type LucideIcon, Plus, Server, WifiOff } from "icons";
import type { ComponentChildren } from "preact";
import type { Agent, Project } from "../api";
import { run } from "../commands/registry";
import { agents, machines, needsYou, projectNames, projects } from "../state/pool";
import { changeView, clearFilter, isFiltered, page, showAgent, type View, view } from "../state/view";
import { call } from "../trusted/rpc";
import { StateIcon } from "../ui/agent";
import { IconButton, keepFocus } from "../ui/controls";
import { openMenu } from "../ui/menu";
import { ask, confirm } from "../ui/prompts";
import { attempt } from "../ui/toasts";
import { newDraft } from "../wall/drafts";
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
      <span class="clip grow">{title}</span>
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

async function addProject(): Promise<void> {
  const dir = await ask({
    title: "Add a project",
    text: "A folder on this machine.",
    label: "~/projects/app",
    action: "Add",
  });
  if (dir) await attempt(call("projects.add", { dir }));
}

function projectMenu(event: MouseEvent, { id, name }: Project): void {
  const rename = async () => {
    const next = await ask({ title: "Rename the project", label: "Name", value: name, action: "Rename" });
    if (next && (await attempt(call("projects.update", { project: id, name: next }))) && view.value.project === name)
      changeView({ project: next });
  };
  const forget = async () => {
    if (
      await confirm({ title: `Forget ${name}?`, text: "Its folders and agents stay.", action: "Forget", danger: true })
    ) {
      await attempt(call("projects.remove", { project: id }));
    }
  };
  openMenu(event, name, [
    { title: "New agent here", run: () => newDraft({ project: name }) },
    { title: "Rename…", group: "edit", run: rename },
    { title: "Forget…", group: "edit", run: forget },
  ]);
}

export function Sidebar() {
  const { project, machine } = view.value;
  const show = (change: Partial<View>) => {
    run("view.wall");
    changeView(change);
  };
  const behind = agents.value.filter((agent) => agent.background);
  return (
    <nav class="sidebar" aria-label="Sidebar" onMouseDown={keepFocus}>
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
            onContextMenu={(event) => {
              const known = projects.value.find((other) => other.name === name);
              if (known) projectMenu(event, known);
            }}
          />
        ))}
      </Group>
      <Group title="Machines" add={{ label: "Pair a machine", run: () => run("open.pair") }}>
        {machines.value.map(({ id, name, online }) => (
          <Item
            key={id}
            icon={online ? Server : WifiOff}
            title={name}
            members={agents.value.filter((agent) => agent.machineId === id)}
            current={!page.value && machine === name}
            onClick={() => show({ machine: machine === name && !page.value ? "" : name })}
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
              onContextMenu={(event) =>
                openMenu(event, agent.name, [
                  {
                    title: "Put back on the wall",
                    run: () => attempt(call("agents.background", { agent: agent.id, off: true })),
                  },
                ])
              }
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
