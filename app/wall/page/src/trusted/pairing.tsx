// Pairing is open for exactly as long as this dialog is.
import { Copy } from "icons";
import { useEffect, useState } from "preact/hooks";
import type { Pair, PairStep } from "../api";
import { copy } from "../terminal/clipboard";
import { Button, IconButton } from "../ui/controls";
import { closeDialog, Dialog } from "../ui/dialog";
import { attempt, sentence, toast } from "../ui/toasts";
import { useSettled } from "./answer";
import { call, type Failure, stream } from "./rpc";

const limits = [
  ["noControl", "Let each control the other"],
  ["noHistory", "Copy history between them"],
] as const;

interface Progress {
  invite?: string;
  nearby: string[];
  question?: PairStep;
  problem?: string;
  ended?: boolean;
}

/** A run that was just cancelled may still hold the daemon’s one pairing window. */
async function pairWhenFree(how: Pair, onItem: (step: PairStep) => void, signal: AbortSignal): Promise<void> {
  for (let tries = 0; !signal.aborted; tries++) {
    try {
      return await stream("pair.run", how, { onItem, signal });
    } catch (error) {
      if ((error as Failure).code !== "busy" || tries === 5) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

function usePairing(how: Pair): Progress {
  const [progress, setProgress] = useState<Progress>({ nearby: [] });
  useEffect(() => {
    const running = new AbortController();
    const update = (change: Partial<Progress>) => setProgress((now) => ({ ...now, ...change }));
    const onStep = (step: PairStep) => {
      if (step.invite) update({ invite: step.invite });
      if (step.nearby) setProgress((now) => ({ ...now, nearby: [...new Set([...now.nearby, step.nearby ?? ""])] }));
      if (step.code) update({ question: step, problem: undefined });
      if (step.failed) update({ question: undefined, problem: step.failed });
      if (step.note) toast({ text: sentence(step.note), lasting: true });
      if (step.paired) toast({ text: `Paired with ${step.paired}` });
    };
    setProgress({ nearby: [] });
    pairWhenFree(how, onStep, running.signal).then(
      () => running.signal.aborted || closeDialog(),
      (error: Failure) =>
        running.signal.aborted || update({ question: undefined, problem: error.message, ended: true }),
    );
    return () => running.abort();
  }, [how]);
  return progress;
}

export function PairDialog() {
  const [how, setHow] = useState<Pair>({});
  const { invite, nearby, question, problem, ended } = usePairing(how);
  return (
    <Dialog label="Pair a machine" class="prompt">
      {question ? (
        <Comparison key={question.attempt} {...question} />
      ) : (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            setHow({ ...how, with: String(new FormData(event.currentTarget).get("with")).trim() });
          }}
        >
          <h2>Pair a machine</h2>
          <p class="muted">
            On the other machine, open this dialog or run <code>hesperctl pair</code>. Then choose it here, or pass an
            invite from one to the other.
          </p>
          <div class="pair-row">
            <input
              class="field"
              name="with"
              aria-label="The other machine’s invite or name"
              placeholder="The other machine’s invite or name"
              autocomplete="off"
              required
            />
            <Button type="submit" kind="primary">
              Pair
            </Button>
          </div>
          {nearby.map((name) => (
            <div key={name} class="pair-row">
              <b class="clip grow">{name}</b>
              <Button onClick={() => setHow({ ...how, with: name })}>Pair with {name}</Button>
            </div>
          ))}
          {invite && !ended && (
            <div class="pair-row">
              <span class="muted">Your invite</span>
              <input
                class="field mono"
                aria-label="This machine’s invite"
                value={invite}
                readOnly
                onFocus={(event) => event.currentTarget.select()}
              />
              <IconButton icon={Copy} label="Copy this machine’s invite" onClick={() => copy(invite)} />
            </div>
          )}
          {limits.map(([limit, text]) => (
            <label key={limit} class="check muted">
              <input
                type="checkbox"
                checked={!how[limit]}
                onChange={() => setHow({ ...how, with: undefined, [limit]: !how[limit] })}
              />
              {text}
            </label>
          ))}
          <p class={problem ? "danger-text" : "muted"} role="status">
            {problem ? sentence(problem) : how.with ? "Connecting…" : "Open for pairing, and looking nearby…"}
          </p>
          <div class="actions">
            {ended && <Button onClick={() => setHow({ ...how, with: undefined })}>Try again</Button>}
            <Button onClick={closeDialog}>Cancel</Button>
          </div>
        </form>
      )}
    </Dialog>
  );
}

function Comparison({ code = "", machine, attempt: id = "", ours, theirs, joining, joined, history }: PairStep) {
  const settled = useSettled(id);
  const [confirmed, setConfirmed] = useState(false);
  const say = (yes: boolean) => {
    setConfirmed(yes);
    void attempt(call("pair.confirm", { attempt: id, yes }));
  };
  return (
    <div>
      <h2>Does {machine} show this code?</h2>
      <output class="pair-code" aria-label="Pairing code">
        {code.replace(/^(\d{3})(\d{3})$/, "$1 $2")}
      </output>
      <ul class="pair-terms muted">
        <li>
          {ours?.length
            ? `${ours.join(", ")} and ${theirs?.join(", ")} will control each other: they can start agents and run code.`
            : "Neither side gets control."}
        </li>
        {!!joining?.length && <li>Joining this pool: {joining.join(", ")}.</li>}
        {!!joined?.length && <li>Joining theirs: {joined.join(", ")}.</li>}
        <li>{history ? "History will be copied between them." : "History will not be copied."}</li>
      </ul>
      <div class="actions">
        <Button onClick={() => say(false)}>No, stop</Button>
        <Button kind="primary" aria-disabled={!settled || confirmed} onClick={() => settled && !confirmed && say(true)}>
          {confirmed ? `Waiting for ${machine}…` : "The codes match"}
        </Button>
      </div>
    </div>
  );
}
