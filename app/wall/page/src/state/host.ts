// What the page runs in: a browser, or the native window.
import type { Platform } from "../commands/chords";

/** The parameters that this window was opened with. They leave the address bar and its history at once. */
export function takeLaunch(): URLSearchParams {
  const launch = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", "/");
  return launch;
}

export const launch = takeLaunch();
if (launch.has("app")) sessionStorage.setItem("app", "1");

export const isMac = /Mac|iPhone|iPad/.test(navigator.platform);
/** The native window adds `app` to the fragment. */
export const isApp = sessionStorage.getItem("app") !== null;
export const platform: Platform = !isMac ? "linux" : isApp ? "mac" : "macBrowser";

/** What the page asks of whatever is around it. The native window replaces these, in trusted/native.ts. */
export const host = {
  /** Opens another window of the wall at `/#fragment`. Returns false if that was blocked. */
  openWindow: (fragment: string): boolean =>
    window.open(`/#${fragment}`, "_blank", `popup,width=${Math.min(1200, outerWidth)},height=${outerHeight}`) !== null,
  closeWindow: (): void => window.close(),
  openLink: (url: string): void => void window.open(url, "_blank", "noopener,noreferrer"),
};

/** Reads a stored object. One of another version, or a damaged one, reads as empty. */
export function recall(storage: Storage, key: string): Record<string, unknown> {
  try {
    const saved = JSON.parse(storage.getItem(key) ?? "{}");
    return saved.version === 1 ? saved : {};
  } catch {
    return {};
  }
}

export function remember(storage: Storage, key: string, value: object): void {
  storage.setItem(key, JSON.stringify({ ...value, version: 1 }));
}
