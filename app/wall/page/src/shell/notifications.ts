// System notifications in a browser. The native window has its own.
import { effect, signal } from "@preact/signals";
import { handle } from "../commands/registry";
import { isApp } from "../state/host";
import { loaded, queue } from "../state/pool";
import { requestLine } from "../ui/agent";
import { toast } from "../ui/toasts";
import { open } from "./routes";

const key = "notify";

export function notifyOfRequests(): void {
  if (isApp || !("Notification" in globalThis)) return;
  const wanted = signal(localStorage.getItem(key) === "true");
  const toggle = async () => {
    const on = !wanted.value;
    wanted.value = on && (await Notification.requestPermission()) === "granted";
    localStorage.setItem(key, `${wanted.value}`);
    if (on && !wanted.value)
      toast({ text: "The browser does not allow notifications from this address.", failed: true });
  };
  handle({ "view.notify": { run: toggle, checked: () => wanted.value } });

  let known: Map<string, Notification | undefined> | undefined;
  effect(() => {
    if (!loaded.value) return;
    const before = known;
    known = new Map();
    for (const agent of queue.value) {
      // The tag makes one notification of those that several windows post.
      const tag = `${agent.id} ${agent.attention?.id}`;
      let notification = before?.get(tag);
      if (before && !before.delete(tag) && wanted.peek() && !document.hasFocus()) {
        notification = new Notification(`${agent.name} needs you`, { body: requestLine(agent), tag });
        notification.onclick = () => {
          window.focus();
          open(`inbox?agent=${agent.id}`);
        };
      }
      known.set(tag, notification);
    }
    for (const answered of before?.values() ?? []) answered?.close();
  });
}
