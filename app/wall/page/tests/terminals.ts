// What the tests of a single terminal share.
import type { Agent } from "../src/api";
import type { Wall } from "./wall";

/** Prints `output`, and then shows every byte that it is sent. */
export const recorder = (output: string) => `stty raw -echo; printf '${output}ready\\r\\n'; exec cat -v`;

/** Waits until an agent has left the width that it starts with. */
export const resized = (wall: Wall, { id }: Agent) =>
  wall.page.waitForFunction((id) => (hesper.terminals.get(id)?.screen.grid()?.cols ?? 120) !== 120, id);

/** Opens an agent at full size, once it has said "ready". */
export async function focused(wall: Wall, agent: Agent): Promise<void> {
  await wall.open("agent", agent.id);
  await wall.shows(agent, /^(\S )?ready/m);
  await resized(wall, agent);
  await wall.shows(agent, /^(\S )?ready/m);
}
