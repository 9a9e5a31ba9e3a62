// Runs before an edited wall, and is no part of its source. It tells the daemon
// how the wall started, and in a preview does the errands of the editing agent.
import { takeErrands } from "./errands";

const { version, takes } = document.currentScript?.dataset ?? {};
const framed = parent !== window;
let settled = false;

async function settle(problem: string): Promise<void> {
  if (settled) return;
  settled = true;
  const reported = fetch("/booted", { method: "POST", body: JSON.stringify({ version, problem }) });
  if (problem) await reported; // the daemon then serves the version before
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
