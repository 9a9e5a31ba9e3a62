import assert from "node:assert/strict";
import type { Machine } from "../../src/api";
import { tour } from "../hand";
import { eventually, laptop, studio } from "../lab";

tour("a machine is paired, renamed, forwarded to, drained, taken over from and removed", async (hand, wall) => {
  const { page } = wall;
  await wall.open();
  await hand.run("open.pair");
  const other = studio.do("run", "sh", "-c", "echo y | hesperctl pair --json >steps");
  const { invite } = await eventually(async () => JSON.parse(await studio.do("run", "head", "-1", "steps")));
  await hand.submit(invite, "Pair");
  await hand.button("The codes match");
  await other;
  await wall.sees("Paired with studio");

  const card = (name: string) => page.getByRole("region", { name, exact: true });
  const menu = (name: string, item: string) => hand.menu(wall.button(`Actions for ${name}`), item);
  await hand.run("open.machines");
  await menu("studio", "May control laptop");
  await card("studio").getByText("You control it").waitFor();
  await menu("studio", "May control laptop");
  await hand.confirm("Allow control");
  await card("studio").getByText("Both ways").waitFor();
  await menu("studio", "Rename…");
  await hand.submit("attic", "Rename");
  await menu("attic", "Forward a port…");
  await hand.submit("4321", "Forward");
  await wall.button(/→ attic:4321/).waitFor();
  await wall.isAccessible();
  await hand.button("Remove the forward of port 4321");
  await eventually(async () => assert.deepEqual(await laptop.json("forwards", "ls"), []));

  const agent = await laptop.start("claude", "survivor", "@say Still here.");
  await laptop.ctl("wait", agent.id, "--until", "done");
  await menu("laptop", "Drain…");
  await hand.confirm("Drain");
  await wall.sees("Moved 1 agent off laptop");
  await menu("attic", "Show its agents");
  await hand.on(agent, "open.move");
  await hand.pick("Keep a standby on laptop");
  await eventually(async () => assert.ok((await laptop.json("show", agent.id)).labels?.standby));

  await studio.do("kill");
  await hand.run("open.machines");
  await hand.button("Take over…", card("attic"));
  await wall.isAccessible();
  await hand.confirm("Take over");
  await eventually(async () => assert.equal((await laptop.json("show", agent.id)).machine, "laptop"));
  await menu("attic", "Remove from the pool…");
  await hand.confirm("Remove");
  await card("attic").waitFor({ state: "detached" });
  assert.equal((await laptop.json<Machine[]>("machines")).length, 1);
  await menu("laptop", "Show its agents");
  await wall.shows(agent, /Still here/);
});
