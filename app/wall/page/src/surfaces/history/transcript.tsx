import { ChevronRight, CircleAlert, type LucideIcon, Pencil, Plug, SquareTerminal } from "icons";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Conversation, TranscriptEntry } from "../../api";
import { Button } from "../../ui/controls";
import { Failed, useQuery } from "../../ui/query";
import { Marked, Prose } from "../../ui/text";

const icons: Record<string, LucideIcon> = { command: SquareTerminal, edit: Pencil, tool: Plug, note: CircleAlert };
const leadIn = 4;

function Entry({
  entry: { type, text = "", failed, exit },
  matches,
  isHit,
}: {
  entry: TranscriptEntry;
  matches?: string[];
  isHit: boolean;
}) {
  const marked = <Marked text={text} matches={matches} />;
  if (type === "prompt" || type === "answer") {
    return (
      <div class={`said prose ${type}`} data-hit={isHit}>
        <span class="unseen">{type === "prompt" ? "You: " : "Agent: "}</span>
        {type === "prompt" ? <p>{marked}</p> : <Prose text={text} matches={matches} />}
      </div>
    );
  }
  const Icon = icons[type] ?? ChevronRight;
  return (
    <p class="did muted" data-hit={isHit}>
      <Icon size={13} aria-label={type} role="img" />
      <span class={type === "note" ? "grow" : "grow mono"}>{marked}</span>
      {failed && <span class="danger-text">{exit ? `exit ${exit}` : "failed"}</span>}
    </p>
  );
}

/** Entries from `from` on, a stretch at a time. */
function Stretch({ conversation, from }: { conversation: Conversation; from: number }) {
  const { id, matches, entry: hit, updated } = conversation;
  const { data, error } = useQuery("history.show", { id, from }, updated);
  const [more, setMore] = useState(false);
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(
    () => element.current?.querySelector('[data-hit="true"]')?.scrollIntoView({ block: "center" }),
    [!data],
  );
  if (error) return <Failed error={error} />;
  return (
    <>
      <div ref={element} class="stretch">
        {data?.entries?.map((entry, i) => (
          <Entry key={i} entry={entry} matches={matches} isHit={!!matches && from + i === hit} />
        ))}
      </div>
      {!!data?.next &&
        (more ? (
          <Stretch conversation={conversation} from={data.next} />
        ) : (
          <Button onClick={() => setMore(true)}>Read on</Button>
        ))}
    </>
  );
}

export function Transcript({ conversation }: { conversation: Conversation }) {
  const [from, setFrom] = useState(Math.max(0, (conversation.entry ?? 0) - leadIn));
  return (
    <article class="page-body transcript" aria-label="Transcript" tabIndex={0}>
      {from > 0 && <Button onClick={() => setFrom(0)}>Read from the start</Button>}
      <Stretch
        key={from}
        conversation={from > 0 || (conversation.entry ?? 0) <= leadIn ? conversation : { ...conversation, entry: -1 }}
        from={from}
      />
    </article>
  );
}
