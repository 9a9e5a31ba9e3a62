// Binds the command table to what the commands do and to the keyboard.
import { computed } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { platform } from "../state/host";
import { desk } from "../state/pool";
import { type Command, chordOf, defaultChord, refusal } from "./chords";
import table from "./table.json";

export const commands: Command[] = table;

export interface Handler {
  /** `event` is the key press, if it was one. */
  run(event?: KeyboardEvent): unknown;
  enabled?(): boolean;
  checked?(): boolean;
}

export type Handlers = Record<string, Handler | Handler["run"]>;

/** Later entries win. */
const layers: Array<{ current: Handlers }> = [];

/** Says what commands do, for the life of the page. */
export function handle(handlers: Handlers): void {
  layers.push({ current: handlers });
}

/** Says what commands do while a component is mounted, ahead of what `handle` said. */
export function useCommands(handlers: Handlers): void {
  const layer = useRef(handlers);
  layer.current = handlers;
  useLayoutEffect(() => {
    layers.push(layer);
    return () => void layers.splice(layers.indexOf(layer), 1);
  }, []);
}

export function handlerOf(id: string): Handler | undefined {
  const found = layers.findLast((layer) => Object.hasOwn(layer.current, id))?.current[id];
  return typeof found === "function" ? { run: found } : found;
}

export function isEnabled(id: string): boolean {
  const handler = handlerOf(id);
  return !!handler && handler.enabled?.() !== false;
}

export function run(id: string, event?: KeyboardEvent): void {
  if (isEnabled(id)) handlerOf(id)?.run(event);
}

export const bindingKey = (command: Command): string => `keys/${platform}/${command.id}`;

/** The chord of each command. The desk comes from any machine, so what it holds is checked again. */
export const bindings = computed(() => {
  const chords = commands.map((command): [Command, string] => {
    const own = desk.value[bindingKey(command)];
    const usable = typeof own === "string" && !command.fixed && (!own || !refusal(command, own, platform, new Map()));
    return [command, usable ? own : defaultChord(command, platform)];
  });
  return new Map(chords);
});

export const commandOf = (id: string): Command | undefined => commands.find((command) => command.id === id);

export function chordFor(id: string): string {
  const command = commandOf(id);
  return (command && bindings.value.get(command)) ?? "";
}

function dispatch(event: KeyboardEvent): void {
  if (event.isComposing || (event.getModifierState("AltGraph") && platform === "linux")) return;
  const target = event.target as HTMLElement;
  const scope = target.dataset.keys;
  const chord = chordOf(event);
  const bound = chord ? commands.filter((command) => bindings.value.get(command) === chord) : [];
  const command = bound.find((c) => c.scope && c.scope === scope) ?? bound.find((c) => !c.scope);
  if (!command || scope === "recording") return;
  const isText = scope !== "terminal" && target.matches("input, textarea");
  if (command.id === "edit.undo" && isText) return;
  // A dialog has its own keys, and what is behind it is not acted on blind.
  if (target.closest("dialog") && !/^(open\.|menu\.open$|view\.wall$)/.test(command.id)) {
    if (command.id !== "tile.focus") event.preventDefault();
    return;
  }
  event.stopPropagation();
  // The browser's own paste event needs no permission, and carries files.
  if (command.id === "terminal.paste") return;
  event.preventDefault();
  if (!event.repeat || /^(go|terminal|view)\./.test(command.id)) run(command.id, event);
}

export function listenForKeys(): void {
  addEventListener("keydown", dispatch, { capture: true });
}
