// The preview of edits to the wall: a frame on another origin, whose token is
// read-only, under a bar that belongs to this page.
import "./preview.css";
import { signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import type { WallEdits, WallErrand } from "../api";
import { run, useCommands } from "../commands/registry";
import { queue } from "../state/pool";
import { Button } from "../ui/controls";
import { attempt } from "../ui/toasts";
import { call, follow } from "./rpc";

export const edits = signal<WallEdits | undefined>(undefined);

const ownVersion = document.querySelector<HTMLElement>("script[data-version]")?.dataset.version ?? "";
const isStock = location.pathname.startsWith("/stock/");

// A preview cannot type, so it takes the keyboard only once the person has gone into it.
if (parent !== window) {
  const { focus } = HTMLElement.prototype;
  HTMLElement.prototype.focus = function (options) {
    if (document.hasFocus()) focus.call(this, options);
  };
}

/** Holds the frames. A new version loads out of sight, and takes the old one's place once it has started. */
class Stage {
  readonly #element: HTMLElement;
  readonly #errands: WallErrand[] = [];
  #latest?: HTMLIFrameElement;
  #wanted = "";

  constructor(element: HTMLElement) {
    this.#element = element;
  }

  async show(version: string): Promise<void> {
    if (version === this.#wanted) return;
    this.#wanted = version;
    if (this.#latest?.inert) this.#latest.remove();
    this.#latest = undefined;
    if (!version) return this.#element.replaceChildren();
    const { url } = await call("wall.preview", {});
    if (version !== this.#wanted) return;
    this.#latest = Object.assign(document.createElement("iframe"), { title: "Preview of the wall", inert: true });
    this.#latest.sandbox.value = "allow-scripts allow-same-origin allow-forms";
    this.#latest.src = url;
    this.#element.append(this.#latest);
  }

  send(...errands: WallErrand[]): void {
    this.#errands.push(...errands);
    const frame = this.#latest;
    if (!frame || frame.inert) return;
    for (const errand of this.#errands.splice(0)) frame.contentWindow?.postMessage(errand, new URL(frame.src).origin);
  }

  readonly hear = ({ source, data }: MessageEvent): void => {
    const frame = this.#latest;
    if (!frame || source !== frame.contentWindow) return;
    if (data.id) void attempt(call("wall.errandDone", { id: data.id, result: data.result, error: data.error }));
    else if (!data.problem) {
      for (const older of [...this.#element.children]) if (older !== frame) older.remove();
      frame.inert = false;
      this.send();
    }
  };
}

function follower(stage: Stage): () => void {
  addEventListener("message", stage.hear);
  const stops = [
    follow("wall.watch", {}, (now) => {
      edits.value = now;
      if (parent !== window || isStock) return;
      if (now.kept !== ownVersion) location.reload();
      else void attempt(stage.show(now.preview));
    }),
    () => removeEventListener("message", stage.hear),
  ];
  if (parent === window && !isStock) stops.push(follow("wall.errands", {}, (errand) => stage.send(errand)));
  return () => {
    for (const stop of stops) stop();
  };
}

export function Preview() {
  const frames = useRef<HTMLDivElement>(null);
  const [aside, setAside] = useState(false);
  useEffect(() => (frames.current ? follower(new Stage(frames.current)) : undefined), []);
  const { preview = "", busy, problem, protected: touched } = edits.value ?? {};
  const waiting = queue.value.length;
  const atRest = aside
    ? "A changed wall waits for you to keep or undo it."
    : "This wall is read-only until you keep it.";
  const status = problem?.split("\n").join(" ") || (busy ? "An agent is still editing." : atRest);
  const answer = () => {
    setAside(true);
    run("open.inbox");
  };
  const isShown = !!preview && parent === window && !isStock;
  useEffect(() => setAside(false), [isShown]);
  const enabled = () => isShown && !busy;
  useCommands({
    "preview.keep": { enabled, run: () => attempt(call("wall.keep", { version: preview })) },
    "preview.undo": { enabled, run: () => attempt(call("wall.undo", {})) },
  });
  return (
    <section class="preview" aria-label="Preview" data-aside={aside} hidden={!isShown}>
      <div class="preview-bar">
        <strong>Preview</strong>
        <span class="clip grow muted" role="status">
          {status} {touched?.[0] && `It changes protected code: ${touched.join(", ")}.`}
        </span>
        {waiting > 0 && <Button onClick={answer}>Answer {waiting} waiting</Button>}
        <Button onClick={() => setAside(!aside)}>{aside ? "Show" : "Hide"}</Button>
        <Button disabled={busy} onClick={() => run("preview.undo")}>
          Undo
        </Button>
        <Button kind="primary" disabled={busy} onClick={() => run("preview.keep")}>
          Keep
        </Button>
      </div>
      <div class="preview-frames" ref={frames} />
    </section>
  );
}
