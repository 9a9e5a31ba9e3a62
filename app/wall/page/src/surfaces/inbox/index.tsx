import { CircleCheck, Inbox } from "icons";
import { useState } from "preact/hooks";
import type { Agent } from "../../api";
import { open } from "../../shell/routes";
import { isMac } from "../../state/host";
import { isNotice, queue } from "../../state/pool";
import { showAgent } from "../../state/view";
import { AnswerButtons, answer, answerItems, choicesOf, denyWithMessage, useSettled } from "../../trusted/answer";
import { ago, MachineBadge, requestLine, StateIcon } from "../../ui/agent";
import { Button, Empty } from "../../ui/controls";
import { Dialog } from "../../ui/dialog";
import { List, SearchField, useCursor } from "../../ui/list";
import { matching } from "../../ui/match";
import { openMenu } from "../../ui/menu";
import { useQuery } from "../../ui/query";
import type { Surface, SurfaceProps } from "../surface";
import "./inbox.css";

const goTo = (agent: Agent) => (isNotice(agent) ? open(agent.labels?.link ?? "machines") : showAgent(agent.id, true));

const takesReason = (agent: Agent) => agent.state === "approval" && agent.reachable && !isNotice(agent);

function View({ params }: SurfaceProps) {
  const [query, setQuery] = useState(params.query ?? "");
  const entries = matching(
    queue.value,
    query,
    (a) => `${a.name} ${a.project} ${a.machine} ${a.attention?.title} ${a.attention?.detail}`,
  );
  const cursor = useCursor(entries, (agent) => agent.id, params.agent);
  const { current } = cursor;
  // Whenever the queue changes, another request may have slid under the finger.
  const settled = useSettled(queue.value.map((agent) => agent.attention?.id).join());
  const whole = useQuery(
    "agents.request",
    current?.attention?.clipped ? { agent: current.id } : null,
    current?.attention?.id,
  ).data;
  const request = whole && whole.id === current?.attention?.id ? whole : current?.attention;

  const onEnter = (agent: Agent, event: KeyboardEvent) => {
    const first = agent.attention && choicesOf(agent.attention)[0];
    if (event.metaKey || event.ctrlKey) goTo(agent);
    else if (!settled || event.repeat) return;
    else if (first) answer(agent, first);
    else goTo(agent);
  };
  const onMenu = (agent: Agent, event: MouseEvent) =>
    openMenu(event, agent.name, [
      { title: "Open", run: () => goTo(agent) },
      ...answerItems(agent, settled),
      ...(takesReason(agent)
        ? [{ title: "Deny and say why…", group: "answer", run: () => denyWithMessage(agent) }]
        : []),
    ]);

  return (
    <Dialog label="Inbox" class="picker inbox">
      <SearchField label="Filter the inbox" value={query} cursor={cursor} onInput={setQuery} onEnter={onEnter} />
      <List
        label="Waiting for you"
        cursor={cursor}
        onOpen={goTo}
        onMenu={onMenu}
        empty={query ? "Nothing matches." : <Empty icon={CircleCheck} title="Nobody needs you" />}
      >
        {(agent) => (
          <>
            <StateIcon agent={agent} />
            <b class="clip">{agent.name}</b>
            <span class="clip muted grow">{requestLine(agent)}</span>
            <MachineBadge name={agent.machine} />
            <span class="muted figures age">{ago(agent.since)}</span>
          </>
        )}
      </List>
      {current && (
        <section class="inbox-request" aria-label="Request">
          <h2 class="clip">{requestLine(current)}</h2>
          <p class="muted clip">{[current.project, current.branch, current.dir].filter(Boolean).join(" · ")}</p>
          {request?.detail && request.detail !== request.title && (
            <pre tabIndex={0}>
              {request.detail}
              {request.clipped && "\n… (cut; the rest is being fetched)"}
            </pre>
          )}
          {request?.always && <p class="muted">“Always” allows {request.always}</p>}
          {!current.reachable && <p class="muted">{current.machine} is offline, so this cannot be answered now.</p>}
          <div class="actions">
            <AnswerButtons
              agent={current}
              settled={settled}
              keyOf={(_, index) => (index === 0 ? "Enter" : undefined)}
            />
            {takesReason(current) && <Button onClick={() => denyWithMessage(current)}>Deny and say why…</Button>}
            <span class="grow" />
            <Button kind="quiet" chord={isMac ? "cmd+Enter" : "ctrl+Enter"} onClick={() => goTo(current)}>
              Open
            </Button>
          </div>
        </section>
      )}
    </Dialog>
  );
}

export const inbox: Surface = {
  id: "inbox",
  kind: "dialog",
  View,
  nav: { title: "Inbox", icon: Inbox, count: () => queue.value.length },
};
