import type { Agent } from "../../api";

export interface Node {
  agent: Agent;
  parent?: Agent;
  /** The line to draw at each level of indentation. */
  guides: Array<"through" | "none" | "branch" | "last">;
}

/** Lists the wanted agents and their ancestors, each before its children. An agent whose parent is gone is a root. */
export function flatten(agents: Agent[], wanted: (agent: Agent) => boolean): Node[] {
  const byId = new Map(agents.map((agent) => [agent.id, agent]));
  const kept = new Set<Agent>();
  for (const start of agents.filter(wanted)) {
    for (let agent: Agent | undefined = start; agent && !kept.has(agent); agent = byId.get(agent.parent))
      kept.add(agent);
  }
  const childrenOf = (parent?: Agent) => agents.filter((agent) => kept.has(agent) && byId.get(agent.parent) === parent);
  const below = (parent: Agent | undefined, above: Node["guides"]): Node[] =>
    childrenOf(parent).flatMap((agent, i, siblings) => {
      const isLast = i === siblings.length - 1;
      const guides: Node["guides"] = parent ? [...above, isLast ? "last" : "branch"] : [];
      return [{ agent, parent, guides }, ...below(agent, parent ? [...above, isLast ? "none" : "through"] : [])];
    });
  return below(undefined, []);
}
