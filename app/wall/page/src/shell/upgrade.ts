import { connection } from "../trusted/rpc";

/** Reloads when the daemon comes back with another page, since this one may no longer understand it. */
export function reloadAfterUpgrade(): void {
  let own: string | null | undefined;
  connection.subscribe(async (state) => {
    if (state !== "open") return;
    const response = await fetch(import.meta.url, { cache: "no-cache" }).catch(() => null);
    if (!response) return; // the daemon has gone again
    const served = response.headers.get("ETag");
    if (own !== undefined && served !== own) location.reload();
    own = served;
  });
}
