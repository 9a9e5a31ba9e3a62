import { signal } from "@preact/signals";
import { Check } from "icons";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Command } from "../commands/chords";
import { chordFor, handlerOf, isEnabled, run } from "../commands/registry";
import { Keys } from "./controls";
import { Dialog } from "./dialog";

export interface MenuItem {
  title: string;
  /** A line separates items whose groups differ. */
  group?: string;
  chord?: string;
  checked?: boolean;
  run(): unknown;
}

const menu = signal<{ label: string; x: number; y: number; items: MenuItem[] } | null>(null);
const close = () => {
  menu.value = null;
};

/** Opens a menu at the pointer for a right click, and otherwise under the event's element. */
export function openMenu(event: MouseEvent, label: string, items: MenuItem[]): void {
  event.preventDefault();
  event.stopPropagation();
  const { left, bottom } = (event.currentTarget as Element).getBoundingClientRect();
  const [x, y] = event.type === "contextmenu" ? [event.clientX, event.clientY] : [left, bottom + 4];
  if (items.length) menu.value = { label, x, y, items };
}

/** The items for those of `commands` that can run now. */
export const commandItems = (commands: Command[]): MenuItem[] =>
  commands
    .filter(({ id }) => isEnabled(id))
    .map(({ id, title, menu, group }) => ({
      title,
      group: menu + group,
      chord: chordFor(id),
      checked: handlerOf(id)?.checked?.(),
      run: () => run(id),
    }));

function moveFocus(event: KeyboardEvent): void {
  const items = [...(event.currentTarget as Element).querySelectorAll("button")];
  const at = items.indexOf(document.activeElement as HTMLButtonElement);
  const fromNext = [...items.slice(at + 1), ...items.slice(0, at + 1)];
  const moves: Record<string, HTMLElement | undefined> = {
    ArrowDown: fromNext[0],
    ArrowUp: fromNext.at(-2),
    Home: items[0],
    End: items.at(-1),
  };
  const byLetter = (item: HTMLElement) =>
    /^[a-z]$/.test(event.key) && item.textContent?.toLowerCase().startsWith(event.key);
  const next = moves[event.key] ?? fromNext.find(byLetter);
  if (next) event.preventDefault();
  next?.focus();
}

export function Menu() {
  const list = useRef<HTMLDivElement>(null);
  const open = menu.value;
  useLayoutEffect(() => {
    const panel = list.current?.parentElement;
    if (!open || !panel) return;
    panel.style.left = `${Math.max(4, Math.min(open.x, innerWidth - panel.offsetWidth - 4))}px`;
    panel.style.top = `${Math.max(4, Math.min(open.y, innerHeight - panel.offsetHeight - 4))}px`;
  }, [open]);
  if (!open) return null;
  return (
    <Dialog label={open.label} class="menu" onClose={close}>
      <div
        role="menu"
        aria-label={open.label}
        ref={list}
        onKeyDown={moveFocus}
        onContextMenu={(event) => event.preventDefault()}
      >
        {open.items.map((item, i) => (
          <button
            key={item.title}
            type="button"
            {...(item.checked === undefined
              ? { role: "menuitem" }
              : { role: "menuitemcheckbox", "aria-checked": item.checked })}
            class={i > 0 && item.group !== open.items[i - 1].group ? "apart" : undefined}
            onPointerMove={(event) => event.currentTarget.focus()}
            onClick={() => {
              // Focus goes back first, so that the command acts where the menu was opened.
              list.current?.closest("dialog")?.close();
              close();
              item.run();
            }}
          >
            <span class="tick">{item.checked && <Check size={13} />}</span>
            <span class="grow">{item.title}</span>
            <Keys chord={item.chord} />
          </button>
        ))}
      </div>
    </Dialog>
  );
}
