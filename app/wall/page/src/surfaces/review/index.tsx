import { computed } from "@preact/signals";
import { FileDiff } from "icons";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Agent } from "../../api";
import { useCommands } from "../../commands/registry";
import { agents } from "../../state/pool";
import { selected } from "../../state/view";
import { ago, count, MachineBadge, stateLabel } from "../../ui/agent";
import { Empty, Page } from "../../ui/controls";
import { List, useCursor } from "../../ui/list";
import { openMenu } from "../../ui/menu";
import { useQuery } from "../../ui/query";
import { agentItems } from "../../wall/actions";
import type { Surface, SurfaceProps } from "../surface";
import { Counts } from "./changes";
import { Detail } from "./detail";
import "./review.css";

function sizeOf({ labels }: Agent) {
  const [files = 0, added = 0, removed = 0] = labels?.review?.match(/\d+/g)?.map(Number) ?? [];
  return { files, added, removed };
}

const isDue = (agent: Agent) => sizeOf(agent).files > 0 && !["starting", "working", "moving"].includes(agent.state);
const due = computed(() => agents.value.filter(isDue));

function View({ params }: SurfaceProps) {
  // The answer is not needed: asking has every machine correct its agents' labels.
  useQuery("review.list", {});
  // An agent that was opened stays listed, so that a decision does not pull it from under the reader.
  const [opened, setOpened] = useState(params.agent ? [params.agent] : []);
  const items = agents.value.filter((agent) => isDue(agent) || opened.includes(agent.id));
  const cursor = useCursor(items, ({ id }) => id, params.agent ?? selected.peek());
  const { current } = cursor;
  useLayoutEffect(() => {
    if (!current) return;
    cursor.moveTo(current);
    setOpened((ids) => [...new Set([...ids, current.id])]);
  }, [current?.id]);
  const step = (by: number) => () => current && cursor.moveTo(items.at((items.indexOf(current) + by) % items.length));
  useCommands({ "go.next": step(1), "go.previous": step(-1) });
  return (
    <Page title="Review">
      {current ? (
        <div class="split review">
          <div class="split-list">
            <List
              label="Agents with changes"
              cursor={cursor}
              empty=""
              onPick={() => document.querySelector<HTMLElement>(".changes")?.focus()}
              onMenu={(agent, event) => openMenu(event, agent.name, agentItems(agent))}
            >
              {(agent) => (
                <div class="grow">
                  <div class="line">
                    <b class="clip grow">{agent.name}</b>
                    <span class="muted figures">{agent.reachable ? ago(agent.since) : stateLabel(agent)}</span>
                  </div>
                  <div class="line muted">
                    <span>{sizeOf(agent).files ? count(sizeOf(agent).files, "file") : "Nothing left"}</span>
                    <Counts {...sizeOf(agent)} />
                    <span class="grow" />
                    <MachineBadge name={agent.machine} />
                  </div>
                </div>
              )}
            </List>
          </div>
          <Detail key={current.id} agent={current} />
        </div>
      ) : (
        <Empty icon={FileDiff} title="Nothing waits for review">
          <p>When an agent finishes with changes, on any machine, they show here with the tests that it ran.</p>
        </Empty>
      )}
    </Page>
  );
}

export const review: Surface = {
  id: "review",
  kind: "page",
  View,
  nav: { title: "Review", icon: FileDiff, count: () => due.value.length },
};
