import { X } from "icons";
import { agentOf } from "../../state/pool";
import { selected, selectedAgent } from "../../state/view";
import { call } from "../../trusted/rpc";
import { Picker } from "../../ui/list";
import { useQuery } from "../../ui/query";
import { attempt } from "../../ui/toasts";
import type { Surface, SurfaceProps } from "../surface";

function View({ params }: SurfaceProps) {
  const agent = agentOf(params.agent ?? selected.value);
  const { data, error } = useQuery("agents.sends", agent ? { agent: agent.id } : null, agent?.sends);
  const items = (data ?? [])
    .filter(({ state }) => state === "queued")
    .map((send) => ({
      key: send.id,
      title: send.text,
      detail: send.reason,
      icon: <X size={14} />,
      run: () => attempt(call("agents.cancelSend", { agent: send.agent, send: send.id })),
    }));
  return (
    <Picker
      label="Waiting messages"
      items={items}
      empty={error?.message ?? "No message is waiting."}
      footer={items.length > 0 && "Choose a message to cancel it."}
    />
  );
}

export const sends: Surface = { id: "sends", kind: "dialog", View, enabled: () => !!selectedAgent.value?.sends };
