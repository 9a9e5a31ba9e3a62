import { signal } from "@preact/signals";
import { CircleAlert, X } from "icons";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Step } from "../api";
import { agentOf } from "../state/pool";
import type { CallOptions, Failure } from "../trusted/rpc";
import { Button, IconButton, keepFocus } from "./controls";

export interface Toast {
  text: string;
  detail?: string;
  failed?: boolean;
  /** Stays until it is dismissed. */
  lasting?: boolean;
  /** Work under way: its share that is done, or null where that is unknown. */
  progress?: number | null;
  action?: { label: string; run(): unknown };
}

const toasts = signal<ReadonlyMap<number, Toast>>(new Map());
let lastId = 0;

function put(id: number, content: Toast | null): void {
  const next = new Map(toasts.peek());
  if (content) next.set(id, content);
  else next.delete(id);
  toasts.value = next;
}

export function toast(content: Toast): void {
  if (!content.action && [...toasts.peek().values()].some(({ text }) => text === content.text)) return;
  const id = ++lastId;
  put(id, content);
  if (!content.lasting) setTimeout(() => put(id, null), content.failed ? 15_000 : content.action ? 8000 : 4000);
}

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** The daemon's messages give an agent's id, which the wall does not show. */
const withNames = (text: string) =>
  text.replace(/(?<!\S)\w{6}\b/g, (word) => agentOf(word.toLowerCase())?.name ?? word);

/** Shows a failure to the person, and gives undefined in its place. */
export async function attempt<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    const { code, message, hint } = error as Failure;
    if (code !== "cancelled")
      toast({ text: withNames(sentence(message)), detail: hint && sentence(hint), failed: true });
    return undefined;
  }
}

/** Shows long work while it runs. `work` gets the options to pass to its call. */
export async function withProgress<T>(text: string, work: (options: CallOptions) => Promise<T>): Promise<T> {
  const id = ++lastId;
  const running = new AbortController();
  const action = { label: "Cancel", run: () => running.abort() };
  put(id, { text, action, progress: null });
  const onItem = (step: Step) =>
    put(id, { text, action, detail: sentence(step.text), progress: step.total ? (step.done ?? 0) / step.total : null });
  return work({ onItem, signal: running.signal }).finally(() => put(id, null));
}

export function Toasts() {
  const layer = useRef<HTMLDivElement>(null);
  const shown = [...toasts.value].slice(-4);
  useLayoutEffect(() => void layer.current?.togglePopover(true), []);
  return (
    <div
      class="toasts"
      popover="manual"
      ref={layer}
      role="status"
      onMouseDown={(event) => (event.target as Element).closest("button") && keepFocus(event)}
    >
      {shown.map(([id, { text, detail, failed, progress, action }]) => (
        <div key={id} class="toast" role={failed ? "alert" : undefined}>
          {failed && <CircleAlert size={15} class="danger-text" />}
          <div class="grow">
            <div>{text}</div>
            {detail && <div class="muted">{detail}</div>}
            {progress !== undefined && <progress aria-label={text} value={progress ?? undefined} />}
          </div>
          {action && (
            <Button
              onClick={() => {
                put(id, null);
                action.run();
              }}
            >
              {action.label}
            </Button>
          )}
          {progress === undefined && <IconButton icon={X} label="Dismiss" onClick={() => put(id, null)} />}
        </div>
      ))}
    </div>
  );
}
