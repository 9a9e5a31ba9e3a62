// Runs before an edited wall, and is no part of its source. It tells the daemon
// how the wall started, and in a preview does the errands of the editing agent.
import { takeErrands } from "./errands";

const { version, takes } = document.currentScript?.dataset ?? {};
const framed = parent !== window;
let settled = false;

/** Lets a preview take the place of the last without its terminals blinking, unless they are slow to come. */
async function tilesDrawn(): Promise<void> {
  const isDrawn = () =>
    document.querySelector(".wall") && ![...hesper.terminals.values()].some((terminal) => terminal.awaitsPicture);
  for (const until = Date.now() + 500; Date.now() < until && !isDrawn(); ) {
    await new Promise((resolve) => setTimeout(resolve, 4));
  }
}

async function settle(problem: string): Promise<void> {
  if (settled) return;
  settled = true;
  const reported = fetch("/booted", { method: "POST", body: JSON.stringify({ version, problem }) });
  if (problem)
    await reported; // the daemon then serves the version before
  else if (framed) await tilesDrawn().catch(() => {}); // an edited wall may have other terminals
  if (framed) parent.postMessage({ version, problem }, "*");
  else if (problem) location.reload();
}

addEventListener("error", (event) => settle(event.message || "it threw"));
const patience = setTimeout(settle, Number(takes), "it showed nothing");
const firstRender = new MutationObserver(() => {
  if (!globalThis.hesper || !document.body?.childElementCount) return;
  firstRender.disconnect();
  clearTimeout(patience);
  setTimeout(settle, 0, ""); // after the rest of the script, which may still throw
});
firstRender.observe(document, { childList: true, subtree: true });
if (framed) takeErrands();
