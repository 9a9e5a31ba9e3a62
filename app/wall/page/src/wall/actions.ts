// Commands that act on the selected agent.
import type { Agent } from "../api";
import { type Handler, handle } from "../commands/registry";
import { host } from "../state/host";
import { closedAgents, learn } from "../state/pool";
import { undoable, undoLast, undoStack } from "../state/undo";
import { page, select, selectedAgent, showAgent, view } from "../state/view";
import { call, Failure } from "../trusted/rpc";
import { count } from "../ui/agent";
import { ask, confirm } from "../ui/prompts";
import { attempt, sentence, toast } from "../ui/toasts";
import { newDraft } from "./drafts";
import { attachFiles } from "./exchange";

/** Acts only on an agent that the person can see is selected. */
function onSelected(
  act: (agent: Agent) => Promise<unknown>,
  when: (agent: Agent) => boolean = (agent) => agent.reachable,
): Handler {
  return {
    enabled: () => !page.value && !!selectedAgent.value && when(selectedAgent.value),
    run: () => selectedAgent.value && attempt(act(selectedAgent.value)),
  };
}

const isRunning = (agent: Agent) => agent.reachable && agent.pid !== 0;
const plain =
  (op: "agents.kill" | "agents.stop" | "agents.sleep" | "agents.resume" | "agents.interrupt") => (agent: Agent) =>
    call(op, { agent: agent.id });

export async function reopen(agent: Agent): Promise<void> {
  learn(await call("agents.reopen", { agent: agent.id }));
  select(agent.id, false);
}

export async function closeAgent(agent: Agent): Promise<void> {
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

async function openShell(): Promise<void> {
  const beside = selectedAgent.value;
  const shell = await call("agents.new", { kind: "shell", project: beside?.dir ?? "~/", machine: beside?.machineId });
  learn(shell);
  showAgent(shell.id);
}

async function chooseFiles(agent: Agent): Promise<void> {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.onchange = () => attachFiles(agent, [...(input.files ?? [])]);
  input.click();
}

export function handleActions(): void {
  const close = onSelected(closeAgent);
  handle({
    "agent.new": () => newDraft(),
    "agent.shell": () => attempt(openShell()),
    "agent.close": {
      enabled: () => !!view.value.solo || !!page.value || !!close.enabled?.(),
      run() {
        if (page.value) page.value = null;
        else if (view.value.solo) host.closeWindow();
        else close.run();
      },
    },
    "agent.background": { ...onSelected(toggleBackground), checked: () => !!selectedAgent.value?.background },
    "agent.kill": onSelected(plain("agents.kill"), isRunning),
    "agent.stop": onSelected(plain("agents.stop"), isRunning),
    "agent.interrupt": onSelected(plain("agents.interrupt"), (agent) => isRunning(agent) && agent.state === "working"),
    "agent.sleep": onSelected(
      plain("agents.sleep"),
      (agent) => isRunning(agent) && agent.kind !== "shell" && ["idle", "done"].includes(agent.state),
    ),
    "agent.resume": onSelected(
      plain("agents.resume"),
      (agent) => agent.reachable && ["exited", "asleep"].includes(agent.state),
    ),
    "agent.rename": onSelected(rename, () => true),
    "agent.send": onSelected(sendMessage),
    "terminal.attach": onSelected(chooseFiles, isRunning),
    "agents.tidy": () => attempt(tidy()),
    "agents.reopen": {
      enabled: () => closedAgents.value.length > 0,
      run: () => attempt(reopen(closedAgents.value.at(-1) as Agent)),
    },
    "edit.undo": { enabled: () => undoStack.value.length > 0, run: undoLast },
  });
}
