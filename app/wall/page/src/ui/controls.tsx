import { ChevronDown, type LucideIcon } from "icons";
import type { ButtonHTMLAttributes, ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { chordLabel } from "../commands/chords";
import { chordFor, commandOf, run } from "../commands/registry";
import { platform } from "../state/host";

/** As onMouseDown, leaves the keyboard where it is, as a native toolbar does. */
export const keepFocus = (event: MouseEvent): void => event.preventDefault();

export function Keys({ chord }: { chord?: string }) {
  return chord ? <kbd aria-hidden="true">{chordLabel(chord, platform)}</kbd> : null;
}

interface ButtonProps extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, "icon"> {
  /** "signal" is kept for what needs the person. */
  kind?: "plain" | "primary" | "quiet" | "danger" | "signal";
  icon?: LucideIcon;
  chord?: string;
}

export function Button({ kind = "plain", icon: Icon, chord, children, ...rest }: ButtonProps) {
  return (
    <button type="button" class={`button ${kind}`} {...rest}>
      {Icon && <Icon size={14} />}
      {children && <span class="label">{children}</span>}
      <Keys chord={chord} />
    </button>
  );
}

export function IconButton({ icon: Icon, label, chord, ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  const title = chord ? `${label}  ${chordLabel(chord, platform)}` : label;
  return (
    <button type="button" class="icon-button" aria-label={label} title={title} {...rest}>
      <Icon size={15} />
    </button>
  );
}

/** An icon that runs a command, named and hinted from the table. */
export function CommandButton({ command, ...rest }: ButtonProps & { icon: LucideIcon; command: string }) {
  const label = commandOf(command)?.title.replace("…", "") ?? command;
  return <IconButton label={label} chord={chordFor(command)} onClick={() => run(command)} {...rest} />;
}

interface TabsProps<T extends string> {
  label: string;
  options: readonly T[];
  value: T;
  onChange(value: NoInfer<T>): void;
}

export function Tabs<T extends string>({ label, options, value, onChange }: TabsProps<T>) {
  return (
    <fieldset class="tabs" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}

/** A drop-down filter whose empty value reads as `any`. */
export function Select({ label, any, options, value, onChange }: TabsProps<string> & { any?: string }) {
  return (
    <span class="select">
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {any && <option value="">{any}</option>}
        {options.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
      <ChevronDown size={13} />
    </span>
  );
}

/** What stands where there is nothing to list: why, and what to do. */
export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon size={28} strokeWidth={1.5} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** The frame of a surface that takes the wall's place. `tools` go in its bar. It takes the keyboard, unless a part of it has. */
export function Page({
  title,
  tools,
  children,
}: {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}) {
  const element = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (!element.current?.contains(document.activeElement)) element.current?.focus();
  }, []);
  return (
    <section class="page" aria-label={title} ref={element} tabIndex={-1}>
      <div class="page-bar">
        <h2>{title}</h2>
        {tools}
      </div>
      {children}
    </section>
  );
}
