import "fonts.css";
import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/panels.css";
import { computed } from "@preact/signals";
import core from "ghostty.wasm";
import { render } from "preact";
import { isEnabled, listenForKeys, run } from "./commands/registry";
import { App } from "./shell/app";
import { notifyOfRequests } from "./shell/notifications";
import { handleSurfaces, open } from "./shell/routes";
import { reloadAfterUpgrade } from "./shell/upgrade";
import { isApp, launch, takeLaunch } from "./state/host";
import { followLook } from "./state/look";
import { agentOf, followPool, loaded, queue } from "./state/pool";
import { view } from "./state/view";
import { followTeams } from "./surfaces/team/teams";
import { setCore } from "./terminal/ghostty";
import { terminals } from "./terminal/terminal";
import { joinApp } from "./trusted/native";
import { connect, connection } from "./trusted/rpc";
import { redeem } from "./trusted/session";
import { connectViewers } from "./trusted/viewers";
import { reportWatching } from "./trusted/watching";
import { handleActions } from "./wall/actions";
import { handleNavigation } from "./wall/navigation";

/** What a window around the page, and tests, can reach as `hesper`. */
const bridge = {
  run: (command: string) => run(command),
  isEnabled,
  open,
  terminals,
};

declare global {
  var hesper: typeof bridge;
}

async function signIn(parameters: URLSearchParams): Promise<void> {
  const ticket = parameters.get("ticket");
  if (ticket) await redeem(ticket).catch(() => {}); // the connection then says what is wrong
}

function openWhenLoaded(route: string | null): void {
  let pending = route;
  loaded.subscribe((isLoaded) => {
    if (isLoaded && pending) open(pending);
    if (isLoaded) pending = null;
  });
}

const ready = Promise.all([WebAssembly.compileStreaming(fetch(core)).then(setCore), followLook()]);
await signIn(launch);
connect();
connectViewers();
followPool();
followTeams();
reportWatching();
await ready;

globalThis.hesper = bridge;
handleNavigation();
handleActions();
handleSurfaces();
notifyOfRequests();
reloadAfterUpgrade();
listenForKeys();
render(<App />, document.body);
openWhenLoaded(launch.get("open"));

// A new address for a page that is already open changes only the fragment.
addEventListener("hashchange", async () => {
  const again = takeLaunch();
  await signIn(again);
  if (connection.value === "refused") location.reload();
  else openWhenLoaded(again.get("open"));
});
// A file dropped beside a tile must not replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
const title = computed(() => {
  const waiting = queue.value.length;
  return `${waiting ? `(${waiting}) ` : ""}${agentOf(view.value.solo)?.name ?? "Hesper"}`;
});
title.subscribe((text) => {
  document.title = text;
});
if (isApp) joinApp(title);
