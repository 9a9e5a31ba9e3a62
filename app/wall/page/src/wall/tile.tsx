import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Agent } from "../api";
import { run, useCommands } from "../commands/registry";
import { dialog, page, select, view } from "../state/view";
import { whileVisible } from "../terminal/mount";
import { Terminal, type Typing } from "../terminal/terminal";
import { answer, answerItems, choicesOf, isDeliberate, useSettled } from "../trusted/answer";
import { call } from "../trusted/rpc";
import { stateClass, stateLabel } from "../ui/agent";
import { openMenu } from "../ui/menu";
import { agentItems } from "./actions";
import { footerHeight, footerOf, Title } from "./bars";
import { attachFiles, openLink } from "./exchange";
import { frameOf, type Placed, useScrolledTo } from "./frame";

interface Props extends Placed {
  agent: Agent;
  active: boolean;
  fullSize: boolean;
}

function tileMenu(event: MouseEvent, agent: Agent, settled: boolean): void {
  // The first item has the focus, so it is never an answer.
  const items = agentItems(agent, true);
  const firstEnding = items.findIndex((item) => item.group === "end");
  openMenu(event, agent.name, items.toSpliced(firstEnding, 0, ...answerItems(agent, settled)));
}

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
  // Its keys wait also when the selection or the scrolling, and not the request, is what is new.
  const request = isSelected && !active ? (agent.attention?.id ?? "") : "";
  const [inSight, setInSight] = useState(false);
  const keysSettled = useSettled(inSight ? request : "") && settled;
  useLayoutEffect(() => {
    const bar = request && element.current?.querySelector(".tile-foot");
    return bar ? whileVisible(bar, setInSight) : undefined;
  }, [request]);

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

  const footer = footerOf(agent, settled, isSelected && !active);
  const menu = (event: MouseEvent) => {
    select(agent.id, active);
    tileMenu(event, agent, settled);
  };
  const typing: Typing = {
    fullSize,
    lent: footer ? footerHeight : 0,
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
        const isOn = (part: string) => !!(event.target as Element).closest(part);
        // Selecting shows key hints, which would move the buttons under the pointer.
        if (event.pointerType === "touch" || (event.button === 0 && isOn("button"))) return;
        select(agent.id, event.button === 0 ? isOn(".terminal") : active);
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
      onContextMenu={menu}
      onDragOver={() => setDropping(true)}
      onDragLeave={() => setDropping(false)}
      onDrop={(event) => {
        setDropping(false);
        select(agent.id, true);
        attachFiles(agent, [...(event.dataTransfer?.files ?? [])]);
      }}
    >
      {isSelected && <TileCommands agent={agent} settled={keysSettled} onFind={() => setFinding(true)} />}
      <Title agent={agent} isSelected={isSelected} onMenu={menu} />
      <Terminal agent={agent} typing={active ? typing : undefined} />
      {footer}
    </section>
  );
}

function TileCommands({ agent, settled, onFind }: { agent: Agent; settled: boolean; onFind(): void }) {
  const choice = (decision: string) =>
    agent.attention && choicesOf(agent.attention).find((c) => c.answer.decision === decision);
  const give = (decision: string) => (event?: KeyboardEvent) => {
    const chosen = choice(decision);
    if (chosen && event && settled && isDeliberate(event)) answer(agent, chosen);
    else if (chosen) (event?.target as Element | undefined)?.scrollIntoView({ block: "nearest", inline: "nearest" });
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
