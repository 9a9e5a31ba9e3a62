import { Funnel, Sparkle } from "icons";
import { useLayoutEffect, useRef } from "preact/hooks";
import { chordFor, run } from "../commands/registry";
import { projectItems } from "../shell/projects";
import { agents, machines, needsYou } from "../state/pool";
import { changeView, clearFilter, isFiltered, isUnwoken, selected, shown, typing, view } from "../state/view";
import { count } from "../ui/agent";
import { Button, Empty } from "../ui/controls";
import { isOnText, itemsMatching, openMenu } from "../ui/menu";
import { DraftTile } from "./draft-tile";
import { area, isSingle, order, places, shownDrafts } from "./places";
import { Tile } from "./tile";
import "./wall.css";

const wallItems = () =>
  itemsMatching(/^(agent\.new|window\.new|agents\.|edit\.undo|open\.(scope|desks)|layout\.(?!next))/);

export function Wall({ hidden }: { hidden: boolean }) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const wall = element.current as HTMLElement;
    // One more pixel each way puts the last tiles' dividing lines out of sight.
    const measure = () => {
      if (wall.clientWidth) area.value = { width: wall.clientWidth + 1, height: wall.clientHeight + 1 };
    };
    const sizes = new ResizeObserver(measure);
    sizes.observe(wall);
    measure();
    return () => sizes.disconnect();
  }, []);

  const { tiles, labels, width, height } = places.value;
  const ids = area.value.width ? order.value : []; // tiles wait for the wall's size
  const byId = new Map(shown.value.map((agent) => [agent.id, agent]));
  const mainId = view.value.layout === "main" && !isSingle.value && tiles.size > 1 ? tiles.keys().next().value : "";
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the header has the same commands
    <div
      class="wall"
      ref={element}
      hidden={hidden}
      tabIndex={-1}
      onContextMenu={(event) => isOnText(event) || openMenu(event, "Wall", wallItems())}
    >
      {order.value.length === 0 && <NoTiles />}
      <div class="tiles" hidden={tiles.size === 0} style={{ width: `${width - 1}px`, height: `${height - 1}px` }}>
        {labels.map(({ name, ids: members, x, y, width, reach }) => {
          const own = members.flatMap((id) => byId.get(id) ?? []);
          const waiting = own.filter(needsYou).length;
          return (
            <div
              key={name}
              class="band-area"
              style={{ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${reach}px` }}
            >
              <h2
                class="band"
                onContextMenu={(event) =>
                  openMenu(event, name || "Wall", [...projectItems(name), ...itemsMatching(/^layout\.(?!next)/)])
                }
              >
                <button
                  type="button"
                  class="clip"
                  title="Show only this project"
                  onClick={() => changeView({ project: name })}
                >
                  {name || "No project"}
                </button>
                <span class="muted">{count(own.length, "agent")}</span>
                {waiting > 0 && <span class="signal-text">{waiting} waiting</span>}
              </h2>
            </div>
          );
        })}
        {ids.map((id) => {
          const isSelected = selected.value === id;
          const common = { ...tiles.get(id), isSelected, isPinned: id === mainId };
          const agent = byId.get(id);
          const draft = agent ? undefined : shownDrafts.value.find((draft) => draft.id === id);
          if (draft) return <DraftTile key={id} draft={draft} {...common} />;
          return (
            agent && (
              <Tile
                key={id}
                agent={agent}
                active={isSelected && typing.value && !hidden}
                fullSize={isSingle.value && isSelected}
                {...common}
              />
            )
          );
        })}
      </div>
    </div>
  );
}

function NoTiles() {
  if (view.value.solo) {
    return (
      <Empty icon={Sparkle} title="This agent is closed">
        <Button onClick={() => changeView({ solo: "" })}>Show the wall</Button>
      </Empty>
    );
  }
  if (isFiltered.value) {
    return (
      <Empty icon={Funnel} title="No agent matches the filter">
        <Button onClick={clearFilter}>Show all agents</Button>
      </Empty>
    );
  }
  const hidden = agents.value.length;
  if (hidden && agents.value.every(isUnwoken)) {
    return (
      <Empty icon={Sparkle} title="The team is asleep">
        <p>A message wakes a member, and it gets its tile then.</p>
        <Button kind="primary" onClick={() => run("open.channels")}>
          Write to the team
        </Button>
      </Empty>
    );
  }
  return (
    <Empty icon={Sparkle} title={hidden ? `${count(hidden, "agent")} in the background` : "No agents yet"}>
      <p>Give one a task. It runs here or on any machine you pair, and keeps running when this window closes.</p>
      <div class="actions">
        <Button kind="primary" chord={chordFor("agent.new")} onClick={() => run("agent.new")}>
          Start an agent
        </Button>
        {machines.value.length < 2 && <Button onClick={() => run("open.pair")}>Pair a machine</Button>}
      </div>
      <p>
        Or, in a project’s folder: <code>hesperctl new "fix the failing test"</code>
      </p>
    </Empty>
  );
}
