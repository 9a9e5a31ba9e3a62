// System notifications in a browser. The native window has its own.
import { effect, signal } from "@preact/signals";
import type { Agent } from "../api";
import { handle } from "../commands/registry";
import { isApp } from "../state/host";
import { agents, isNotice, loaded, queue } from "../state/pool";
import { requestLine } from "../ui/agent";
import { toast } from "../ui/toasts";
import { open } from "./routes";

const key = "notify";

const isReady = ({ state, unread, labels }: Agent) => state === "done" && unread && labels?.review;

/** The tag makes one notification of those that several windows post. */
const waiting = () => [
  ...queue.value.map((agent) => ({
    tag: `${agent.id} ${agent.attention?.id}`,
    title: isNotice(agent) ? agent.name : `${agent.name} needs you`,
    body: requestLine(agent),
    route: `${isNotice(agent) ? "inbox" : "agent"}?agent=${agent.id}`,
  })),
  ...agents.value.filter(isReady).map((agent) => ({
    tag: `${agent.id} turn ${agent.turns}`,
    title: `${agent.name} is ready to review`,
    body: agent.summary,
    route: `review?agent=${agent.id}`,
  })),
];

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
    for (const { tag, title, body, route } of waiting()) {
      let notification = before?.get(tag);
      if (before && !before.delete(tag) && wanted.peek() && !document.hasFocus()) {
        notification = new Notification(title, { body, tag });
        notification.onclick = () => {
          window.focus();
          open(route);
        };
      }
      known.set(tag, notification);
    }
    for (const answered of before?.values() ?? []) answered?.close();
  });
}
