import { signal } from "@preact/signals";
import { Check } from "icons";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Command } from "../commands/chords";
import { chordFor, commands, handlerOf, isEnabled, run } from "../commands/registry";
import { Keys } from "./controls";
import { Dialog } from "./dialog";
import { moveFocus } from "./focus";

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

/** Opens the context menu of what has the keyboard, or of the row that it has highlighted. */
export function openMenuOfFocus(): void {
  const focused = document.activeElement;
  const target =
    document.getElementById(focused?.getAttribute("aria-activedescendant") ?? "") ??
    (focused === document.body ? document.querySelector(".wall:not([hidden])") : focused);
  if (!target || menu.value) return;
  const { left, top, width, height } = target.getBoundingClientRect();
  const [clientX, clientY] = [left + Math.min(width, 24), top + Math.min(height, 32)];
  target.dispatchEvent(new MouseEvent("contextmenu", { bubbles: true, cancelable: true, clientX, clientY }));
}

/** A right click in a text field or on selected text is left to the system, which has Copy and Paste. */
export const isOnText = (event: MouseEvent): boolean =>
  event.isTrusted && ((event.target as Element).matches("input, textarea") || !getSelection()?.isCollapsed);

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

/** The same for the commands whose ids match. */
export const itemsMatching = (ids: RegExp): MenuItem[] => commandItems(commands.filter(({ id }) => ids.test(id)));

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
            key={i}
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
