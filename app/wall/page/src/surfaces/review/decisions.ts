// What a reviewer can do. Each decision names the version of the diff that is on screen.
import type { Agent, Decided } from "../../api";
import { undoable } from "../../state/undo";
import { call, type Failure } from "../../trusted/rpc";
import { count } from "../../ui/agent";
import { ask, confirm } from "../../ui/prompts";
import { attempt, sentence, toast } from "../../ui/toasts";
import type { Diff } from "./lines";
import { changeNotes, notesFor, place } from "./notes";

export interface Subject {
  agent: Agent;
  diff: Diff;
  reload(): void;
}

/** Runs a decision, and shows the diff anew whether or not it was refused. */
async function decide<T>({ reload }: Subject, work: Promise<T>): Promise<T | undefined> {
  const withoutCommands = work.catch((error: Failure) => {
    throw error.hint?.includes("hesperctl review") ? Object.assign(error, { hint: undefined }) : error;
  });
  return attempt(withoutCommands).finally(reload);
}

const remarks = ({ notes }: Decided) => notes?.map(sentence).join("\n");

/** No hunks means all. */
export async function accept(subject: Subject, hunks: string[]): Promise<void> {
  const { agent, diff } = subject;
  const message = await ask({
    title: hunks.length
      ? `Accept ${count(hunks.length, "hunk")}`
      : `Accept all changes to ${count(diff.size.files, "file")}`,
    text: diff.branch && `They become a commit on ${diff.branch}. No file changes.`,
    label: "Commit message",
    value: agent.name,
    action: "Accept",
  });
  if (message === null) return;
  const params = { agent: agent.id, version: diff.version, hunks, message };
  const askAboutEarlier = async (error: Failure) => {
    if (error.code !== "exists") throw error;
    const question = { title: "Commit earlier work too?", text: `${sentence(error.message)}.`, danger: true };
    if (await confirm({ ...question, action: "Commit both" }))
      return call("review.accept", { ...params, earlier: true });
    return undefined;
  };
  const done = await decide(subject, call("review.accept", params).catch(askAboutEarlier));
  if (!done) return;
  toast({
    text: `Accepted ${count(done.hunks, "hunk")}${done.commit ? ` as ${done.commit.slice(0, 7)} on ${done.branch}` : ""}`,
    detail: remarks(done),
  });
}

export async function reject(subject: Subject, hunks: string[]): Promise<void> {
  const { agent, diff, reload } = subject;
  const done = await decide(subject, call("review.reject", { agent: agent.id, version: diff.version, hunks }));
  if (!done) return;
  undoable([`Rejected ${count(done.hunks, "hunk")}`, remarks(done)].filter(Boolean).join("\n"), () =>
    call("review.undoReject", { agent: agent.id }).finally(reload),
  );
}

export async function sendBack(subject: Subject): Promise<void> {
  const { agent, diff } = subject;
  const all = notesFor(agent.id).filter(({ text }) => text.trim());
  const { placed, loose } = place(all, diff.files);
  const remark = await ask({
    title: all.length ? `Send ${count(all.length, "note")} to ${agent.name}` : `Send the work back to ${agent.name}`,
    label: all.length ? "Anything else (optional)" : "What should change",
    action: "Send",
  });
  if (remark === null) return;
  const notes = [...placed.values()].map(({ path, line, old, text }) => ({ path, line, old, text }));
  const message = [remark, ...loose.map(({ path, quote, text }) => `${path}, earlier:\n> ${quote}\n${text}`)].join(
    "\n\n",
  );
  const send = await decide(
    subject,
    call("review.sendBack", { agent: agent.id, version: diff.version, notes, message }),
  );
  if (!send) return;
  changeNotes(
    agent.id,
    all.map(({ id }) => id),
  );
  toast(
    send.state === "queued"
      ? { text: `Queued for ${agent.name}`, detail: send.reason }
      : { text: `Sent to ${agent.name}` },
  );
}

export async function merge(subject: Subject): Promise<void> {
  const { agent, diff } = subject;
  const text = "Only what you accepted is merged. If anything conflicts, nothing changes.";
  if (!(await confirm({ title: `Merge ${diff.branch} into ${diff.mergeInto}?`, text, action: "Merge" }))) return;
  const done = await decide(subject, call("review.merge", { agent: agent.id, into: diff.mergeInto }));
  if (done) toast({ text: `Merged ${done.branch} into ${done.into}` });
}
