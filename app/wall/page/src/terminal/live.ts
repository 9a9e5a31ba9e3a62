import { signal } from "@preact/signals";
import { type Notice, Viewer, type ViewerOptions, type Watcher } from "../trusted/viewers";
import { noteEcho, noteTyping } from "./frames";
import { createEncoder, type Encoder } from "./ghostty";
import { type Program, pasted } from "./keyboard";
import { Mode, ModeScanner } from "./modes";
import { Screen, type Size } from "./screen";

/** A tile gives the agent its own size only if that is a terminal worth having. */
const smallestOwned: Size = { cols: 80, rows: 20 };
/** Scrollback is fetched when someone first looks back, so that a click costs a slow link little. */
const scrollback = { first: 200, all: 10_000 };
/** How many hidden tiles keep their last picture, to show at once when they return. */
const keptPictures = 24;
const hidden = new Set<Screen>();

export interface Role {
  visible: boolean;
  /** It takes input. */
  active: boolean;
  /** It fills the wall, and so sets the agent's size however small that is. */
  fullSize: boolean;
  /** Pixels that a bar has taken from it for now, which do not resize the agent. */
  lent: number;
  light: boolean;
}

/** An agent's terminal on a screen: paced while it is watched, live while it takes input, closed while hidden. */
export class LiveTerminal implements Program, Watcher {
  readonly screen: Screen;
  readonly link = signal<Notice | null>(null);
  encoder!: Encoder;
  modes!: ModeScanner;
  onClipboard = (_text: string): void => {};
  onUndelivered = (): void => {};

  private viewer?: Viewer;
  private role: Role = { visible: false, active: false, fullSize: false, lent: 0, light: false };
  private scrollback = scrollback.first;
  private size: Size = { cols: 120, rows: 40 };
  /** While this viewer sets the agent's size: the size it found, and the width it gave. */
  private loan?: { from: Size; cols: number };
  /** Writes that are still painted at once, because they may be the echo of a key. */
  private echoes = 0;
  private held?: ReturnType<typeof setTimeout>;
  private crashedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly agent: string,
    canvas: HTMLCanvasElement,
  ) {
    this.screen = new Screen(canvas);
    this.screen.onCrash = () => this.recover();
    this.screen.onLookBack = () => {
      this.scrollback = scrollback.all;
      this.sync();
    };
    this.resetModes();
  }

  setRole(change: Partial<Role>): void {
    this.role = { ...this.role, ...change };
    this.screen.active = this.role.active;
    if (!this.role.active) this.scrollback = scrollback.first;
    this.screen.invalidate();
    this.sync();
  }

  /** Tells the agent what the role and the screen's box now call for. */
  sync(): void {
    if (!this.role.visible) return this.hide();
    hidden.delete(this.screen);
    const options = this.options();
    if (options.cols) this.loan = { from: this.loan?.from ?? this.size, cols: options.cols };
    else this.returnSize();
    if (this.viewer) this.viewer.setOptions(options);
    else this.viewer = new Viewer(this.agent, options, this);
  }

  /** An agent that was widened here gets its old size back, or its tile would show only part of each line. */
  private returnSize(): void {
    const { loan, size } = this;
    if (loan && loan.cols === size.cols && loan.from.cols < size.cols) this.viewer?.resize(loan.from);
    this.loan = undefined;
  }

  reopen(): void {
    this.viewer?.close();
    this.viewer = undefined;
    this.sync();
  }

  claimSize(): void {
    this.viewer?.claimSize();
  }

  dispose(): void {
    this.setRole({ visible: false });
    hidden.delete(this.screen);
    this.screen.clear();
  }

  get awaitsPicture(): boolean {
    return this.role.visible && this.screen.isBlank;
  }

  kittyFlags(): number {
    return this.screen.kittyFlags;
  }

  send(text: string): void {
    this.deliver(text);
  }

  type(text: string): void {
    if (!this.deliver(text)) this.onUndelivered();
    this.screen.follow();
    noteTyping();
  }

  paste(text: string): void {
    if (text) this.type(pasted(text, this.modes.has(Mode.paste)));
  }

  redraw(size: Size): void {
    this.size = size;
    this.resetModes();
    this.screen.reset(size, this.role.active);
    if (this.link.peek()?.link === "failed") this.link.value = null;
  }

  output(bytes: Uint8Array): void {
    this.modes.scan(bytes);
    this.screen.write(bytes);
    if (this.modes.has(Mode.synchronized)) {
      this.screen.hold();
      this.held ??= setTimeout(() => this.show(), 150); // the program may never end its update
    } else this.show();
  }

  notice(notice: Notice): void {
    this.link.value = notice;
  }

  private deliver(text: string): boolean {
    this.echoes = 2;
    return !!this.viewer?.input(text);
  }

  private show(): void {
    if (this.held) clearTimeout(this.held);
    this.held = undefined;
    if (this.echoes-- <= 0) return this.screen.invalidate();
    this.screen.paint();
    noteEcho();
  }

  private options(): ViewerOptions {
    const { light } = this.role;
    if (!this.role.active) return { mode: "tile", light };
    const size = this.screen.naturalSize(this.role.lent);
    const owns = size && (this.role.fullSize || (size.cols >= smallestOwned.cols && size.rows >= smallestOwned.rows));
    return { mode: "live", light, scrollback: this.scrollback, ...(owns ? size : {}) };
  }

  private hide(): void {
    if (!this.viewer) return;
    this.viewer.close();
    this.viewer = undefined;
    this.screen.release();
    hidden.add(this.screen);
    for (const oldest of hidden) {
      if (hidden.size <= keptPictures) break;
      hidden.delete(oldest);
      oldest.clear();
    }
  }

  /** Output that traps the engine again and again is redrawn once a second. */
  private recover(): void {
    const wait = performance.now() - this.crashedAt < 2000 ? 1000 : 0;
    this.crashedAt = performance.now();
    setTimeout(() => this.reopen(), wait);
  }

  private resetModes(): void {
    const { screen } = this;
    this.encoder = createEncoder({
      sendReply: (report) => this.send(report),
      positionToCell: (event) => screen.cellAt(event),
      getWheelCellMetrics: () => ({ cellWidth: screen.cell.width, cellHeight: screen.cell.height, cols: 80, rows: 24 }),
      getKittyKeyboardFlags: () => screen.kittyFlags,
    });
    const { encoder } = this;
    this.modes = new ModeScanner(
      (mode, on) => {
        if (mode !== 9 && (mode < 1000 || mode > 1016)) return;
        // Resetting an unused format must not undo the one in use.
        encoder.filterOutput(`\x1b[?${mode}${on ? "h" : "l"}${this.modes.has(1006) ? "\x1b[?1006h" : ""}`);
      },
      (text) => this.role.active && this.onClipboard(text),
    );
  }
}
