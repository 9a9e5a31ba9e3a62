import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Agent } from "../api";
import { useCommands } from "../commands/registry";
import { isMac } from "../state/host";
import { theme } from "../state/look";
import { toast } from "../ui/toasts";
import { copy, pasteFromClipboard } from "./clipboard";
import { Find } from "./find";
import { attachKeyboard } from "./keyboard";
import { LiveTerminal } from "./live";
import { mountScreen, whileVisible } from "./mount";
import { attachPointer } from "./pointer";
import "./terminal.css";

/** The terminal of each agent's tile. */
export const terminals = new Map<string, LiveTerminal>();

/** What a terminal that takes input needs. */
export interface Typing {
  fullSize: boolean;
  lent: number;
  finding: boolean;
  onFindEnd(): void;
  onLink(url: URL): void;
  onFiles(files: File[]): void;
}

/** An agent's live terminal, filling the room that it is given. Without `typing` it is only watched. */
export function Terminal({ agent, typing }: { agent: Agent; typing?: Typing }) {
  const active = !!typing;
  const { fullSize = false, lent = 0 } = typing ?? {};
  const light = theme.value === "light";
  const canvas = useRef<HTMLCanvasElement>(null);
  const [live, setLive] = useState<LiveTerminal>();

  useLayoutEffect(() => {
    if (!canvas.current) return;
    const terminal = new LiveTerminal(agent.id, canvas.current);
    terminal.onClipboard = (text) => document.hasFocus() && copy(text);
    terminal.onUndelivered = () => toast({ text: "Not connected: what you typed was not sent.", failed: true });
    terminal.setRole({ active, fullSize, lent, light });
    terminal.screen.measure();
    const unmount = mountScreen(terminal.screen, () => terminal.sync());
    const unwatch = whileVisible(canvas.current.parentElement as Element, (visible) => terminal.setRole({ visible }));
    const isFirst = !terminals.has(agent.id);
    if (isFirst) terminals.set(agent.id, terminal);
    setLive(terminal);
    return () => {
      if (isFirst) terminals.delete(agent.id);
      unwatch();
      unmount();
      terminal.dispose();
    };
  }, [agent.id]);
  useLayoutEffect(() => {
    if (active) live?.screen.measure(); // the size it may give the agent
    live?.setRole({ active, fullSize, lent, light });
  }, [live, active, fullSize, lent, light]);
  useLayoutEffect(() => {
    if (live?.link.peek()?.link === "failed") live.reopen();
  }, [agent.reachable, agent.run, agent.state, agent.machineId, active]);

  const link = live?.link.value;
  return (
    <div class="terminal" data-stale={!!link && link.link !== "ended" && link.link !== "connected"}>
      <canvas ref={canvas} role="img" aria-label={`Screen of ${agent.name}`} />
      {live && typing && <Input live={live} agent={agent} {...typing} />}
      {link?.text && agent.reachable && link.link !== "ended" && <div class="terminal-note">{link.text}</div>}
    </div>
  );
}

function Input({ live, agent, finding, onFindEnd, onLink, onFiles }: Typing & { live: LiveTerminal; agent: Agent }) {
  const field = useRef<HTMLTextAreaElement>(null);
  const latest = useRef(onLink);
  latest.current = onLink;
  const { screen } = live;

  useLayoutEffect(() => {
    const input = field.current;
    if (!input) return;
    const attached = new AbortController();
    const { signal } = attached;
    attachKeyboard(input, live, isMac, signal);
    attachPointer(screen, live, (url) => latest.current(url), signal);
    addEventListener("focus", () => live.claimSize(), { signal });
    return () => {
      attached.abort();
      screen.follow();
      screen.hover([]);
    };
  }, [live]);
  useLayoutEffect(() => {
    if (!finding && !document.querySelector("dialog[open]")) field.current?.focus({ preventScroll: true });
  }, [finding]);

  const page = () => Math.max(1, (screen.naturalSize()?.rows ?? 2) - 1);
  useCommands({
    "terminal.copy": { run: () => copy(screen.selectedText()), enabled: () => screen.selectedText() !== "" },
    "terminal.paste": () => pasteFromClipboard((text) => live.paste(text), onFiles),
    "terminal.pageUp": () => screen.scroll(-page()),
    "terminal.pageDown": () => screen.scroll(page()),
  });

  return (
    <>
      <textarea
        ref={field}
        class="terminal-input"
        data-keys="terminal"
        aria-label={`Type into ${agent.name}`}
        aria-describedby="terminal-text"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        wrap="off"
        onFocus={({ currentTarget }) => currentTarget.nextElementSibling?.replaceChildren(screen.text())}
        onCompositionStart={({ currentTarget }) => {
          const { x, y } = screen.cursorPoint();
          Object.assign(currentTarget.style, { left: `${x}px`, top: `${y}px`, height: `${screen.cell.height}px` });
        }}
        onPaste={(event) => {
          event.preventDefault();
          const files = [...(event.clipboardData?.files ?? [])];
          const text = event.clipboardData?.getData("text/plain");
          if (files.length) onFiles(files);
          else if (text) live.paste(text);
          else pasteFromClipboard((late) => live.paste(late), onFiles); // Ctrl+Shift+V leaves images out
        }}
      />
      <pre id="terminal-text" hidden />
      {finding && <Find screen={screen} onEnd={onFindEnd} />}
    </>
  );
}
