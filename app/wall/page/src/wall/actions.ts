// What can be done to an agent: as commands to the selected one, and from a menu to any.
import type { Agent } from "../api";
import { chordFor, commands, type Handler, handle } from "../commands/registry";
import { open } from "../shell/routes";
import { host } from "../state/host";
import { closedAgents, learn } from "../state/pool";
import { undoable, undoLast, undoStack } from "../state/undo";
import { page, select, selectedAgent, showAgent, view } from "../state/view";
import { call, Failure } from "../trusted/rpc";
import { count } from "../ui/agent";
import { commandItems, type MenuItem } from "../ui/menu";
import { ask, confirm } from "../ui/prompts";
import { attempt, sentence, toast } from "../ui/toasts";
import { newDraft } from "./drafts";
import { attachFiles } from "./exchange";

const isRunning = (agent: Agent) => agent.reachable && agent.pid !== 0;
const plain =
  (op: "agents.kill" | "agents.stop" | "agents.sleep" | "agents.resume" | "agents.interrupt") => (agent: Agent) =>
    call(op, { agent: agent.id });

export async function reopen(agent: Agent): Promise<void> {
  learn(await call("agents.reopen", { agent: agent.id }));
  select(agent.id, false);
}

async function closeAgent(agent: Agent): Promise<void> {
  try {
    await call("agents.close", { agent: agent.id });
  } catch (error) {
    if (!(error instanceof Failure) || error.code !== "busy") throw error;
    if (
      !(await confirm({
        title: `Close ${agent.name}?`,
        text: `${sentence(error.message)}.`,
        action: "Close anyway",
        danger: true,
      }))
    )
      return;
    await call("agents.close", { agent: agent.id, force: true });
  }
  undoable(`Closed ${agent.name}`, () => reopen(agent));
}

async function toggleBackground({ id, name, background }: Agent): Promise<void> {
  await call("agents.background", { agent: id, off: background });
  if (!background)
    undoable(`${name} runs in the background`, () => call("agents.background", { agent: id, off: true }));
}

async function tidy(): Promise<void> {
  const tidied = await call("agents.tidy", {});
  const [closed, kept] = [tidied.closed ?? [], tidied.kept ?? []];
  if (kept.length)
    toast({
      text: `Kept ${count(kept.length, "agent")}`,
      detail: kept.map(({ agent, reason }) => `${agent.name}: ${reason}`).join("\n"),
    });
  if (closed.length)
    undoable(`Closed ${count(closed.length, "finished agent")}`, () => Promise.all(closed.map(reopen)));
  else if (!kept.length) toast({ text: "No agent has finished." });
}

async function rename({ id, name: value }: Agent): Promise<void> {
  const name = await ask({
    title: "Rename",
    text: "Leave it empty for a name made from its work.",
    label: "Name",
    value,
    action: "Rename",
  });
  if (name !== null) await call("agents.rename", { agent: id, name: name.trim(), auto: !name.trim() });
}

async function sendMessage({ id, name }: Agent): Promise<void> {
  const text = await ask({
    title: `Message to ${name}`,
    text: "It waits until the agent can take it.",
    label: "Message",
    action: "Send",
  });
  if (!text) return;
  const { state, reason = "" } = await call("agents.send", { agent: id, text });
  if (state !== "delivered")
    toast({ text: `The message to ${name} is ${state}`, detail: sentence(reason), failed: state === "failed" });
}

async function openShell(beside?: Agent): Promise<void> {
  const shell = await call("agents.new", { kind: "shell", project: beside?.dir ?? "~/", machine: beside?.machineId });
  learn(shell);
  showAgent(shell.id);
}

async function chooseFiles(agent: Agent): Promise<void> {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.onchange = () => attachFiles(agent, [...(input.files ?? [])]);
  input.click();
}

interface Action {
  run(agent: Agent): Promise<unknown>;
  when(agent: Agent): boolean;
}

