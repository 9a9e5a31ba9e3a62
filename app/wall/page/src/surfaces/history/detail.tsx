import { Ellipsis, GitFork } from "icons";
import { useState } from "preact/hooks";
import type { Conversation } from "../../api";
import { isMac } from "../../state/host";
import { Button, IconButton, Tabs } from "../../ui/controls";
import { openMenu } from "../../ui/menu";
import { actionsOf, fork, isRunning, resume } from "./actions";
import { Replay } from "./replay";
import { Transcript } from "./transcript";
import { compact, total } from "./usage";

export function Detail({ conversation }: { conversation: Conversation }) {
  const { id, title, dir, branch, model, tokens, reachable, machine, agent, entry } = conversation;
  const [tab, setTab] = useState<"Transcript" | "Terminal">("Transcript");
  const facts = [!reachable && `${machine} is offline`, model, `${compact(total(tokens))} tokens`, branch, dir];
  return (
    <section class="split-detail" aria-label="Conversation">
      <div class="detail-head">
        <div class="grow">
          <h3 class="clip">{title || "Untitled"}</h3>
          <p class="clip muted">{facts.filter(Boolean).join(" · ")}</p>
        </div>
        {agent && <Tabs label="Read as" options={["Transcript", "Terminal"]} value={tab} onChange={setTab} />}
        <Button icon={GitFork} onClick={() => fork(conversation)}>
          Fork
        </Button>
        <Button kind="primary" chord={isMac ? "cmd+Enter" : "ctrl+Enter"} onClick={() => resume(conversation)}>
          {isRunning(conversation) ? "Open" : "Resume"}
        </Button>
        <IconButton
          icon={Ellipsis}
          label="More ways to continue"
          aria-haspopup="menu"
          onClick={(event) => openMenu(event, title, actionsOf(conversation))}
        />
      </div>
      {agent && tab === "Terminal" ? (
        <Replay key={id} id={id} />
      ) : (
        <Transcript key={`${id} ${entry}`} conversation={conversation} />
      )}
    </section>
  );
}
