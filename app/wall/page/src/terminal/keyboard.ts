import type { Encoder } from "./ghostty";
import { Mode, type ModeScanner } from "./modes";

/** What input needs to know about the program in a terminal. */
export interface Program {
  encoder: Encoder;
  modes: ModeScanner;
  kittyFlags(): number;
  /** Sends a report, which is dropped unremarked when there is no way to the program. */
  send(text: string): void;
  /** Sends what the person typed, and shows where it goes. */
  type(text: string): void;
}

/** Text as a paste. Control characters are dropped, so that it cannot end the paste early or act as keys. */
export function pasted(text: string, bracketed: boolean): string {
  const plain = text.replace(/\r?\n/g, "\r").replace(/[^\P{Cc}\t\r]/gu, "");
  return bracketed ? `\x1b[200~${plain}\x1b[201~` : plain;
}

/** Arrow, Home and End keys in the form that the program asked for. */
export const cursorKey = (sequence: string, modes: ModeScanner): string =>
  modes.has(Mode.applicationCursor) && sequence.length === 3 && /\[[A-DHF]$/.test(sequence)
    ? `\x1bO${sequence[2]}`
    : sequence;

/** Line editing that every Mac text field has. */
const macEditing: Record<string, string> = {
  "meta ArrowLeft": "\x01",
  "meta ArrowRight": "\x05",
  "meta Backspace": "\x15",
  "alt ArrowLeft": "\x1bb",
  "alt ArrowRight": "\x1bf",
};

/** The bytes for a key event, or "" when it is the browser's or will arrive as text. */
export function encodeKey(event: KeyboardEvent, program: Program, isMac: boolean): string {
  const { key, altKey, ctrlKey, metaKey, shiftKey } = event;
  const isDown = event.type === "keydown";
  // Safari ends a composition before it reports the Enter that ended it, with this code.
  if (event.isComposing || event.keyCode === 229 || key === "Dead") return "";
  if (isMac && isDown && !ctrlKey && !shiftKey && altKey !== metaKey) {
    const editing = macEditing[`${metaKey ? "meta" : "alt"} ${key}`];
    if (editing) return editing;
  }
  const composes = event.getModifierState("AltGraph") || (isMac && altKey && !ctrlKey);
  if (metaKey || (composes && [...key].length === 1)) return "";
  const { encoder } = program;
  if (program.kittyFlags()) return encoder.mapKeyForPty(encoder.encodeKeyEvent(event));
  if (!isDown) return "";
  // Without the kitty protocol, agent CLIs read Alt+Enter as a new line.
  if (key === "Enter" && (shiftKey || altKey)) return "\x1b\r";
  if (key === "Backspace" && altKey) return "\x1b\x7f";
  if (key === "/" && ctrlKey) return "\x1f";
  return cursorKey(encoder.encodeKeyEvent(event), program.modes);
}

/** Makes a hidden text area the terminal's keyboard: keys, IME, dictation and focus reports. */
export function attachKeyboard(
  field: HTMLTextAreaElement,
  program: Program,
  isMac: boolean,
  signal: AbortSignal,
): void {
  const on = <K extends keyof HTMLElementEventMap>(type: K, listener: (event: HTMLElementEventMap[K]) => void) =>
    field.addEventListener(type, listener, { signal });
  // A release is reported only for a press that the terminal got, not for a shortcut's.
  const pressed = new Set<string>();
  const onKey = (event: KeyboardEvent) => {
    if (event.type === "keyup" && !pressed.delete(event.code)) return;
    // An Enter that is still held from the palette would accept whatever dialog is showing.
    if (event.repeat && event.key === "Enter" && !pressed.has(event.code)) return event.preventDefault();
    const bytes = encodeKey(event, program, isMac);
    if (!bytes) return;
    if (event.type === "keydown") pressed.add(event.code);
    event.preventDefault();
    program.type(bytes);
  };
  const flush = () => {
    if (field.value) program.type(field.value.replaceAll("\n", "\r"));
    field.value = "";
  };
  on("keydown", onKey);
  on("keyup", onKey);
  on("beforeinput", (event) => {
    if (event.inputType === "deleteContentBackward" && !field.value) program.type("\x7f");
  });
  on("input", (event) => (event as InputEvent).isComposing || flush());
  on("compositionstart", () => field.classList.add("composing"));
  on("compositionend", () => {
    field.classList.remove("composing");
    flush();
  });
  on("focus", () => program.modes.has(Mode.focus) && program.send("\x1b[I"));
  on("blur", () => program.modes.has(Mode.focus) && program.send("\x1b[O"));
}
