import { ArrowRightLeft, GitFork, Server, Sparkle, Undo2, X } from "icons";
import { useState } from "preact/hooks";
import type { Agent, MoveAgent } from "../../api";
import { agentOf, learn, machines } from "../../state/pool";
import { undoable } from "../../state/undo";
import { selectedAgent, showAgent } from "../../state/view";
import { call } from "../../trusted/rpc";
import { type Pick, Picker } from "../../ui/list";
import { confirm } from "../../ui/prompts";
import { useQuery } from "../../ui/query";
import { attempt, sentence, toast, withProgress } from "../../ui/toasts";
import { vitals } from "../machines/vitals";
import type { Surface, SurfaceProps } from "../surface";

export function showNotes(notes: string[] = []): void {
  for (const note of notes) toast({ text: sentence(note), lasting: true });
}

async function run(agent: Agent, how: Omit<MoveAgent, "agent">): Promise<void> {
  const doing = `${how.fork ? "Forking" : "Moving"} ${agent.name}`;
  const moved = await withProgress(doing, (options) => call("agents.move", { agent: agent.id, ...how }, options));
  if (how.fork) {
    learn(moved);
    showAgent(moved.id);
  } else if (how.undo) toast({ text: `${agent.name} is back on ${moved.machine}` });
  else undoable(`Moved ${agent.name} to ${moved.machine}`, () => run(agent, { undo: true }));
  showNotes(moved.notes);
}

export async function takeOver(agent: Agent): Promise<void> {
  const text = `It continues on its standby from its last finished turn. If ${agent.machine} was only cut off, what the agent did there since is kept in History.`;
  if (!(await confirm({ title: `Take over ${agent.name}?`, text, action: "Take over", danger: true }))) return;
  showNotes(
    (
      await withProgress(`Taking over ${agent.name}`, (options) =>
        call("agents.takeOver", { agent: agent.id }, options),
      )
    ).notes,
  );
}

function View({ params }: SurfaceProps) {
  const [id] = useState(params.agent ?? selectedAgent.peek()?.id ?? "");
  const [interrupt, setInterrupt] = useState(false);
  const pool = useQuery("machines.list", {}).data ?? machines.value;
  const agent = agentOf(id);
  if (!agent) return <Picker label="Move or fork" items={[]} empty="Select an agent first." />;

  const usable = pool.filter((machine) => machine.online && (machine.self || machine.control));
  const others = usable.filter((machine) => machine.id !== agent.machineId);
  const { move: underWay, movedFrom, standby } = agent.labels ?? {};
  const item = (group: string, title: string, Icon: typeof X, act: () => Promise<unknown>, detail?: string): Pick => ({
    key: title,
    group,
    title,
    detail,
    icon: <Icon size={14} />,
    run: () => attempt(act()),
  });
  const setStandby = (name?: string) => () => call("agents.standby", { agent: id, standby: name });
  const items = agent.reachable
    ? [
        underWay && item("Move", "Call off the move", X, () => call("agents.cancelMove", { agent: id }), underWay),
        ...others.map((m) =>
          item("Move", `Move to ${m.name}`, ArrowRightLeft, () => run(agent, { to: m.id, interrupt }), vitals(m)),
        ),
        others.length > 1 &&
          item("Move", "Move to the best machine", Sparkle, () => run(agent, { to: "auto", interrupt })),
        movedFrom && item("Move", "Move back", Undo2, () => run(agent, { undo: true, interrupt })),
        ...usable.map((m) =>
          item("Fork", `Fork on ${m.name}`, GitFork, () => run(agent, { to: m.id, fork: true, interrupt }), vitals(m)),
        ),
        ...others.map((m) =>
          m.id === standby
            ? item("Standby", `Stop the standby on ${m.name}`, X, setStandby(), agent.labels?.standbyProblem)
            : item("Standby", `Keep a standby on ${m.name}`, Server, setStandby(m.id), "A copy of each finished turn"),
        ),
      ]
    : [standby && item("Standby", "Take over on its standby", Server, () => takeOver(agent))];
  const footer = (
    <label class="check">
      <input type="checkbox" checked={interrupt} onChange={(event) => setInterrupt(event.currentTarget.checked)} />
      Interrupt its turn instead of waiting for it
    </label>
  );
  const empty = agent.reachable
    ? "Nothing matches."
    : `${agent.machine} is offline, and this agent has no standby. History can continue a copy of it.`;
  return (
    <Picker
      label={`Move or fork ${agent.name}`}
      items={items.filter((entry): entry is Pick => !!entry)}
      query={params.query}
      empty={empty}
      footer={agent.reachable && footer}
    />
  );
}

export const move: Surface = { id: "move", kind: "dialog", View, enabled: () => !!selectedAgent.value };
