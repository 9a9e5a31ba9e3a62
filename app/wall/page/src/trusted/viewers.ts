// Terminal viewers, all on one WebSocket. app/wall/terminals.go has the format.
import type { Error as ApiError } from "../api";
import { connection } from "./rpc";
import { openSocket } from "./session";

export interface ViewerOptions {
  mode: "tile" | "live";
  /** The size that a live viewer gives the agent. Left out, the agent keeps its own. */
  cols?: number;
  rows?: number;
  scrollback?: number;
  /** Whether the agent is told that its terminal is light. */
  light: boolean;
}

export interface Notice {
  link: "connected" | "reconnecting" | "asleep" | "moving" | "ended" | "failed";
  text: string;
}

export interface Watcher {
  redraw(size: { cols: number; rows: number }): void;
  output(bytes: Uint8Array): void;
  notice(notice: Notice): void;
}

const headerSize = 5;
const largestInput = 1 << 16;
const messageCost = 1 << 14;
const reportEvery = 1 << 17;
const encoder = new TextEncoder();
const decoder = new TextDecoder();
const viewers = new Map<number, Viewer>();
let socket: WebSocket | undefined;
let lastChannel = 0;

function send(kind: string, channel: number, payload: Uint8Array = new Uint8Array()): boolean {
  if (socket?.readyState !== WebSocket.OPEN) return false;
  const message = new Uint8Array(headerSize + payload.length);
  message[0] = kind.charCodeAt(0);
  new DataView(message.buffer).setUint32(1, channel);
  message.set(payload, headerSize);
  socket.send(message);
  return true;
}

const kindOf = (message: DataView) => String.fromCharCode(message.getUint8(0));
const json = (value: unknown) => encoder.encode(JSON.stringify(value));

function receive(message: DataView): void {
  if (kindOf(message) !== "b") return viewers.get(message.getUint32(1))?.receive(message);
  for (let at = headerSize; at < message.byteLength; at += 4 + message.getUint32(at)) {
    receive(new DataView(message.buffer, at + 4, message.getUint32(at)));
  }
}

function dial(): void {
  if (socket || connection.peek() === "lost" || connection.peek() === "refused") return;
  socket = openSocket("terminals");
  socket.onopen = () => {
    for (const viewer of viewers.values()) viewer.open();
  };
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => receive(new DataView(data));
  socket.onclose = () => {
    socket = undefined;
    if (connection.peek() === "open") setTimeout(dial, 500);
  };
}

export function connectViewers(): void {
  connection.subscribe(dial);
}

/** One agent's terminal. It is opened again, and so redrawn, on every new connection. */
export class Viewer {
  private readonly channel = ++lastChannel;
  private unreported = 0;
  private failed = false;

  constructor(
    private readonly agent: string,
    private options: ViewerOptions,
    private readonly watcher: Watcher,
  ) {
    viewers.set(this.channel, this);
    this.open();
  }

  open(): void {
    this.unreported = 0;
    this.failed = false;
    send("o", this.channel, json({ agent: this.agent, ...this.options }));
  }

  /** A redraw follows a change. */
  setOptions(options: ViewerOptions): void {
    if (JSON.stringify(options) === JSON.stringify(this.options)) return;
    this.options = options;
    send("s", this.channel, json(options));
  }

  /** Takes the agent's size back from whichever viewer has it, if this one has a size. */
  claimSize(): void {
    if (this.options.cols) this.resize(this.options);
  }

  resize({ cols, rows }: { cols?: number; rows?: number }): void {
    send("z", this.channel, json({ cols, rows }));
  }

  /** Returns false when there is no way to the agent. */
  input(text: string): boolean {
    const bytes = encoder.encode(text);
    for (let at = 0; at < bytes.length; at += largestInput) {
      if (this.failed || !send("i", this.channel, bytes.subarray(at, at + largestInput))) return false;
    }
    return true;
  }

  close(): void {
    if (viewers.delete(this.channel)) send("c", this.channel);
  }

  receive(message: DataView): void {
    const kind = kindOf(message);
    const start = headerSize + (kind === "r" ? 4 : 0);
    const payload = new Uint8Array(message.buffer, message.byteOffset + start, message.byteLength - start);
    if (kind === "n") return this.watcher.notice(JSON.parse(decoder.decode(payload)));
    if (kind === "c") {
      this.failed = true;
      const error: ApiError = JSON.parse(decoder.decode(payload));
      return this.watcher.notice({ link: "failed", text: error.message });
    }
    if (kind === "r") this.watcher.redraw({ cols: message.getUint16(5), rows: message.getUint16(7) });
    this.watcher.output(payload);
    this.unreported += payload.length + messageCost;
    if (this.unreported < reportEvery) return;
    const count = new Uint8Array(4);
    new DataView(count.buffer).setUint32(0, this.unreported);
    this.unreported = 0;
    send("a", this.channel, count);
  }
}
