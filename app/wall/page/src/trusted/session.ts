// The token never leaves this module. It is kept in localStorage, which belongs
// to this exact origin, port included, and is shared by the wall's windows.

const key = "token";
const authorization = () => ({ Authorization: `Bearer ${localStorage.getItem(key)}` });

/** Swaps a one-use ticket for a token. A spent ticket leaves an earlier token in place. */
export async function redeem(ticket: string): Promise<void> {
  const response = await fetch("/ticket", { method: "POST", body: ticket, headers: authorization() });
  if (response.ok) localStorage.setItem(key, await response.text());
}

/** Tells a daemon that refuses the token from one that is not there. */
export async function isRefused(): Promise<boolean> {
  const response = await fetch("/private/session", { headers: authorization() }).catch(() => null);
  return response?.status === 401;
}

/** Calls `listener` when another window has got a new token. */
export function onNewToken(listener: () => void): void {
  addEventListener("storage", (event) => event.key === key && listener());
}

export function openSocket(name: "rpc" | "terminals"): WebSocket {
  const socket = new WebSocket(`ws://${location.host}/private/${name}`, [
    "hesper",
    `token.${localStorage.getItem(key)}`,
  ]);
  socket.binaryType = "arraybuffer";
  return socket;
}

/** Stores a file on the daemon's machine, and gives its path there. */
export async function upload(file: File): Promise<string> {
  if (file.size > 50e6) throw new Error(`${file.name} is over the limit of 50 MB.`);
  const request = { method: "POST", body: file, headers: authorization() };
  const response = await fetch(`/private/files?${new URLSearchParams({ name: file.name })}`, request).catch(() => {
    throw new Error(`${file.name} cannot be read, or the daemon is not running. Folders cannot be attached.`);
  });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}
