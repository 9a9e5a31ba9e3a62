import assert from "node:assert/strict";
import type { Ticket, WallEdits } from "../../src/api";
import { tour } from "../hand";
import { eventually, laptop, tool } from "../lab";

tour("the wall is changed, previewed, kept and put back", async (hand, wall) => {
  const { page } = wall;
  const edits = () => laptop.json<WallEdits>("wall", "changes");
  const bar = page.getByRole("region", { name: "Preview" });
  const edit = async (width: number) => {
    await laptop.do(
      "run",
      "sh",
      "-c",
      `echo '.header { border-width: ${width}px }' >>.config/hesper/wall/shell/shell.css`,
    );
    await page.locator(".preview iframe:not([inert])").waitFor();
  };
  await wall.open();
  await hand.run("open.changes");
  await hand.write("@say ready");
  await hand.pick("Have an agent do it");
  await hand.button(/^Yes/, page.locator(".tile")); // whether to trust the folder
  await laptop.ctl("wait", "say-ready", "--until", "done");
  await edit(3);
  await hand.button("Hide", bar);
  await wall.isAccessible();
  await hand.run("preview.undo");
  await bar.waitFor({ state: "hidden" });
  await edit(5);
  await hand.button("Keep", bar);
  await page.locator("script[data-version]").waitFor({ state: "attached" });
  assert.equal(await page.locator(".header").evaluate((it) => getComputedStyle(it).borderBottomWidth), "5px");
  await hand.run("open.changes");
  await hand.pick("Go back to the stock wall");
  await hand.confirm("Go back");
  await page.locator("script[data-version]").waitFor({ state: "detached" });
  await page.locator(".wall").waitFor({ state: "attached" });
  assert.equal((await edits()).kept, "");
});

tour("a team is talked to, and its ticket is sent back, approved, assigned and dropped", async (hand, wall) => {
  const { page } = wall;
  const ticket = () => laptop.json<Ticket>("tickets", "show", "T-1");
  const spec = (text: string) => tool("mcp__hesper__hesper_tickets_spec", { ticket: "T-1", text });
  await laptop.ctl("team", "up", "--kind", "claude", "--project", await laptop.do("path", "projects/api"));
  await wall.open();
  await page.getByRole("button", { name: "Team channels" }).waitFor();
  await hand.run("open.channels");
  await hand.button("team", page.getByRole("navigation", { name: "Channels" }));
  await hand.submit("Good morning", "Post");
  await hand.menu(wall.button("Open the thread").first(), "Open the thread");
  await hand.submit("And welcome", "Post");
  await page.getByRole("log", { name: "Thread" }).getByText("And welcome").waitFor();
  await wall.isAccessible();
  await hand.button("Close the thread");
  const question = { kind: "question", channel: "team", text: "Cap the pause?", choices: ["Cap it", "Leave it"] };
  await laptop.ctl("post", "zeus", `@zeus ${tool("mcp__hesper__hesper_team_post", question)}`);
  await hand.button("Cap it");
  await eventually(async () => assert.deepEqual(await laptop.json("queue"), []));
  await hand.set(page.getByLabel("Permission mode"), "Allow safe work");
  await eventually(async () => assert.match(await laptop.ctl("team", "ls"), /safe/));

  await hand.run("open.tickets");
  await hand.button("New ticket");
  await hand.submit("Back off between retries", "Open");
  const card = wall.button(/^T-1/);
  await card.waitFor();
  await laptop.ctl("post", "prometheus", `@prometheus ${spec("Wait.")}`);
  await card.getByText("Needs your approval").waitFor();
  await hand.press(card);
  await wall.button("Send back…").and(page.locator(":enabled")).waitFor();
  await hand.button("Send back…");
  await hand.submit(spec("Double the pause."), "Send back");
  await eventually(async () => assert.equal((await ticket()).spec, "Double the pause."));
  await page.locator(".team-ticket").getByText("Double the pause.", { exact: true }).first().waitFor();
  await wall.button("Approve this spec").and(page.locator(":enabled")).waitFor();
  await hand.button("Approve this spec");
  await card.getByText("With Zeus").waitFor();
  await hand.menu(card, "Assign to Atlas");
  await card.getByText("With Atlas").waitFor();
  await wall.isAccessible();
  await hand.menu(card, "Drop…");
  await hand.submit("Not now", "Drop");
  await card.getByText("Dropped").waitFor();
  await hand.menu(card, "Working log");
  await page.getByRole("log").getByText("Not now").waitFor();
  await hand.menu(wall.button("Zeus"), "Open");
  await page.locator(".tile.full").waitFor();
});
