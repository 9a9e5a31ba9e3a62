import { Ellipsis, Hash, Plus, SquareKanban, X } from "icons";
import { useState } from "preact/hooks";
import type { Team, Ticket } from "../../api";
import { useSettled } from "../../trusted/answer";
import { call } from "../../trusted/rpc";
import { ago } from "../../ui/agent";
import { Button, IconButton, Page } from "../../ui/controls";
import { type MenuItem, openMenu } from "../../ui/menu";
import { ask } from "../../ui/prompts";
import { Failed, useQuery } from "../../ui/query";
import { Prose } from "../../ui/text";
import { attempt, toast } from "../../ui/toasts";
import type { Surface, SurfaceProps } from "../surface";
import { allTickets, go, hasTeam, NoTeam, nameOf, TeamTools, teamOf } from "./teams";
import "./team.css";

const columns: Record<string, string[]> = {
  Open: ["open"],
  Spec: ["spec"],
  Build: ["build"],
  Review: ["review"],
  Sandbox: ["sandbox", "approved"],
  Done: ["done", "dropped"],
};
const endedShown = 30;

const isYours = (ticket: Ticket): boolean => ticket.with === "you";

function standing(ticket: Ticket): string {
  if (isYours(ticket)) return ticket.blocked ? "Waits for you" : "Needs your approval";
  return ticket.with ? `With ${nameOf(ticket.with)}` : nameOf(ticket.stage);
}

async function newTicket(team: Team): Promise<void> {
  const title = await ask({ title: "New ticket", label: "What is wanted", action: "Open" });
  const ticket = title && (await attempt(call("tickets.new", { project: team.id, title })));
  if (ticket && !ticket.id) toast({ text: `The ticket is stored, and has no number yet: ${ticket.blocked ?? ""}` });
}

async function drop(team: Team, { id }: Ticket): Promise<void> {
  const text = await ask({ title: `Drop ${id}?`, label: "Why (optional)", action: "Drop", danger: true });
  if (text !== null) await attempt(call("tickets.drop", { project: team.id, ticket: id, text }));
}

/** Approving is not here: it needs the spec or the commit on the screen. */
function ticketItems(team: Team, ticket: Ticket): MenuItem[] {
  const isOpen = !columns.Done.includes(ticket.stage);
  const engineers = (team.members ?? []).filter(
    ({ duty }) => duty === "engineer" && ["open", "spec", "build"].includes(ticket.stage),
  );
  return [
    { title: "Working log", run: () => go("channels", team, { channel: ticket.id }) },
    ...engineers.map(({ name }) => ({
      title: `Assign to ${nameOf(name)}`,
      group: "assign",
      checked: name === ticket.engineer,
      run: () => attempt(call("tickets.assign", { project: team.id, ticket: ticket.id, engineer: name })),
    })),
    ...(isOpen ? [{ title: "Drop…", group: "end", run: () => drop(team, ticket) }] : []),
  ];
}

function View({ params }: SurfaceProps) {
  const team = teamOf(params.team);
  const [chosen, choose] = useState(params.ticket);
  if (!team) return <NoTeam />;
  const tickets = allTickets.value.filter((ticket) => ticket.team === team.id);
  const current = tickets.find(({ id }) => id === chosen);
  const tools = (
    <>
      <TeamTools surface="tickets" team={team} />
      <Button icon={Plus} onClick={() => newTicket(team)}>
        New ticket
      </Button>
    </>
  );
  return (
    <Page title="Tickets" tools={tools}>
      <div class="team-page">
        <div class="team-board" tabIndex={0}>
          {Object.entries(columns).map(([title, stages]) => {
            const all = tickets.filter(({ stage }) => stages.includes(stage));
            return (
              <section key={title} aria-label={title}>
                <h3>
                  {title} <span class="muted figures">{all.length || ""}</span>
                </h3>
                {(title === "Done" ? all.slice(-endedShown).reverse() : all).map((ticket) => (
                  <button
                    key={ticket.id}
                    type="button"
                    class={isYours(ticket) ? "team-card is-yours" : "team-card"}
                    aria-pressed={ticket.id === chosen}
                    onClick={() => choose(ticket.id)}
                    onContextMenu={(event) => openMenu(event, ticket.id, ticketItems(team, ticket))}
                  >
                    <span class="muted figures">
                      {ticket.id} · {ago(ticket.updated)}
                    </span>
                    <b>{ticket.title}</b>
                    <span class="standing">{standing(ticket)}</span>
                  </button>
                ))}
              </section>
            );
          })}
        </div>
        {current && <Detail key={current.id} team={team} card={current} onClose={() => choose(undefined)} />}
      </div>
    </Page>
  );
}

