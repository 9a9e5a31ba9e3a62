import { Ellipsis, ListTree } from "icons";
import { useState } from "preact/hooks";
import { agents } from "../../state/pool";
import { selected, showAgent } from "../../state/view";
import { Terminal } from "../../terminal/terminal";
import { MachineBadge, StateIcon, stateClass, stateLabel } from "../../ui/agent";
import { Button, Empty, IconButton, Page } from "../../ui/controls";
import { List, SearchField, useCursor } from "../../ui/list";
import { matching } from "../../ui/match";
import { openMenu } from "../../ui/menu";
import { agentItems } from "../../wall/actions";
import type { Surface, SurfaceProps } from "../surface";
import { flatten } from "./flatten";
import "./tree.css";

function View({ params }: SurfaceProps) {
  const [query, setQuery] = useState(params.query ?? "");
  const found = new Set(
    matching(agents.value, query, (a) => `${a.name} ${a.role ?? ""} ${a.project} ${a.machine} ${a.state}`),
  );
  const cursor = useCursor(
    flatten(agents.value, (agent) => found.has(agent)),
    (node) => node.agent.id,
    params.agent ?? selected.peek(),
  );
  const current = cursor.current?.agent;
  return (
    <Page title="Agent tree">
      <div class="split">
        <div class="split-list">
          <SearchField
            label="Filter agents"
            value={query}
            cursor={cursor}
            onInput={setQuery}
            onEnter={({ agent }) => showAgent(agent.id, true)}
          />
          <List
            label="Agents"
            cursor={cursor}
            empty={query ? "Nothing matches." : "No agents."}
            onOpen={({ agent }) => showAgent(agent.id, true)}
            onMenu={({ agent }, event) => openMenu(event, agent.name, agentItems(agent))}
          >
            {({ agent, guides, parent }) => (
              <>
                {guides.map((guide, i) => (
                  <span key={i} class={`guide ${guide}`} />
                ))}
                <StateIcon agent={agent} />
                <span class="clip">{agent.name}</span>
                {parent && <span class="unseen">started by {parent.name}</span>}
                <span class="clip muted grow">{agent.role || agent.kind}</span>
                <span class={`state ${stateClass(agent)}`}>{stateLabel(agent)}</span>
                <MachineBadge name={agent.machine} />
              </>
            )}
          </List>
        </div>
        {current ? (
          <section class="split-detail" aria-label={current.name}>
            <div class="detail-head">
              <div class="grow">
                <h3 class="clip">{current.name}</h3>
                <p class="clip muted">{current.summary || current.dir}</p>
              </div>
              <Button chord="Enter" onClick={() => showAgent(current.id, true)}>
                Open
              </Button>
              <IconButton
                icon={Ellipsis}
                label={`Actions for ${current.name}`}
                aria-haspopup="menu"
                onClick={(event) => openMenu(event, current.name, agentItems(current))}
              />
            </div>
            <Terminal key={current.id} agent={current} />
          </section>
        ) : (
          <Empty icon={ListTree} title="Who started whom">
            <p>When an agent starts others, on any machine, they show here beneath it.</p>
          </Empty>
        )}
      </div>
    </Page>
  );
}

export const tree: Surface = { id: "tree", kind: "page", View, nav: { title: "Agent tree", icon: ListTree } };
