import {
  ChevronDown,
  ChevronLeft,
  ChevronRight,
  Columns3,
  Ellipsis,
  Inbox,
  LayoutGrid,
  LayoutPanelLeft,
  PanelLeft,
  Plus,
  Rows3,
  Search,
  Square,
  X,
} from "icons";
import { chordFor, commands, run } from "../commands/registry";
import { agents, queue } from "../state/pool";
import { clearFilter, isFiltered, isUnwoken, page, selected, shown, view, zoomed } from "../state/view";
import { count } from "../ui/agent";
import { Button, CommandButton, IconButton, Keys, keepFocus } from "../ui/controls";
import { commandItems, itemsMatching, openMenu } from "../ui/menu";
import { isSingle, order } from "../wall/places";
import { listedSurfaces } from "./routes";

const layoutIcons = { grid: LayoutGrid, columns: Columns3, rows: Rows3, main: LayoutPanelLeft, single: Square };

const general = commands.filter((c) => !c.context && !c.scope && !/^(layout|go|tile|menu)\./.test(c.id));

export function Header() {
  const { project, machine, state, layout, solo, sidebar } = view.value;
  const waiting = queue.value.length;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only declines the focus
    <header class="header" onMouseDown={keepFocus}>
      <h1 class="unseen">Hesper</h1>
      <div class="header-side">
        <CommandButton command="view.sidebar" icon={PanelLeft} aria-expanded={sidebar} />
        {page.value || zoomed.value || solo ? (
          <Button kind="quiet" icon={LayoutGrid} onClick={() => run("view.wall")}>
            Wall
          </Button>
        ) : (
          <>
            <button type="button" class="button quiet scope" title="Filter the wall" onClick={() => run("open.scope")}>
              <span class="label">{[project, machine, state].filter(Boolean).join(" · ") || "All agents"}</span>
              <ChevronDown size={13} />
            </button>
            {isFiltered.value && <IconButton icon={X} label="Clear the filter" onClick={clearFilter} />}
          </>
        )}
        {!page.value && !solo && (isSingle.value && order.value.length > 1 ? <Pager /> : <Summary />)}
      </div>
      <button type="button" class="button quiet omnibox" title="Command palette" onClick={() => run("open.palette")}>
        <Search size={13} />
        <span class="label grow wide-only">Go to or run…</span>
        <Keys chord={chordFor("open.palette")} />
      </button>
      <div class="header-side end">
        {waiting > 0 ? (
          <Button kind="signal" icon={Inbox} title="Inbox" onClick={() => run("open.inbox")}>
            {waiting} <span class="wide-only">{waiting === 1 ? "needs" : "need"} you</span>
          </Button>
        ) : (
          <CommandButton command="open.inbox" icon={Inbox} />
        )}
        <nav class="header-side wide-only" aria-label="Surfaces">
          {listedSurfaces().map(
            ({ id, kind, nav }) =>
              kind === "page" &&
              nav && (
                <CommandButton
                  key={id}
                  command={`open.${id}`}
                  icon={nav.icon}
                  aria-current={page.value?.surface === id}
                />
              ),
          )}
          <span class="divider" />
        </nav>
        <IconButton
          icon={layoutIcons[layout]}
          label="Layout"
          aria-haspopup="menu"
          onClick={(event) => openMenu(event, "Layout", itemsMatching(/^layout\./))}
        />
        <CommandButton command="agent.new" icon={Plus} />
        <IconButton
          icon={Ellipsis}
          label="More"
          aria-haspopup="menu"
          onClick={(event) => openMenu(event, "More", commandItems(general))}
        />
      </div>
    </header>
  );
}

function Summary() {
  const working = shown.value.filter((agent) => agent.state === "working" && agent.reachable).length;
  const behind = agents.value.filter((agent) => agent.background).length;
  const unwoken = agents.value.filter(isUnwoken).length;
  const parts = [
    shown.value.length && count(shown.value.length, "agent"),
    working && `${working} working`,
    behind && `${behind} in background`,
    unwoken && `${count(unwoken, "team member")} not woken yet`,
  ];
  return <span class="clip muted wide-only">{parts.filter(Boolean).join(" · ")}</span>;
}

function Pager() {
  return (
    <>
      <CommandButton command="go.previous" icon={ChevronLeft} />
      <span class="muted figures">
        {order.value.indexOf(selected.value) + 1}/{order.value.length}
      </span>
      <CommandButton command="go.next" icon={ChevronRight} />
    </>
  );
}
