import type { ContinueConversation, Conversation } from "../../api";
import { agentOf, learn, machines } from "../../state/pool";
import { undoable } from "../../state/undo";
import { showAgent, showWall } from "../../state/view";
import { clipboard } from "../../terminal/clipboard";
import { call } from "../../trusted/rpc";
import { count } from "../../ui/agent";
import type { MenuItem } from "../../ui/menu";
import { confirm } from "../../ui/prompts";
import { attempt, toast, withProgress } from "../../ui/toasts";
import { showNotes } from "../move";

export const cliNames: Record<string, string> = { claude: "Claude Code", codex: "Codex", opencode: "OpenCode" };

type Continuing = "history.resume" | "history.fork" | "history.continueAs";

async function carryOn(
  op: Continuing,
  { id, title }: Conversation,
  how: Partial<ContinueConversation> = {},
): Promise<void> {
  const agent = await attempt(withProgress(`Continuing ${title}`, (options) => call(op, { id, ...how }, options)));
  if (!agent) return;
  learn(agent);
  showAgent(agent.id);
  showNotes(agent.notes);
}

export const isRunning = ({ live, agent = "" }: Conversation): boolean => !!live && !!agentOf(agent)?.reachable;

export function resume(conversation: Conversation): void {
  if (isRunning(conversation)) showAgent(conversation.agent ?? "");
  else void carryOn("history.resume", conversation);
}

export const fork = (conversation: Conversation) => carryOn("history.fork", conversation);

async function revive({ id }: Conversation): Promise<void> {
  const nodes = (await withProgress("Reviving the tree", (options) => call("history.revive", { id }, options))) ?? [];
  const failed = nodes.filter((node) => node.error);
  showWall();
  toast({
    text: `Revived ${count(nodes.length - failed.length, "agent")}`,
    detail: failed.map((node) => `${node.name}: ${node.error}`).join("\n"),
  });
}

async function restore({ id }: Conversation): Promise<void> {
  const { dir, machine } = await withProgress("Restoring its files", (options) =>
    call("history.restore", { id }, options),
  );
  toast({ text: `Restored on ${machine}`, detail: dir, lasting: true });
}

async function copyBrief({ id }: Conversation): Promise<void> {
  await clipboard.write((await call("history.brief", { id })).brief);
  toast({ text: "Copied the brief" });
}

async function archive({ id, title, archived }: Conversation): Promise<void> {
  await call("history.archive", { id, undo: archived });
  if (!archived) undoable(`Archived ${title}`, () => call("history.archive", { id, undo: true }));
}

async function remove({ id, title }: Conversation): Promise<void> {
  const text = "It leaves History on every machine for good. The CLI’s own transcript stays.";
  if (await confirm({ title: `Delete ${title}?`, text, action: "Delete", danger: true }))
    await call("history.delete", { id });
}

export function actionsOf(conversation: Conversation): MenuItem[] {
  const { kind, machineId, agent, archived } = conversation;
  const elsewhere = machines.value.filter((m) => m.id !== machineId && m.online && (m.self || m.control));
  const [verb, op] = isRunning(conversation)
    ? (["Fork", "history.fork"] as const)
    : (["Resume", "history.resume"] as const);
  return [
    { title: isRunning(conversation) ? "Open" : "Resume", run: () => resume(conversation) },
    { title: "Fork", run: () => fork(conversation) },
    ...elsewhere.map((m) => ({
      title: `${verb} on ${m.name}`,
      group: "where",
      run: () => carryOn(op, conversation, { machine: m.id }),
    })),
    ...Object.keys(cliNames)
      .filter((other) => other !== kind)
      .map((other) => ({
        title: `Continue in ${cliNames[other]}`,
        group: "kind",
        run: () => carryOn("history.continueAs", conversation, { kind: other }),
      })),
    {
      title: "Copy a brief",
      group: "more",
      run: () => attempt(copyBrief(conversation)),
    },
    ...(agent
      ? [
          { title: "Restore its files", group: "more", run: () => attempt(restore(conversation)) },
          { title: "Revive its tree", group: "more", run: () => attempt(revive(conversation)) },
        ]
      : []),
    {
      title: archived ? "Take out of the archive" : "Archive",
      group: "end",
      run: () => attempt(archive(conversation)),
    },
    { title: "Delete…", group: "end", run: () => attempt(remove(conversation)) },
  ];
}
