import { CircleAlert, CircleCheck, CircleQuestionMark, CircleX } from "icons";
import type { CheckRun, Evidence } from "../../api";
import { sentence } from "../../ui/toasts";

const ages: Record<string, string> = {
  current: "after the last edit",
  stale: "before the last edit",
  unknown: "unknown if after the last edit",
};

function Run({ run }: { run: CheckRun }) {
  const { outcome, age, kind, command, why, turn } = run;
  const look = outcome === "failed" ? "failed" : outcome === "passed" && age === "current" ? "passed" : "doubtful";
  const Icon = {
    failed: CircleX,
    passed: CircleCheck,
    doubtful: outcome === "passed" ? CircleAlert : CircleQuestionMark,
  }[look];
  return (
    <li class={look}>
      <Icon size={14} />
      <b>{`${sentence(kind)} ${outcome === "unknown" ? "result unknown" : outcome}`}</b>
      <code class="clip" title={command}>
        {command}
      </code>
      <span class="muted">{[ages[age], `turn ${turn}`, why].filter(Boolean).join(" · ")}</span>
    </li>
  );
}

/** The checks that ran, and what the diff leaves out. It keeps a row while it loads, so that the diff does not jump. */
export function Checks({
  evidence,
  notes = [],
}: {
  evidence?: Pick<Evidence, "checks" | "unknown">;
  notes?: string[];
}) {
  const doubt = !evidence
    ? "Reading the transcript…"
    : evidence.unknown
      ? `Whether tests ran is unknown: ${evidence.unknown}.`
      : !evidence.checks?.length && "The transcript shows no test, build or lint command.";
  return (
    <ul class="checks" aria-label="Evidence">
      {doubt && (
        <li class="muted">
          <CircleQuestionMark size={14} />
          {doubt}
        </li>
      )}
      {evidence?.checks?.map((run) => (
        <Run key={run.command} run={run} />
      ))}
      {notes.map((note) => (
        <li key={note} class="muted">
          <CircleAlert size={14} />
          {sentence(note)}.
        </li>
      ))}
    </ul>
  );
}
