import { History } from "icons";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Conversation, HistoryFilter } from "../../api";
import { machines, projectNames } from "../../state/pool";
import { follow } from "../../trusted/rpc";
import { ago, count, MachineBadge } from "../../ui/agent";
import { Button, Empty, Page, Select, Tabs } from "../../ui/controls";
import { List, SearchField, useCursor } from "../../ui/list";
import { openMenu } from "../../ui/menu";
import { Failed, useQuery } from "../../ui/query";
import { Marked } from "../../ui/text";
import { sentence } from "../../ui/toasts";
import type { Surface, SurfaceProps } from "../surface";
import { actionsOf, cliNames, resume } from "./actions";
import { Detail } from "./detail";
import { Usage } from "./usage";
import "./history.css";

const periods: Record<string, number> = { "Last 24 hours": 1, "Last 7 days": 7, "Last 30 days": 30, "Last year": 365 };
const pageSize = 50;
const mostShown = 500;

/** Grows whenever History changes. */
function useRevision(): number {
  const [revision, setRevision] = useState(0);
  useEffect(() => follow("history.watch", {}, () => setRevision((n) => n + 1)), []);
  return revision;
}

function View({ params }: SurfaceProps) {
  const [tab, setTab] = useState<"Conversations" | "Archived" | "Usage">("Conversations");
  const [narrow, setNarrow] = useState({ project: "", machine: "", kind: "" });
  const [period, setPeriod] = useState("");
  const since = useMemo(
    () => (period ? new Date(Date.now() - periods[period] * 864e5).toISOString() : undefined),
    [period],
  );
  const revision = useRevision();
  const filter = { ...narrow, since };
  const choice = (field: keyof typeof narrow, options: string[]) => (
    <Select
      label={sentence(field)}
      any={`Any ${field}`}
      options={options}
      value={narrow[field]}
      onChange={(value) => setNarrow({ ...narrow, [field]: value })}
    />
  );
  const tools = (
    <>
      <Tabs label="Show" options={["Conversations", "Archived", "Usage"]} value={tab} onChange={setTab} />
      <div class="filters">
        {choice("project", projectNames.value)}
        {choice(
          "machine",
          machines.value.map(({ name }) => name),
        )}
        {choice("kind", Object.keys(cliNames))}
        <Select label="Period" any="Any time" options={Object.keys(periods)} value={period} onChange={setPeriod} />
      </div>
    </>
  );
  return (
    <Page title="History" tools={tools}>
      {tab === "Usage" ? (
        <Usage filter={filter} revision={revision} />
      ) : (
        <Conversations params={params} filter={filter} archived={tab === "Archived"} revision={revision} />
      )}
    </Page>
  );
}

function Conversations({
  params,
  filter,
  archived,
  revision,
}: SurfaceProps & { filter: HistoryFilter; archived: boolean; revision: number }) {
  const [query, setQuery] = useState(params.query ?? "");
  const [limit, setLimit] = useState(pageSize);
  const { data, error } = useQuery("history.search", { query, ...filter, archived, limit }, revision);
  const asked = useQuery(
    "history.show",
    params.agent && !query && !archived ? { id: params.agent } : null,
    revision,
  ).data;
  const items: Conversation[] = asked
    ? [asked, ...(data?.items ?? []).filter(({ id }) => id !== asked.id)]
    : (data?.items ?? []);
  const cursor = useCursor(items, ({ id }) => id);
  return (
    <div class="split">
      <div class="split-list conversations">
        <SearchField
          label="Search every conversation"
          value={query}
          cursor={cursor}
          onInput={setQuery}
          onEnter={(item, event) => (event.metaKey || event.ctrlKey) && resume(item)}
        />
        <List
          label="Conversations"
          cursor={cursor}
          empty={data && (query ? "Nothing matches." : "No conversations.")}
          onOpen={resume}
          onMenu={(item, event) => openMenu(event, item.title, actionsOf(item))}
        >
          {(item) => (
            <div class="grow">
              <div class="line">
                <b class="clip grow">{item.title || "Untitled"}</b>
                <span class="muted figures">{item.live ? "running" : ago(item.updated)}</span>
              </div>
              {query && item.snippet && (
                <p class="snippet muted">
                  <Marked text={item.snippet} matches={item.matches} />
                </p>
              )}
              <div class="line muted">
                <span class="clip grow">
                  {[item.project, item.kind, count(item.turns, "turn")].filter(Boolean).join(" · ")}
                </span>
                <MachineBadge name={item.machine} />
              </div>
            </div>
          )}
        </List>
        {!!(data?.next || data?.pending) && (
          <div class="dialog-foot">
            <span class="grow">
              {data.pending
                ? `Still indexing ${count(data.pending, "conversation")}`
                : limit >= mostShown && "Narrow the search to see others."}
            </span>
            {!!data.next && limit < mostShown && <Button onClick={() => setLimit(limit + pageSize)}>Show more</Button>}
          </div>
        )}
      </div>
      {error ? (
        <Failed error={error} />
      ) : cursor.current ? (
        <Detail conversation={cursor.current} />
      ) : (
        <Empty icon={History} title="Every conversation, from every machine">
          <p>Claude Code, Codex and OpenCode conversations show here, also those that Hesper did not start.</p>
        </Empty>
      )}
    </div>
  );
}

export const history: Surface = { id: "history", kind: "page", View, nav: { title: "History", icon: History } };
