import type { Machine } from "../../api";
import { host } from "../../state/host";
import { agents, machines, thisMachine } from "../../state/pool";
import { showOnly } from "../../state/view";
import { revoke, setControl } from "../../trusted/rights";
import { call } from "../../trusted/rpc";
import { count } from "../../ui/agent";
import type { MenuItem } from "../../ui/menu";
import { ask, confirm } from "../../ui/prompts";
import { attempt, toast, withProgress } from "../../ui/toasts";

export const canDrain = ({ id, online, self, control }: Machine): boolean =>
  online &&
  (self || control) &&
  machines.value.some((other) => other.id !== id && other.online) &&
  agents.value.some((agent) => agent.machineId === id);

export async function drain({ id, name }: Machine): Promise<void> {
  const text = "Each agent that can move goes to the best other machine when its turn ends.";
  if (!(await confirm({ title: `Drain ${name}?`, text, action: "Drain" }))) return;
  const results =
    (await withProgress(`Draining ${name}`, (options) => call("machines.drain", { machine: id }, options))) ?? [];
  const left = results.filter(({ outcome }) => outcome !== "moved");
  const detail = left.map((result) => `${result.name}: ${result.reason}`).join("\n");
  toast({
    text: `Moved ${count(results.length - left.length, "agent")} off ${name}`,
    detail,
    lasting: left.length > 0,
  });
}

export function machineItems(machine: Machine, onForward?: () => void): MenuItem[] {
  const { id, name, self, online } = machine;
  const rename = async () => {
    const next = await ask({ title: `Rename ${name}`, label: "Name", value: name, action: "Rename" });
    if (next) await call("machines.rename", { machine: id, name: next });
  };
  const forward = async () => {
    const port = await ask({ title: `Forward a port of ${name}`, label: "Port, such as 3000", action: "Forward" });
    if (!port) return;
    const { localPort, url } = await call("forwards.add", { machine: id, port: Number(port) || 0 });
    onForward?.();
    toast({
      text: `localhost:${localPort} leads to ${name}:${port}`,
      action: { label: "Open", run: () => host.openLink(url) },
    });
  };
  const usable = online && (self || machine.control);
  return [
    { title: "Show its agents", run: () => showOnly({ machine: name }) },
    usable && { title: "Rename…", run: () => attempt(rename()) },
    usable && !self && { title: "Forward a port…", run: () => attempt(forward()) },
    canDrain(machine) && { title: "Drain…", run: () => attempt(drain(machine)) },
    !self && {
      title: `May control ${thisMachine.value?.name}`,
      group: "trust",
      checked: machine.controlsUs,
      run: () => attempt(setControl(machine, !machine.controlsUs)),
    },
    !self && { title: "Remove from the pool…", group: "trust", run: () => attempt(revoke(machine)) },
  ].filter((item) => !!item);
}
