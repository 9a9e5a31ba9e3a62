import { Ellipsis, GitBranch, Maximize2, Minimize2, Play } from "icons";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Agent } from "../api";
import { commands, run, useCommands } from "../commands/registry";
import { needsYou } from "../state/pool";
import { dialog, page, select, view, zoomed } from "../state/view";
import { Terminal, type Typing } from "../terminal/terminal";
import { AnswerButtons, answer, choicesOf, isDeliberate, useSettled } from "../trusted/answer";
import { call } from "../trusted/rpc";
import { clock, MachineBadge, requestLine, StateIcon, stateClass, stateLabel } from "../ui/agent";
import { Button, CommandButton, IconButton } from "../ui/controls";
import { commandItems, openMenu } from "../ui/menu";
import { attachFiles, openLink } from "./exchange";
import { frameOf, type Placed, useScrolledTo } from "./frame";

interface Props extends Placed {
  agent: Agent;
  active: boolean;
  fullSize: boolean;
}

const tileMenu = (event: MouseEvent, agent: Agent) =>
  openMenu(
    event,
    agent.name,
    commandItems(
      commands.filter((command) => command.context).sort((a, b) => +(a.menu === "File") - +(b.menu === "File")),
    ),
  );

const answerKeys: Record<string, string> = { allow: "Enter", always: "a", deny: "n" };
const arrowCommands: Record<string, string> = {
  ArrowLeft: "go.left",
  ArrowRight: "go.right",
  ArrowUp: "go.up",
  ArrowDown: "go.down",
};

export function Tile({ agent, active, fullSize, ...placed }: Props) {
  const { isSelected } = placed;
  const element = useRef<HTMLElement>(null);
  const [finding, setFinding] = useState(false);
  const [dropping, setDropping] = useState(false);
  const settled = useSettled(agent.attention?.id ?? "");
  // Its keys wait also when the selection, and not the request, is what is new.
  const keysSettled = useSettled(isSelected && !active ? (agent.attention?.id ?? "") : "") && settled;

  useScrolledTo(element, isSelected, `${fullSize} ${view.value.layout}`);
  const isInFront = isSelected && !page.value && !dialog.value;
  useLayoutEffect(() => {
    if (!active) setFinding(false);
    if (!isInFront || document.querySelector("dialog[open]")) return;
    (active ? element.current?.querySelector<HTMLElement>(".find input, textarea") : element.current)?.focus({
      preventScroll: true,
    });
  }, [isInFront, active]);
  useEffect(() => {
    if (active && agent.unread && !document.hidden) call("agents.seen", { agent: agent.id }).catch(() => {});
  }, [active, agent.unread]);

  const buttons = agent.attention && (
    <AnswerButtons
      agent={agent}
      settled={settled}
      keyOf={(choice) => (isSelected && !active ? answerKeys[choice.answer.decision] : undefined)}
    />
  );
  const typing: Typing = {
    fullSize,
    finding,
    onFindEnd: () => setFinding(false),
    onLink: (url) => openLink(agent, url),
    onFiles: (files) => attachFiles(agent, files),
  };
  const classes = [
    "tile",
    stateClass(agent),
    isSelected && "selected",
    active && "active",
    fullSize && "full",
    dropping && "dropping",
  ];
  return (
    <section
      ref={element}
      class={classes.filter(Boolean).join(" ")}
      {...frameOf(placed)}
      aria-label={`${agent.name}, ${stateLabel(agent)}, on ${agent.machine}`}
      data-agent={agent.id}
      data-keys="tile"
      tabIndex={isSelected ? 0 : -1}
      onPointerDown={(event) => {
        const inTerminal = !!(event.target as Element).closest(".terminal");
        if (event.pointerType !== "touch")
          select(
            agent.id,
            event.button === 0 ? inTerminal || (active && !!(event.target as Element).closest("button")) : active,
          );
      }}
      onMouseDown={(event) => (event.target as Element).closest("input") || event.preventDefault()}
      onClick={(event) => {
        if (!(event.target as Element).closest("canvas")) return;
        select(agent.id, true);
        element.current?.querySelector("textarea")?.focus({ preventScroll: true });
      }}
      onKeyDown={(event) => {
        if (event.target !== element.current || !arrowCommands[event.key]) return;
        event.preventDefault();
        run(arrowCommands[event.key]);
      }}
      onContextMenu={(event) => tileMenu(event, agent)}
      onDragOver={() => setDropping(true)}
      onDragLeave={() => setDropping(false)}
      onDrop={(event) => {
        setDropping(false);
        select(agent.id, true);
        attachFiles(agent, [...(event.dataTransfer?.files ?? [])]);
      }}
    >
      {isSelected && <TileCommands agent={agent} settled={keysSettled} onFind={() => setFinding(true)} />}
      <Title agent={agent} isSelected={isSelected}>
        {fullSize && agent.state === "approval" && buttons}
      </Title>
      <Terminal agent={agent} typing={active ? typing : undefined} />
      {!agent.reachable ? (
        <footer class="tile-foot over">
          <span class="clip grow">
            {agent.machine} is offline{agent.lastSeen && ` since ${clock(agent.lastSeen)}`}. Last state: {agent.state}.
          </span>
        </footer>
      ) : needsYou(agent) && agent.attention ? (
        !fullSize && (
          <footer class="tile-foot request">
            <span class="clip grow" title={agent.attention.detail}>
              {requestLine(agent)}
            </span>
            {buttons}
          </footer>
        )
      ) : (
        (agent.state === "exited" || agent.state === "asleep") && (
          <footer class="tile-foot">
            <span class="clip grow muted">
              {agent.state === "asleep"
                ? "Asleep. A key or a message wakes it."
                : agent.summary || "The process has ended."}
            </span>
            <Button
              icon={Play}
              onClick={() => {
                select(agent.id, false);
                run("agent.resume");
              }}
            >
              Resume
            </Button>
          </footer>
        )
      )}
    </section>
  );
}

function Title({ agent, isSelected, children }: { agent: Agent; isSelected: boolean; children: ComponentChildren }) {
  const tabIndex = isSelected ? 0 : -1;
  const choose = () => isSelected || select(agent.id, false);
  const focus = () => {
    choose();
    run("tile.focus");
  };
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
        {agent.kind}
        {agent.branch && (
          <>
            {"  "}
            <GitBranch size={11} /> {agent.branch}
          </>
        )}
        {extras.filter(Boolean).map((extra) => `  ·  ${extra}`)}
      </span>
      {children}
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
        onClick={(event) => {
          choose();
          tileMenu(event, agent);
        }}
      />
    </header>
  );
}

function TileCommands({ agent, settled, onFind }: { agent: Agent; settled: boolean; onFind(): void }) {
  const choice = (decision: string) =>
    agent.attention && choicesOf(agent.attention).find((c) => c.answer.decision === decision);
  const give = (decision: string) => (event?: KeyboardEvent) => {
    const chosen = choice(decision);
    if (chosen && event && settled && isDeliberate(event)) answer(agent, chosen);
  };
  useCommands({
    "answer.allow": (event) => (choice("allow") ? give("allow")(event) : select(agent.id, true)),
    "answer.always": give("always"),
    "answer.deny": give("deny"),
    "terminal.find": () => {
      select(agent.id, true);
      onFind();
      document.querySelector<HTMLInputElement>(".find input")?.select();
    },
  });
  return null;
}
