// The daemon's operations, over a connection that comes back by itself.
import { signal } from "@preact/signals";
import type { Error as ApiError, Calls, Feeds, Step } from "../api";
import { isRefused, onNewToken, openSocket } from "./session";

export const connection = signal<"connecting" | "open" | "lost" | "refused">("connecting");

/** An operation's failure, with its code and what to try next. */
export class Failure extends Error {
  readonly code: string;
  readonly hint?: string;

  constructor({ code, message, hint }: ApiError) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

interface Pending {
  resolve(result: never): void;
  reject(error: Failure): void;
  onItem?(item: never): void;
}

export interface CallOptions<Item = Step> {
  onItem?(item: Item): void;
  signal?: AbortSignal;
}

const largestMessage = 4 << 20;
const pending = new Map<number, Pending>();
let socket: WebSocket | undefined;
let lastId = 0;

function receive(line: string): void {
  const { id, result, error, params } = JSON.parse(line);
  if (params) return pending.get(params.id)?.onItem?.(params.item as never);
  const waiting = pending.get(id);
  pending.delete(id);
  if (error) waiting?.reject(new Failure(error.data));
  else waiting?.resolve(result as never);
}

function dial(attempt: number): void {
  let failures = attempt;
  socket = openSocket("rpc");
  socket.onopen = () => {
    failures = 0;
    connection.value = "open";
  };
  socket.onmessage = (event) => receive(event.data);
  socket.onclose = async () => {
    if (connection.value === "open") connection.value = "lost";
    const message = "The connection to the daemon was lost before it answered.";
    for (const waiting of pending.values()) waiting.reject(new Failure({ code: "unavailable", message }));
    pending.clear();
    connection.value = (await isRefused()) ? "refused" : "lost";
    if (connection.value === "lost") setTimeout(() => dial(failures + 1), Math.min(2000, 100 * 2 ** failures));
  };
}

export function connect(): void {
  dial(0);
  onNewToken(() => connection.value === "refused" && location.reload());
}

function request<Result, Item>(method: string, params: unknown, options: CallOptions<Item>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const id = ++lastId;
    const line = `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;
    if (connection.peek() !== "open") {
      throw new Failure({
        code: "unavailable",
        message: "The daemon is not running.",
        hint: "any hesperctl command starts it",
      });
    }
    if (line.length * 3 >= largestMessage && new Blob([line]).size >= largestMessage) {
      throw new Failure({ code: "too_large", message: "That is over the limit of 4 MiB." });
    }
    pending.set(id, { resolve, reject, onItem: options.onItem });
    socket?.send(line);
    options.signal?.addEventListener("abort", () => {
      if (!pending.delete(id)) return;
      socket?.send(`${JSON.stringify({ jsonrpc: "2.0", method: "$/cancel", params: { id } })}\n`);
      reject(new Failure({ code: "cancelled", message: "Cancelled." }));
    });
  });
}

/** Runs an operation once. `onItem` gets its progress. */
export const call = <Op extends keyof Calls>(op: Op, params: Calls[Op]["params"], options: CallOptions = {}) =>
  request<Calls[Op]["result"], Step>(op, params, options);

/** Reads a feed once, to its end. */
export const stream = <Op extends keyof Feeds>(
  op: Op,
  params: Feeds[Op]["params"],
  options: CallOptions<Feeds[Op]["result"]>,
) => request<void, Feeds[Op]["result"]>(op, params, options);

/** Follows a feed from its start on every connection, until the result is called. */
export function follow<Op extends keyof Feeds>(
  op: Op,
  params: Feeds[Op]["params"],
  onItem: (item: Feeds[Op]["result"]) => void,
  onFailure: (error: Failure) => void = (error) => console.warn(op, error.message),
): () => void {
  let current: AbortController | undefined;
  const start = () => {
    current = new AbortController();
    stream(op, params, { onItem, signal: current.signal }).catch((error: Failure) => {
      if (connection.peek() !== "open" || error.code === "cancelled") return;
      if (error.code === "busy")
        start(); // the daemon dropped a reader that fell behind
      else onFailure(error);
    });
  };
  const unsubscribe = connection.subscribe((state) => state === "open" && start());
  return () => {
    unsubscribe();
    current?.abort();
  };
}
