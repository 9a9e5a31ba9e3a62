import { Hash, SquareTerminal, X } from "icons";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Agent } from "../../api";
import { agentOf } from "../../state/pool";
import { showAgent } from "../../state/view";
import { MachineBadge, StateIcon } from "../../ui/agent";
import { Button, IconButton, Page } from "../../ui/controls";
import { moveFocus } from "../../ui/focus";
import { openMenu } from "../../ui/menu";
import { agentItems } from "../../wall/actions";
import type { Surface, SurfaceProps } from "../surface";
import { Posts } from "./posts";
import { allTickets, go, hasTeam, NoTeam, nameOf, TeamTools, teamOf } from "./teams";
import "./team.css";

const purposes: Record<string, string> = { general: "You and the manager", team: "Where the members work" };

function View({ params }: SurfaceProps) {
  const team = teamOf(params.team);
  const channel = params.channel ?? "general";
  const [thread, setThread] = useState(params.thread ? { id: params.thread, channel } : undefined);
  if (!team) return <NoTeam />;
  const member = team.members?.find(({ name }) => name === channel);
  const tickets = allTickets.value.filter((ticket) => ticket.team === team.id);
  const ticket = tickets.find(({ id }) => id === channel);
  const item = (name: string, children: ComponentChildren, agent?: Agent) => (
    <button
      key={name}
      type="button"
      aria-current={name === channel}
      onClick={() => go("channels", team, { channel: name })}
      onContextMenu={(event) => agent && openMenu(event, agent.name, agentItems(agent))}
    >
      {children}
    </button>
  );
  return (
    <Page title="Channels" tools={<TeamTools surface="channels" team={team} />}>
      <div class="team-page">
        <nav class="team-channels" aria-label="Channels" onKeyDown={moveFocus}>
          {Object.keys(purposes).map((name) =>
            item(
              name,
              <>
                <Hash size={14} /> {name}
              </>,
            ),
          )}
          <h3 class="muted">Members</h3>
          {team.members?.map(({ name, agent: id, machine }) => {
            const agent = agentOf(id);
            return item(
              name,
              <>
                {agent ? <StateIcon agent={agent} /> : <X size={14} />}
                <span class="clip grow">{nameOf(name)}</span>
                {machine && machine !== team.machine && <MachineBadge name={machine} />}
              </>,
              agent,
            );
          })}
          {tickets.some((ticket) => ticket.with) && <h3 class="muted">Working logs</h3>}
          {tickets
            .filter((ticket) => ticket.with)
            .map(({ id, title }) =>
              item(
                id,
                <>
                  <span class="muted figures">{id}</span>
                  <span class="clip grow">{title}</span>
                </>,
              ),
            )}
        </nav>
        <section class="team-pane" aria-label={`#${channel}`}>
          <div class="detail-head">
            <h3>#{channel}</h3>
            <span class="muted clip grow">{member?.title ?? ticket?.title ?? purposes[channel]}</span>
            {member && (
              <Button kind="quiet" icon={SquareTerminal} onClick={() => showAgent(member.agent, true)}>
                Terminal
              </Button>
            )}
            {ticket && (
              <Button kind="quiet" onClick={() => go("tickets", team, { ticket: ticket.id })}>
                Show on the board
              </Button>
            )}
          </div>
          <Posts
            key={team.id}
            team={team}
            channel={channel}
            onThread={(post) => setThread({ id: post.thread ?? post.id, channel: post.channel })}
          />
        </section>
        {thread && (
          <section class="team-pane team-side" aria-label="Thread">
            <div class="detail-head">
              <h3 class="grow">Thread in #{thread.channel}</h3>
              <IconButton icon={X} label="Close the thread" onClick={() => setThread(undefined)} />
            </div>
            <Posts key={thread.id} team={team} channel={thread.channel} thread={thread.id} />
          </section>
        )}
      </div>
    </Page>
  );
}

export const channels: Surface = {
  id: "channels",
  kind: "page",
  View,
  nav: { title: "Channels", icon: Hash },
  enabled: () => hasTeam.value,
};
