// Everything that answers a request. An answer names the request that was on
// screen, and counts only once that has been there long enough to be read.
import { useLayoutEffect, useState } from "preact/hooks";
import type { Agent, AnswerAgent, Attention } from "../api";
import { Button } from "../ui/controls";
import type { MenuItem } from "../ui/menu";
import { ask } from "../ui/prompts";
import { attempt } from "../ui/toasts";
import { call } from "./rpc";

/** Longer than a finger that is already moving takes to land. */
const settleMs = 500;

export interface Choice {
  label: string;
  title?: string;
  answer: Pick<AnswerAgent, "decision" | "choice">;
}

/** The answers to a request; the first is the one that Enter gives. */
export function choicesOf({ kind, always, choices }: Attention): Choice[] {
  if (kind !== "approval")
    return (choices ?? []).map((label, i) => ({ label, answer: { decision: "choose", choice: i + 1 } }));
  return [
    { label: "Allow", answer: { decision: "allow" } },
    ...(always ? [{ label: "Always", title: `Always allow ${always}`, answer: { decision: "always" } }] : []),
    { label: "Deny", answer: { decision: "deny" } },
  ];
}

/** False for a moment after `shown` changes. */
export function useSettled(shown: string): boolean {
  const [settled, setSettled] = useState<string>();
  useLayoutEffect(() => {
    setSettled(undefined);
    if (!shown) return;
    const timer = setTimeout(() => setSettled(shown), settleMs);
    return () => clearTimeout(timer);
  }, [shown]);
  return settled === shown;
}

let [lastLetter, letterBefore] = [-settleMs, -settleMs];
addEventListener(
  "keydown",
  (event) => {
    const isLetter = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
    [letterBefore, lastLetter] = [lastLetter, isLetter ? event.timeStamp : lastLetter];
  },
  { capture: true },
);

/** A held key, or one in a run of typing that was meant for a terminal, is no answer. */
export const isDeliberate = (event: KeyboardEvent): boolean =>
  !event.repeat && event.timeStamp - letterBefore >= settleMs;

export function answer(agent: Agent, { answer }: Choice, message?: string): void {
  const request = agent.attention?.id;
  if (request) void attempt(call("agents.answer", { agent: agent.id, request, ...answer, message }));
}

export const answerItems = (agent: Agent, settled: boolean): MenuItem[] =>
  (agent.attention && settled && agent.reachable ? choicesOf(agent.attention) : []).map((choice) => ({
    title: choice.label,
    group: "answer",
    run: () => answer(agent, choice),
  }));

export async function denyWithMessage(agent: Agent): Promise<void> {
  const message = await ask({ title: `Deny ${agent.name}`, label: "What should it do instead?", action: "Deny" });
  if (message !== null) answer(agent, { label: "Deny", answer: { decision: "deny" } }, message);
}

interface Props {
  agent: Agent;
  settled: boolean;
  /** The key to show beside a choice. */
  keyOf?(choice: Choice, index: number): string | undefined;
}

export function AnswerButtons({ agent, settled, keyOf }: Props) {
  const ready = settled && agent.reachable;
  const [pressedEarly, setPressedEarly] = useState(false);
  if (!agent.attention) return null;
  return (
    <div class="answers">
      {choicesOf(agent.attention).map((choice, index) => (
        <Button
          key={index}
          kind={choice.answer.decision === "allow" || keyOf?.(choice, index) === "Enter" ? "signal" : "plain"}
          title={choice.title}
          chord={keyOf?.(choice, index)}
          aria-disabled={!ready}
          onPointerDown={() => setPressedEarly(!ready)}
          onKeyDown={(event) => setPressedEarly(event.repeat || !ready)}
          onClick={(event) => {
            event.stopPropagation();
            if (ready && !pressedEarly) answer(agent, choice);
          }}
        >
          {choice.label}
        </Button>
      ))}
    </div>
  );
}
