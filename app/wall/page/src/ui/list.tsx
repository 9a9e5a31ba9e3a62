// A search field that drives a list from the keyboard, and the picker made of the two.
import { Search } from "icons";
import { type ComponentChildren, Fragment } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Keys } from "./controls";
import { closeDialog, Dialog } from "./dialog";
import { matching } from "./match";
import { type MenuItem, openMenu, openMenuOfFocus } from "./menu";

/** The highlighted item of a list. It is remembered by key, so it stays put when the list changes around it. */
export interface Cursor<T> {
  id: string;
  items: T[];
  current: T | undefined;
  keyOf(item: T): string;
  moveTo(item: T | undefined): void;
  onKeyDown(event: KeyboardEvent): void;
}

export function useCursor<T>(items: T[], keyOf: (item: T) => string, first?: string): Cursor<T> {
  const id = useId();
  const [key, setKey] = useState(first);
  const at = Math.max(
    0,
    items.findIndex((item) => keyOf(item) === key),
  );
  const moveTo = (item: T | undefined) => setKey(item && keyOf(item));
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "ContextMenu" || (event.key === "F10" && event.shiftKey)) {
      event.preventDefault();
      return openMenuOfFocus();
    }
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 8, PageUp: -8 }[event.key];
    if (!step) return;
    event.preventDefault();
    moveTo(items[Math.max(0, Math.min(items.length - 1, at + step))]);
  };
  useLayoutEffect(() => document.getElementById(`${id}-${at}`)?.scrollIntoView({ block: "nearest" }), [id, at]);
  return { id, items, current: items[at], keyOf, moveTo, onKeyDown };
}

interface FieldProps<T> {
  label: string;
  value: string;
  cursor: Cursor<T>;
  onInput(value: string): void;
  onEnter?(item: T, event: KeyboardEvent): void;
}

export function SearchField<T>({ label, value, cursor, onInput, onEnter }: FieldProps<T>) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  const { current, id, items } = cursor;
  return (
    <label class="search">
      <Search size={15} />
      <input
        ref={field}
        role="combobox"
        aria-label={label}
        aria-expanded={items.length > 0}
        aria-controls={id}
        aria-activedescendant={current && `${id}-${items.indexOf(current)}`}
        placeholder={label}
        autocomplete="off"
        spellcheck={false}
        value={value}
        onInput={(event) => {
          cursor.moveTo(undefined);
          onInput(event.currentTarget.value);
        }}
        onKeyDown={(event) => {
          if (event.isComposing) return;
          cursor.onKeyDown(event);
          if (event.key !== "Enter" || !current) return;
          event.preventDefault();
          onEnter?.(current, event);
        }}
      />
    </label>
  );
}

interface ListProps<T> {
  label: string;
  cursor: Cursor<T>;
  empty: ComponentChildren;
  groupOf?(item: T): string | undefined;
  onPick?(item: T): void;
  /** A double click. */
  onOpen?(item: T): void;
  onMenu?(item: T, event: MouseEvent): void;
  children(item: T): ComponentChildren;
}

export function List<T>({ label, cursor, empty, groupOf, onPick, onOpen, onMenu, children }: ListProps<T>) {
  const { id, items, current } = cursor;
  if (!items.length) return <div class="list-empty">{empty}</div>;
  return (
    <div
      class="list"
      id={id}
      role="listbox"
      aria-label={label}
      tabIndex={0}
      onKeyDown={(event) => {
        cursor.onKeyDown(event);
        if (event.key === "Enter" && current) onPick?.(current);
      }}
      onMouseDown={(event) => event.preventDefault()}
      aria-activedescendant={current && `${id}-${items.indexOf(current)}`}
    >
      {items.map((item, i) => (
        <Fragment key={cursor.keyOf(item)}>
          {groupOf?.(item) && (i === 0 || groupOf(item) !== groupOf(items[i - 1])) && (
            <div class="list-group" aria-hidden="true">
              {groupOf(item)}
            </div>
          )}
          {/* biome-ignore lint/a11y/useKeyWithClickEvents: the list and its search field have the keys */}
          <div
            id={`${id}-${i}`}
            role="option"
            tabIndex={-1}
            aria-selected={item === current}
            onClick={() => {
              cursor.moveTo(item);
              onPick?.(item);
            }}
            onDblClick={() => onOpen?.(item)}
            onContextMenu={(event) => {
              cursor.moveTo(item);
              onMenu?.(item, event);
            }}
          >
            {children(item)}
          </div>
        </Fragment>
      ))}
    </div>
  );
}

export interface Pick {
  key: string;
  title: string;
  group?: string;
  icon?: ComponentChildren;
  /** Shown after the title, and searched too. */
  detail?: string;
  /** Shown in its place, and not searched. */
  hint?: string;
  end?: ComponentChildren;
  chord?: string;
  menu?(): MenuItem[];
  run(): unknown;
}

interface PickerProps {
  label: string;
  items: Pick[];
  query?: string;
  empty?: string;
  /** Items made from the query, which follow the matches. */
  fromQuery?(query: string): Pick[];
  footer?: ComponentChildren;
}

/** A dialog surface that filters items and runs the chosen one. */
export function Picker({
  label,
  items,
  query: first = "",
  empty = "Nothing matches.",
  fromQuery,
  footer,
}: PickerProps) {
  const [query, setQuery] = useState(first);
  const found = matching(items, query, (item) => `${item.title} ${item.detail ?? ""}`);
  const cursor = useCursor([...found, ...(fromQuery?.(query.trim()) ?? [])], (item) => item.key);
  const pick = (item: { run(): unknown }) => {
    document.getElementById(cursor.id)?.closest("dialog")?.close();
    closeDialog();
    item.run();
  };
  return (
    <Dialog label={label} class="picker">
      <SearchField label={label} value={query} cursor={cursor} onInput={setQuery} onEnter={pick} />
      <List<Pick>
        label={label}
        cursor={cursor}
        empty={empty}
        groupOf={(item) => (query ? undefined : item.group)}
        onPick={pick}
        onMenu={(item, event) =>
          openMenu(
            event,
            item.title,
            (item.menu?.() ?? []).map((entry) => ({ ...entry, run: () => pick(entry) })),
          )
        }
      >
        {(item) => (
          <>
            <span class="tick">{item.icon}</span>
            <span class="clip">{item.title}</span>
            <span class="clip muted grow">{item.detail ?? item.hint}</span>
            {item.end}
            <Keys chord={item.chord} />
          </>
        )}
      </List>
      {footer && <div class="dialog-foot">{footer}</div>}
    </Dialog>
  );
}
