// Files into an agent's terminal, and links out of it.
import type { Agent } from "../api";
import { host } from "../state/host";
import { thisMachine } from "../state/pool";
import { isLoopback } from "../terminal/links";
import { call } from "../trusted/rpc";
import { upload } from "../trusted/session";
import { count } from "../ui/agent";
import { confirm } from "../ui/prompts";
import { attempt, withProgress } from "../ui/toasts";

export function attachFiles(agent: Agent, files: File[]): void {
  if (!files.length) return;
  const what = files.length === 1 ? files[0].name : count(files.length, "file");
  const work = withProgress(`Attaching ${what}`, async (options) =>
    call("agents.attachFile", { agent: agent.id, paths: await Promise.all(files.map(upload)) }, options),
  );
  void attempt(work);
}

/** A remote agent's localhost is not ours, so its port is forwarded first. */
async function reachable(agent: Agent, url: URL): Promise<URL | undefined> {
  if (!isLoopback(url) || agent.machineId === thisMachine.value?.id) return url;
  const port = Number(url.port) || (url.protocol === "https:" ? 443 : 80);
  let forward = (await call("forwards.list", {}))?.find((f) => f.machineId === agent.machineId && f.port === port);
  if (!forward) {
    const text = `This link leads to a server on ${agent.machine}. A forward makes it reachable here until you remove it under Machines.`;
    if (!(await confirm({ title: `Forward port ${port}?`, text, action: "Forward and open" }))) return undefined;
    forward = await call("forwards.add", { machine: agent.machineId, port });
  }
  return Object.assign(new URL(url), { host: `localhost:${forward.localPort}` });
}

export async function openLink(agent: Agent, url: URL): Promise<void> {
  const target = await attempt(reachable(agent, url));
  if (target) host.openLink(target.href);
}
