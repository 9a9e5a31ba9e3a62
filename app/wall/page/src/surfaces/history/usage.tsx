import { ChartColumn } from "icons";
import type { HistoryFilter, TokenSum, Tokens } from "../../api";
import { count } from "../../ui/agent";
import { Empty } from "../../ui/controls";
import { Failed, useQuery } from "../../ui/query";

export const total = ({ input, output, cacheRead, cacheWrite }: Tokens): number =>
  input + output + cacheRead + cacheWrite;
export const compact = (n: number): string => n.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

const day = 864e5;
const dateLabel = (name: string) =>
  new Date(name).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });

/** Up to 90 days that end at the last one in use, the empty ones included. */
function Days({ days }: { days: TokenSum[] }) {
  const used = new Map(days.map(({ name, tokens }) => [name, total(tokens)]));
  const [first, last] = [days[0], days[days.length - 1]].map(({ name }) => Date.parse(name));
  const length = Math.max(30, Math.min(90, (last - first) / day + 1));
  const names = Array.from({ length }, (_, i) => new Date(last - (length - 1 - i) * day).toISOString().slice(0, 10));
  const most = Math.max(1, ...names.map((name) => used.get(name) ?? 0));
  return (
    <section class="card days">
      <h3>
        Tokens a day <span class="muted">up to {compact(most)}</span>
      </h3>
      <ol>
        {names.map((name) => {
          const text = `${dateLabel(name)}: ${compact(used.get(name) ?? 0)}`;
          return (
            <li key={name} title={text}>
              <span class="unseen">{text}</span>
              <div style={{ height: `${((used.get(name) ?? 0) / most) * 100}%` }} />
            </li>
          );
        })}
      </ol>
      <div class="line muted">
        <span class="grow">{dateLabel(names[0])}</span>
        {dateLabel(names[length - 1])}
      </div>
    </section>
  );
}

function Ranking({ title, sums }: { title: string; sums: TokenSum[] | null }) {
  const most = Math.max(1, ...(sums ?? []).map(({ tokens }) => total(tokens)));
  return (
    <section class="card ranking">
      <h3>{title}</h3>
      <ol>
        {sums?.slice(0, 10).map(({ name, tokens, conversations }) => (
          <li key={name} title={count(conversations, "conversation")}>
            <div class="line">
              <span class="clip grow">{name || "None"}</span>
              <span class="muted figures">{compact(total(tokens))}</span>
            </div>
            <div class="bar" style={{ width: `${(total(tokens) / most) * 100}%` }} />
          </li>
        ))}
      </ol>
    </section>
  );
}

export function Usage({ filter, revision }: { filter: HistoryFilter; revision: number }) {
  const { data, error } = useQuery("history.stats", filter, revision);
  if (error) return <Failed error={error} />;
  if (!data) return null;
  if (!data.conversations) return <Empty icon={ChartColumn} title="No usage to show" />;
  const { input, output, cacheRead, cacheWrite } = data.tokens;
  const figures = {
    Conversations: data.conversations,
    Input: input,
    Output: output,
    "Cache read": cacheRead,
    "Cache written": cacheWrite,
  };
  return (
    <article class="page-body usage" aria-label="Usage" tabIndex={0}>
      <dl>
        {Object.entries(figures).map(([term, value]) => (
          <div key={term}>
            <dt class="muted">{term}</dt>
            <dd class="figures">{compact(value)}</dd>
          </div>
        ))}
      </dl>
      {!!data.days?.length && <Days days={data.days} />}
      <Ranking title="By project" sums={data.projects} />
      <Ranking title="By machine" sums={data.machines} />
      <Ranking title="By CLI" sums={data.kinds} />
    </article>
  );
}
