// Ties the page to hesper-app's window. app/window/walls.go is the other side.
import { computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import { bindings, commands, handlerOf, isEnabled } from "../commands/registry";
import { host } from "../state/host";
import { clipboard } from "../terminal/clipboard";

interface DroppedFile {
  Name: string;
  Type: string;
  /** In base64; null for an empty file. */
  Content: string | null;
  X: number;
  Y: number;
}

let onClipboard = (_text: string): void => {};

/** What the app calls. */
const app = {
  clipboard: (text: string): void => onClipboard(text),
  /** A menu's key goes back to the page as a key, so that dialogs and the shortcut recorder get it. */
  press(chord: string): void {
    const parts = chord.split("+");
    const key = parts.pop() ?? "";
    const event = new KeyboardEvent("keydown", {
      key,
      code: /^[a-z]$/.test(key) ? `Key${key.toUpperCase()}` : "",
      ctrlKey: parts.includes("ctrl"),
      altKey: parts.includes("alt"),
      shiftKey: parts.includes("shift"),
      metaKey: parts.includes("cmd"),
      bubbles: true,
      cancelable: true,
    });
    const isFree = (document.activeElement ?? document.body).dispatchEvent(event);
    if (isFree && key === "z") document.execCommand(event.shiftKey ? "redo" : "undo");
  },
  drop({ Name, Type, Content, X, Y }: DroppedFile): void {
    const dataTransfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(Content ?? ""), (byte) => byte.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], Name, { type: Type }));
    document.elementFromPoint(X, Y)?.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  },
};

declare global {
  var hesperApp: typeof app;
  var webkit: { messageHandlers: { external?: { postMessage(text: string): void } } } | undefined;
  var _wails: { handlePlatformFileDrop?(paths: string[], x: number, y: number): void } | undefined;
}

const send = (text: string) => globalThis.webkit?.messageHandlers.external?.postMessage(text);
const tell = (type: string, more: object = {}) => send(JSON.stringify({ type, ...more }));

/** Keeps the menu bar's keys, ticks and greyed items true. */
function followCommands(): void {
  effect(() => tell("keys", { keys: Object.fromEntries([...bindings.value].map(([{ id }, chord]) => [id, chord])) }));
  // No signal says which components offer commands, or whether text is selected. Both change with these events.
  const touched = signal(0);
  for (const type of ["focusin", "focusout", "pointerup", "keyup"]) {
    addEventListener(type, () => setTimeout(() => touched.value++), { capture: true });
  }
  const ids = commands.map(({ id }) => id);
  const states = computed(() => {
    touched.value;
    const checked = ids.filter((id) => handlerOf(id)?.checked?.());
    return JSON.stringify({ enabled: ids.filter(isEnabled), checked });
  });
  // Wails handles messages side by side, so each says how new it is.
  let serial = Date.now();
  states.subscribe((text) => tell("states", { ...JSON.parse(text), serial: serial++ }));
}

export function joinApp(title: ReadonlySignal<string>): void {
  globalThis.hesperApp = app;
  globalThis._wails ??= {};
  globalThis._wails.handlePlatformFileDrop = (paths, x, y) => tell("drop", { paths, x, y });
  host.openWindow = (fragment) => {
    tell("window", { text: fragment });
    return true;
  };
  host.closeWindow = () => tell("close");
  host.openLink = (url) => tell("link", { text: url });
  clipboard.write = async (text) => tell("copy", { text });
  const readImage = clipboard.read;
  clipboard.read = async () => {
    const text = await new Promise<string>((resolve) => {
      onClipboard = resolve;
      tell("paste");
    });
    return text ? [{ types: ["text/plain"], getType: async () => new Blob([text]) }] : readImage();
  };
  title.subscribe((text) => tell("title", { text }));
  followCommands();
  // Wails holds scripts back until its own runtime, which the page does not load, says this.
  send("wails:runtime:ready");
}
