// The bars above and below a tile's terminal.
import { Ellipsis, GitBranch, Maximize2, Minimize2, Play } from "icons";
import type { ComponentChildren } from "preact";
import type { Agent } from "../api";
import { run } from "../commands/registry";
import { needsYou } from "../state/pool";
import { select, view, zoomed } from "../state/view";
import { takeOver } from "../surfaces/move";
import { AnswerButtons } from "../trusted/answer";
import { call } from "../trusted/rpc";
import { MachineBadge, requestLine, StateIcon, stateClass, stateLabel, when } from "../ui/agent";
import { Button, CommandButton, IconButton } from "../ui/controls";
import { attempt } from "../ui/toasts";

export function Title({
  agent,
  isSelected,
  onMenu,
}: {
  agent: Agent;
  isSelected: boolean;
  onMenu(event: MouseEvent): void;
}) {
  const tabIndex = isSelected ? 0 : -1;
  const focus = () => {
    if (!isSelected) select(agent.id, false);
    run("tile.focus");
  };
  // They come first, since a narrow tile cuts the end off.
  const extras = [
    agent.labels?.move,
    agent.sends && `${agent.sends} queued`,
    agent.jobs && `${agent.jobs} in background`,
    agent.unattended && agent.kind !== "shell" && "unattended",
  ];
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: a double click is a shortcut for the focus button
    <header class="tile-head" onDblClick={(event) => (event.target as Element).closest("button") || focus()}>
      <StateIcon agent={agent} />
      <h3 class="clip" title={`${agent.name} (${agent.profile}) in ${agent.dir}`}>
        {agent.name}
      </h3>
      {agent.unread && <span class="unread" role="img" aria-label="Unread" />}
      <span class="tile-detail clip muted grow">
        {extras.filter(Boolean).map((extra) => `${extra}  ·  `)}
        {agent.kind}
        {agent.branch && (
          <>
            {"  "}
            <GitBranch size={11} /> {agent.branch}
          </>
        )}
      </span>
      <span class={`state ${stateClass(agent)}`}>{stateLabel(agent)}</span>
      <MachineBadge name={agent.machine} />
      {!view.value.solo && (
        <CommandButton
          command="tile.focus"
          icon={isSelected && zoomed.value ? Minimize2 : Maximize2}
          tabIndex={tabIndex}
          onClick={focus}
        />
      )}
      <IconButton
        icon={Ellipsis}
        label={`Actions for ${agent.name}`}
        aria-haspopup="menu"
        tabIndex={tabIndex}
        onClick={onMenu}
      />
    </header>
  );
}

export const footerHeight = 34;
const answerKeys: Record<string, string> = { allow: "Enter", always: "a", deny: "n" };

function Footer({
  kind,
  text,
  full = text,
  children,
}: {
  kind: string;
  text: string;
  full?: string;
  children?: ComponentChildren;
}) {
  return (
    <footer class={`tile-foot ${kind}`} style={{ height: `${footerHeight}px` }}>
      <span class="clip grow" title={full}>
        {text}
      </span>
      {children}
    </footer>
  );
}

/** What the person can do about an agent that is not simply running; otherwise null. */
export function footerOf(agent: Agent, settled: boolean, showKeys: boolean) {
  if (!agent.reachable) {
    const since = agent.lastSeen ? ` (since ${when(agent.lastSeen)})` : "";
    return (
      <Footer kind="quiet" text={`${agent.machine} is offline${since}. Last state: ${agent.state}.`}>
        {agent.labels?.standby && <Button onClick={() => attempt(takeOver(agent))}>Take over…</Button>}
      </Footer>
    );
  }
  const resume = !agent.pid && (
    <Button
      kind={agent.state === "asleep" ? "quiet" : "plain"}
      icon={Play}
      onClick={() => attempt(call("agents.resume", { agent: agent.id }))}
    >
      Resume
    </Button>
  );
  if (needsYou(agent) && agent.attention) {
    return (
      <Footer kind="request" text={requestLine(agent)} full={agent.attention.detail}>
        <AnswerButtons
          agent={agent}
          settled={settled}
          keyOf={({ answer }) => (showKeys ? answerKeys[answer.decision] : undefined)}
        />
        {resume}
      </Footer>
    );
  }
  const text = { exited: "The process has ended.", asleep: "A key or a message wakes it." }[agent.state as string];
  return text ? (
    <Footer kind="quiet" text={text}>
      {resume}
    </Footer>
  ) : null;
}
