// A chord is "ctrl+alt+shift+cmd+KEY", with the modifiers in that order.

/** Where the page runs decides which keys are free. */
export type Platform = "mac" | "macBrowser" | "linux";

export interface Command {
  id: string;
  title: string;
  menu: string;
  group: string;
  mac?: string;
  macBrowser?: string;
  linux?: string;
  /** Its key works only inside an element whose data-keys has this value, and wins there. */
  scope?: string;
  /** Listed in a tile's menu. */
  context?: boolean;
  /** Cannot be rebound. */
  fixed?: boolean;
}

export const defaultChord = (command: Command, platform: Platform): string =>
  (platform === "macBrowser" ? (command.macBrowser ?? command.mac) : command[platform]) ?? "";

const punctuation: Record<string, string> = {
  Comma: ",",
  Period: ".",
  Slash: "/",
  Minus: "-",
  Equal: "=",
  Semicolon: ";",
  Quote: "'",
  BracketLeft: "[",
  BracketRight: "]",
  Backslash: "\\",
  Backquote: "`",
  Space: "Space",
};

export const modifiers = ["ctrl", "alt", "shift", "cmd"];

/** The keys that can be chosen from a list, named as `chordOf` names them. */
export const keyNames = [
  ..."abcdefghijklmnopqrstuvwxyz0123456789",
  ...Object.values(punctuation),
  ..."Enter Backspace Delete Escape ArrowLeft ArrowRight ArrowUp ArrowDown Home End PageUp PageDown".split(" "),
  ...Array.from({ length: 12 }, (_, i) => `F${i + 1}`),
];

export const chordFrom = (held: string[], key: string): string =>
  [...modifiers.filter((name) => held.includes(name)), key].join("+");

type KeyPress = Pick<KeyboardEvent, "key" | "code" | "ctrlKey" | "altKey" | "shiftKey" | "metaKey">;

/** Letters follow the layout; Option, Shift and other scripts change the character, so then the key's place counts. */
export function chordOf({ key, code, ctrlKey, altKey, shiftKey, metaKey }: KeyPress): string {
  if (["Control", "Alt", "AltGraph", "Shift", "Meta"].includes(key)) return "";
  const byPlace = /^(?:Key|Digit)(.)$/.exec(code)?.[1].toLowerCase() ?? punctuation[code];
  const asTyped = /^[a-z]$/i.test(key) || (!shiftKey && !altKey && /^[,./=-]$/.test(key));
  const name = asTyped ? key.toLowerCase() : (byPlace ?? key);
  const isDown = [ctrlKey, altKey, shiftKey, metaKey];
  const held = modifiers.filter((_, i) => isDown[i]);
  return chordFrom(held, name);
}

const arrows = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  PageUp: "PgUp",
  PageDown: "PgDn",
  Escape: "Esc",
};
const macNames: Record<string, string> = {
  ...arrows,
  ctrl: "⌃",
  alt: "⌥",
  shift: "⇧",
  cmd: "⌘",
  Enter: "⏎",
  Backspace: "⌫",
};
const linuxNames: Record<string, string> = { ...arrows, ctrl: "Ctrl", alt: "Alt", shift: "Shift", cmd: "Super" };

export function chordLabel(chord: string, platform: Platform): string {
  const names = platform === "linux" ? linuxNames : macNames;
  const parts = chord.split("+").map((part) => names[part] ?? (part.length === 1 ? part.toUpperCase() : part));
  return parts.join(platform === "linux" ? "+" : "");
}

const keptByBrowsers: Record<Platform, RegExp> = {
  mac: /^(cmd\+(q|h|m|Tab|Space)|alt\+cmd\+h)$/,
  macBrowser: /^((shift\+)?cmd\+[ntw]|cmd\+(q|h|m|Tab|Space)|alt\+cmd\+(h|w|ArrowLeft|ArrowRight))$/,
  linux: /^ctrl\+shift\+([nptwq]|Tab|PageUp|PageDown)$/,
};

/** Ctrl+Shift with these is a control character, or moves by words in editors. */
const shiftedTerminalKeys = /^ctrl\+shift\+([26/-]|Space|Arrow\w+|Home|End)$/;

/** Why `command` cannot have `chord`, or "". */
export function refusal(command: Command, chord: string, platform: Platform, bound: Map<Command, string>): string {
  const label = chordLabel(chord, platform);
  if (command.fixed) return `“${command.title}” keeps its key.`;
  if (keptByBrowsers[platform].test(chord)) return `${label} belongs to the browser or the system.`;
  const isFree = chord.includes("cmd+") || (/^ctrl\+(alt\+)?shift\+/.test(chord) && !shiftedTerminalKeys.test(chord));
  const isDraftKey = command.scope === "draft" && /^(ctrl|alt)\+/.test(chord);
  if (!isFree && !isDraftKey && chord !== defaultChord(command, platform)) {
    return `${label} belongs to the terminal. Use ${platform === "linux" ? "Ctrl+Shift" : "⌘"} with a key.`;
  }
  for (const [other, taken] of bound) {
    const asShipped = chord === defaultChord(command, platform) && chord === defaultChord(other, platform);
    if (other !== command && taken === chord && !asShipped) return `${label} is already “${other.title}”.`;
  }
  return "";
}