function Detail({ team, card, onClose }: { team: Team; card: Ticket; onClose(): void }) {
  const ref = { project: team.id, ticket: card.id };
  const { data: ticket, error } = useQuery("tickets.show", ref, card.rev);
  // A decision names what is on the screen, and waits a moment after that changes.
  const of = ticket?.gate ?? "";
  const canDecide = useSettled(of) && ticket?.rev === card.rev && team.reachable;
  const reject = async () => {
    const text = await ask({ title: `Send ${card.id} back`, label: "What should change", action: "Send back" });
    if (text !== null) await attempt(call("tickets.reject", { ...ref, of, text }));
  };
  const parts = {
    "Why it waits": ticket?.blocked,
    Review: ticket?.changes && `Commit ${ticket.sandbox?.slice(0, 12)} on ${ticket.branch}\n\n${ticket.changes}`,
    Spec: ticket?.spec,
    Request: ticket?.text,
    "Latest in the log": ticket?.log?.at(-1)?.text,
  };
  return (
    <section class="team-pane team-side" aria-label={card.id}>
      <div class="detail-head">
        <h3 class="grow">
          {card.id} {card.title}
        </h3>
        <IconButton
          icon={Ellipsis}
          label={`Actions for ${card.id}`}
          aria-haspopup="menu"
          onClick={(event) => openMenu(event, card.id, ticketItems(team, card))}
        />
        <IconButton icon={X} label="Close the ticket" onClick={onClose} />
      </div>
      <div class="page-body team-ticket" tabIndex={0}>
        {error && <Failed error={error} />}
        <p class={isYours(card) ? "signal-text" : "muted"}>
          {[standing(card), card.engineer && `Engineer: ${nameOf(card.engineer)}`].filter(Boolean).join(" · ")}
        </p>
        {Object.entries(parts).map(
          ([title, text]) =>
            text && (
              <div key={title}>
                <h4>{title}</h4>
                <div class="team-text prose">
                  <Prose text={text} />
                </div>
              </div>
            ),
        )}
      </div>
      <div class="team-composer">
        {ticket && isYours(ticket) && (
          <>
            {ticket.blocked ? (
              <Button kind="signal" disabled={!canDecide} onClick={() => attempt(call("tickets.promote", ref))}>
                Try again
              </Button>
            ) : (
              <Button
                kind="signal"
                disabled={!canDecide}
                onClick={() => attempt(call("tickets.approve", { ...ref, of }))}
              >
                {ticket.stage === "spec" ? "Approve this spec" : `Approve for ${team.main}`}
              </Button>
            )}
            <Button disabled={!canDecide} onClick={reject}>
              Send back…
            </Button>
          </>
        )}
        <span class="grow" />
        <Button kind="quiet" icon={Hash} onClick={() => go("channels", team, { channel: card.id })}>
          Working log
        </Button>
      </div>
    </section>
  );
}

export const tickets: Surface = {
  id: "tickets",
  kind: "page",
  View,
  nav: { title: "Tickets", icon: SquareKanban, count: () => allTickets.value.filter(isYours).length },
  enabled: () => hasTeam.value,
};
