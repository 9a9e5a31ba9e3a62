import { Ellipsis, Plus, RotateCcw, Server, WifiOff, X } from "icons";
import type { Forward, Machine } from "../../api";
import { run } from "../../commands/registry";
import { host } from "../../state/host";
import { agents, machines as members } from "../../state/pool";
import { PairDialog } from "../../trusted/pairing";
import { call } from "../../trusted/rpc";
import { count, StateIcon, when } from "../../ui/agent";
import { Button, IconButton, Page } from "../../ui/controls";
import { openMenu } from "../../ui/menu";
import { useQuery } from "../../ui/query";
import { attempt } from "../../ui/toasts";
import { takeOver } from "../move";
import type { Surface } from "../surface";
import { canDrain, drain, machineItems } from "./actions";
import { gigabytes } from "./vitals";
import "./machines.css";

function link({ self, online, path, roundTripMs, lastSeen }: Machine): string {
  if (self) return "This machine";
  if (!online) return lastSeen ? `Offline since ${when(lastSeen)}` : "Offline";
  return `${path === "relay" ? "Through a relay" : "Direct"}${roundTripMs ? ` · ${roundTripMs.toFixed(roundTripMs < 10 ? 1 : 0)} ms` : ""}`;
}

function rights({ control, controlsUs }: Machine): string {
  if (control) return controlsUs ? "Both ways" : "You control it";
  return controlsUs ? "It controls this machine" : "None";
}

function Card({ machine, forwards, onForward }: { machine: Machine; forwards: Forward[]; onForward(): void }) {
  const { name, self, online, cpus, load = 0, battery } = machine;
  const own = agents.value.filter((agent) => agent.machineId === machine.id);
  const working = own.filter((agent) => agent.state === "working").length;
  const menu = (event: MouseEvent) => openMenu(event, name, machineItems(machine, onForward));
  const facts: Array<[string, unknown]> = [
    ["Agents", `${own.length}${working && online ? ` · ${working} working` : ""}`],
    ["Load", online && cpus && `${load.toFixed(2)} on ${count(cpus, "core")}`],
    ["Memory", online && machine.freeMemory && `${gigabytes(machine.freeMemory)} free`],
    ["Battery", online && battery && `${battery.percent}%${battery.onBattery ? "" : ", plugged in"}`],
    [
      "System",
      machine.os && `${machine.os === "darwin" ? "macOS" : "Linux"} ${machine.arch} · Hesper ${machine.version}`,
    ],
    ["CLIs", cpus && (machine.clis?.join(", ") || "None installed")],
    ["Control", !self && rights(machine)],
    ["Problem", machine.problem],
  ];
  return (
    <section class="card machine" aria-label={name} onContextMenu={menu}>
      <div class="machine-head">
        {online ? <Server size={18} /> : <WifiOff size={18} class="muted" />}
        <div class="grow">
          <h3 class="clip">{name}</h3>
          <p class="clip muted">{link(machine)}</p>
        </div>
        {canDrain(machine) && <Button onClick={() => attempt(drain(machine))}>Drain…</Button>}
        <IconButton icon={Ellipsis} label={`Actions for ${name}`} aria-haspopup="menu" onClick={menu} />
      </div>
      <dl>
        {facts
          .filter(([, value]) => value)
          .map(([term, value]) => (
            <div key={term}>
              <dt class="muted">{term}</dt>
              <dd class="grow">
                {String(value)}
                {term === "Load" && (
                  <div class="load" aria-hidden="true">
                    <div style={{ width: `${Math.min(100, (load / (cpus || 1)) * 100)}%` }} />
                  </div>
                )}
              </dd>
            </div>
          ))}
      </dl>
      {forwards.map(({ localPort, port, url, problem }) => (
        <div key={localPort} class="machine-row">
          <Button kind="quiet" title={problem} onClick={() => host.openLink(url)}>
            localhost:{localPort} → {name}:{port}
          </Button>
          <span class="clip grow danger-text">{problem}</span>
          <IconButton
            icon={X}
            label={`Remove the forward of port ${port}`}
            onClick={() => attempt(call("forwards.remove", { localPort }).then(onForward))}
          />
        </div>
      ))}
      {!online &&
        own
          .filter((agent) => agent.labels?.standby)
          .map((agent) => (
            <div key={agent.id} class="machine-row">
              <StateIcon agent={agent} />
              <span class="clip grow">{agent.name}</span>
              <Button onClick={() => attempt(takeOver(agent))}>Take over…</Button>
            </div>
          ))}
    </section>
  );
}

function View() {
  // Load is asked for when something changes or the person asks, never on a timer.
  const asked = useQuery("machines.list", {}, members.value);
  const forwards = useQuery("forwards.list", {});
  const tools = (
    <>
      <span class="grow" />
      <IconButton icon={RotateCcw} label="Refresh" onClick={asked.reload} />
      <Button icon={Plus} onClick={() => run("open.pair")}>
        Pair a machine
      </Button>
    </>
  );
  return (
    <Page title="Machines" tools={tools}>
      <div class="page-body">
        <div class="machines">
          {members.value.map((member) => (
            <Card
              key={member.id}
              machine={{
                ...member,
                ...asked.data?.find(({ id, online }) => id === member.id && online === member.online),
              }}
              forwards={forwards.data?.filter(({ machineId }) => machineId === member.id) ?? []}
              onForward={forwards.reload}
            />
          ))}
        </div>
      </div>
    </Page>
  );
}

export const machines: Surface = { id: "machines", kind: "page", View, nav: { title: "Machines", icon: Server } };
export const pair: Surface = { id: "pair", kind: "dialog", View: PairDialog };