const isReachable = (agent: Agent) => agent.reachable;
const always = () => true;
const opens = (surface: string) => async (agent: Agent) => open(`${surface}?agent=${agent.id}`);

/** By the id of their command. */
const actions: Record<string, Action> = {
  "agent.shell": { run: openShell, when: isReachable },
  "agent.close": { run: closeAgent, when: isReachable },
  "agent.background": { run: toggleBackground, when: isReachable },
  "agent.kill": { run: plain("agents.kill"), when: isRunning },
  "agent.stop": { run: plain("agents.stop"), when: isRunning },
  "agent.interrupt": { run: plain("agents.interrupt"), when: (agent) => isRunning(agent) && agent.state === "working" },
  "agent.sleep": {
    run: plain("agents.sleep"),
    when: (agent) => isRunning(agent) && agent.kind !== "shell" && ["idle", "done"].includes(agent.state),
  },
  "agent.resume": {
    run: plain("agents.resume"),
    when: (agent) => agent.reachable && ["exited", "asleep"].includes(agent.state),
  },
  "agent.rename": { run: rename, when: always },
  "agent.send": { run: sendMessage, when: isReachable },
  "terminal.attach": { run: chooseFiles, when: isRunning },
  "open.move": { run: opens("move"), when: always },
  "open.sends": { run: opens("sends"), when: (agent) => !!agent.sends },
  "open.review": { run: opens("review"), when: (agent) => agent.reachable && !!agent.branch },
};

/** The sections of an agent's menu. What ends it comes last. */
const sections = ["view", "terminal", "act", "surface", "new", "run", "end"];
const inMenu = sections.flatMap((section) => commands.filter(({ context, group }) => context && group === section));

/** An agent's menu. On its tile, where it is selected, that also has the tile's commands and shows keys. */
export function agentItems(agent: Agent, onTile = false): MenuItem[] {
  const items = inMenu.flatMap((command): MenuItem[] => {
    const { id } = command;
    const title = id === "agent.background" && agent.background ? "Put back on the wall" : command.title;
    const action = actions[id];
    const group = ["surface", "new"].includes(command.group) ? "act" : command.group;
    // In an agent's own window, Close closes only the window.
    if (!action || (onTile && id === "agent.close"))
      return onTile ? commandItems([command]).map((item) => ({ ...item, group })) : [];
    const run = () => attempt(action.run(agent));
    const chord = onTile ? chordFor(id) : undefined;
    return action.when(agent) ? [{ title, group, chord, run }] : [];
  });
  return onTile ? items : [{ title: "Open", run: () => showAgent(agent.id, true) }, ...items];
}

/** Acts only on an agent that the person can see is selected. */
function onSelected({ run, when }: Action): Handler {
  return {
    enabled: () => !page.value && !!selectedAgent.value && when(selectedAgent.value),
    run: () => selectedAgent.value && attempt(run(selectedAgent.value)),
  };
}

export function handleActions(): void {
  const own = Object.entries(actions).filter(([id]) => !id.startsWith("open."));
  const close = onSelected(actions["agent.close"]);
  handle({
    ...Object.fromEntries(own.map(([id, action]) => [id, onSelected(action)])),
    "agent.background": {
      ...onSelected(actions["agent.background"]),
      checked: () => !!selectedAgent.value?.background,
    },
    "agent.new": () => newDraft(),
    "agent.shell": () => attempt(openShell(selectedAgent.value)),
    "agent.close": {
      enabled: () => !!view.value.solo || !!page.value || !!close.enabled?.(),
      run() {
        if (page.value) page.value = null;
        else if (view.value.solo) host.closeWindow();
        else close.run();
      },
    },
    "agents.tidy": () => attempt(tidy()),
    "agents.reopen": {
      enabled: () => closedAgents.value.length > 0,
      run: () => attempt(reopen(closedAgents.value.at(-1) as Agent)),
    },
    "edit.undo": { enabled: () => undoStack.value.length > 0, run: undoLast },
  });
}
