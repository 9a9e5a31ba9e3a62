// Arranging the wall: tiles, layouts, the sidebar, filters, the palette, windows, desks and keys.
import assert from "node:assert/strict";
import { before } from "node:test";
import type { Request } from "playwright-core";
import type { Project } from "../../src/api";
import table from "../../src/commands/table.json";
import { byKeyboard, tour } from "../hand";
import { eventually, laptop, paired, shell, studio } from "../lab";

before(paired);

tour("layouts, full size, the sidebar, filters and the palette", async (hand, wall) => {
  const { page } = wall;
  const one = await laptop.start("claude", "one", "@say First.");
  const [two, three] = [await shell("two"), await shell("three", "site", studio)];
  await wall.open();
  await wall.shows(one, /First\./);
  for (const [layout, width] of Object.entries({ columns: 480, rows: 1441, main: 922, grid: 721 })) {
    await hand.run(`layout.${layout}`);
    await eventually(async () => assert.equal((await wall.tile(one).boundingBox())?.width, width, layout));
  }
  await hand.on(two, "tile.main");
  await eventually(async () => assert.equal((await wall.tile(two).boundingBox())?.width, 922));
  await hand.run("layout.next");
  await wall.tilesAre("two");
  await hand.button("Next agent");
  await wall.tilesAre("three");
  await hand.run("layout.grid");
  await hand.on(one, "tile.focus");
  await wall.tilesAre("one");
  await wall.isAccessible();
  await hand.run("terminal.find");
  await hand.write("First");
  await wall.sees(/\d of \d/);
  await hand.run("view.wall");
  await wall.tilesAre("one", "two", "three");

  await hand.menu(wall.button("site"), "Show its agents");
  await wall.tilesAre("three");
  await hand.button("Clear the filter");
  await hand.run("open.scope");
  await wall.isAccessible();
  await hand.pick(/^laptop/);
  await wall.tilesAre("one", "two");

  const sidebar = page.getByRole("navigation", { name: "Sidebar" });
  await hand.run("view.sidebar");
  await hand.button(/^All agents/, sidebar);
  await wall.tilesAre("one", "two", "three");
  await hand.menu(wall.button(/^studio/, sidebar), "Show its agents");
  await wall.tilesAre("three");
  await hand.button("Add a project");
  await hand.submit(await laptop.do("project", "docs"), "Add");
  await hand.menu(wall.button("docs", sidebar), "Rename…");
  await hand.submit("manual", "Rename");
  await hand.button("manual", sidebar);
  await wall.sees("No agent matches the filter");
  await hand.button("Show all agents");
  await hand.menu(wall.button("manual", sidebar), "Forget…");
  await hand.confirm("Forget");
  await eventually(async () =>
    assert.ok(!(await laptop.json<Project[]>("projects", "ls")).some(({ name }) => name === "manual")),
  );

  await hand.run("open.palette");
  await hand.pick(/^site Project/);
  await wall.tilesAre("three");
  await hand.run("open.palette");
  await hand.menu(wall.option(/^three/), "Rename…");
  await hand.submit("third", "Rename");
  await wall.tilesAre("third");
  await hand.run("open.palette");
  await hand.write("two");
  await hand.pick(/^two/);
  await wall.tilesAre("two");
  await hand.run("view.wall");
  await wall.tile(three).waitFor();

  await hand.run("view.theme");
  await page.locator("html[data-theme=light]").waitFor();
  const rows = () => page.evaluate((id) => hesper.terminals.get(id)?.screen.naturalSize()?.rows ?? 0, three.id);
  await hand.on(three, "tile.focus");
  const atFirst = await rows();
  await hand.run("view.larger");
  await eventually(async () => assert.ok((await rows()) < atFirst));
  await hand.run("view.smaller");
  await eventually(async () => assert.ok((await rows()) >= atFirst));
});

tour("an agent is interrupted, put to sleep, stopped, closed and brought back", async (hand, wall) => {
  const { page } = wall;
  const agent = await studio.start("claude", "worker", "@esc touch made");
  await wall.open();
  await wall.reaches(agent, "Approval");
  await hand.on(agent, "agent.send");
  await hand.submit("never mind", "Send");
  await wall.tile(agent).getByText("1 queued").waitFor();
  await hand.run("open.sends");
  await wall.isAccessible();
  await hand.pick(/never mind/);
  await wall.tile(agent).getByText("1 queued").waitFor({ state: "detached" });
  await laptop.ctl("approve", agent.id);
  await wall.reaches(agent, "Done");
  await hand.run("agent.sleep");
  await wall.reaches(agent, "Asleep");
  await hand.button("Resume", wall.tile(agent));
  await wall.reaches(agent, /Idle|Done/);
  await hand.run("agent.stop");
  await wall.reaches(agent, "Exited");
  await hand.run("agent.resume");
  await wall.reaches(agent, /Idle|Done/);
  await laptop.ctl("send", agent.id, "@stall");
  await wall.shows(agent, /esc to interrupt/);
  await wall.reaches(agent, "Working");
  await hand.run("agent.interrupt");
  await wall.reaches(agent, /Idle|Done/);
  await hand.run("agent.sleep");
  await wall.sees("worker cannot sleep: there is a draft in its prompt");

  await hand.run("agent.background");
  await wall.sees("1 agent in the background");
  await hand.run("view.sidebar");
  await hand.menu(wall.button("worker", page.getByRole("navigation", { name: "Sidebar" })), "Put back on the wall");
  await hand.on(agent, "agent.kill");
  await wall.reaches(agent, "Exited");
  await hand.run("agent.close");
  await wall.sees("Closed worker");
  await hand.run("edit.undo");
  await wall.tilesAre("worker");
  await hand.run("agents.tidy");
  await wall.sees("No agents yet");
  await hand.menu(byKeyboard ? wall.button("Start an agent") : page.locator(".wall h2"), "Reopen closed agent");
  await hand.on(agent, "agent.shell");
  await page.locator(`.tile.active:not([data-agent="${agent.id}"]) .badge`, { hasText: "studio" }).waitFor();
});

tour("a desk brings back several windows", async (hand, wall) => {
  const [one, two] = [await shell("one"), await shell("two", "site", studio), await shell("three", "site")];
  await wall.open();
  const second = await hand.inNewWindow(() => hand.run("window.new"));
  await second.run("open.scope");
  await second.pick(/^site/);
  await second.wall.tilesAre("two", "three");
  const third = await hand.inNewWindow(() => hand.on(two, "tile.window"));
  await third.wall.tilesAre("two");
  await hand.run("layout.rows");
  await hand.run("open.desks");
  await hand.pick("Save the open windows as a desk");
  await hand.submit("morning", "Save");
  await wall.sees("Saved the desk");

  // One window has gone, and the others show something else.
  await Promise.all([third.wall.page.waitForEvent("close"), third.run("agent.close").catch(() => {})]);
  await second.run("open.machines");
  await hand.on(one, "tile.focus");
  await hand.run("open.desks");
  await wall.option(/^morning 3 windows/).waitFor();
  await wall.isAccessible();
  const again = await hand.inNewWindow(() => hand.pick(/^morning/));
  await wall.tilesAre("one", "two", "three");
  await second.wall.tilesAre("two", "three");
  await again.wall.tilesAre("two");

  // A window of the wall becomes the agent's own, and takes input.
  await second.wall.page.close({ runBeforeUnload: true });
  await eventually(async () => assert.ok(second.wall.page.isClosed()));
  await hand.run("open.desks");
  await hand.menu(wall.option(/^morning/), "Replace with the open windows");
  await again.run("view.wall");
  await again.reach(again.wall.tile(one));
  await hand.run("open.desks");
  await hand.pick(/^morning 2 windows/);
  await again.wall.page.locator(`.tile.active[data-agent="${two.id}"]`).waitFor();

  await hand.run("open.desks");
  await hand.menu(wall.option(/^morning/), "Remove");
  await hand.button("Undo", wall.page.locator(".toast", { hasText: "Removed the desk" }));
  await hand.run("open.desks");
  await wall.option(/^morning/).waitFor();
});

tour("a draft starts an agent on another machine", async (hand, wall) => {
  const { page } = wall;
  await laptop.ctl("projects", "add", await laptop.do("path", "projects/site"));
  await wall.open();
  await hand.run("agent.new");
  await hand.write("@say Drafted. #si");
  await hand.run("open.history");
  await hand.run("view.wall");
  await page.locator('textarea[aria-label="Task"]:focus').waitFor();
  await hand.write("t");
  if (byKeyboard) await page.keyboard.press("Tab");
  else await hand.pick("#site");
  for (const [title, value] of Object.entries({ Machine: "studio", Profile: "opencode" })) {
    await hand.press(page.locator(".draft").getByTitle(title));
    await hand.choose(value);
  }
  await hand.run("draft.worktree");
  await wall.isAccessible();
  await hand.run("draft.another");
  const agent = await eventually(async () => (await laptop.all())[0] ?? assert.fail("not started"));
  assert.deepEqual([agent.machine, agent.kind, agent.project, !!agent.worktree], ["studio", "opencode", "site", true]);
  await wall.reaches(agent, "Done");

  await hand.write("second thoughts");
  await hand.menu(page.locator(".draft"), "Discard");
  await wall.sees("Discarded the draft");
  await hand.run("edit.undo");
  await eventually(async () => assert.equal(await page.getByLabel("Task").inputValue(), "second thoughts"));
  await hand.button("Discard the draft");
  await eventually(async () => assert.deepEqual(await laptop.json("drafts", "ls"), []));
});

tour("a shortcut is searched, removed, reset and put together", async (hand, wall) => {
  await wall.open();
  await hand.run("open.shortcuts");
  await hand.write("agent tree");
  await hand.menu(wall.option(/^Agent tree/), "Remove the key");
  await wall.option(/^Agent tree$/).waitFor();
  await hand.menu(wall.option(/^Agent tree/), "Reset");
  await hand.pick(/^Agent tree Ctrl\+Shift\+G/);
  await wall.sees("Backspace removes the key");
  await wall.isAccessible();

  const key = wall.page.getByLabel("Key", { exact: true });
  await hand.set(key, "K");
  await hand.button("Use Ctrl+Shift+K");
  await wall.sees("Ctrl+Shift+K is already “Command palette…”");
  await hand.button("Shift");
  await hand.button("Use Ctrl+K");
  await wall.sees("Ctrl+K belongs to the terminal");
  await hand.button("Shift");
  await hand.button("Alt");
  await hand.set(key, "E");
  await hand.button("Use Ctrl+Alt+Shift+E");
  await wall.option(/^Agent tree Ctrl\+Alt\+Shift\+E/).waitFor();
  await hand.menu(wall.option(/^Agent tree/), "Reset");
  await wall.option(/^Agent tree Ctrl\+Shift\+G/).waitFor();
});

tour("the page outlives a restart, and reloads with its draft after an upgrade", async (hand, wall) => {
  const { page } = wall;
  const isCheck = (request: Request) => request.resourceType() === "fetch" && request.url().endsWith("/main.js");
  const tagAsked = () => page.waitForResponse((response) => isCheck(response.request()));
  const [first] = await Promise.all([tagAsked(), wall.open()]);
  assert.ok(first.headers().etag);
  let loads = 0;
  page.on("load", () => loads++);
  await hand.run("agent.new");
  await laptop.do("kill");
  await Promise.all([tagAsked(), laptop.do("start")]);

  await laptop.do("kill");
  await wall.sees("The daemon is not answering");
  await hand.write("typed meanwhile");
  await page.route("**/main.js", (route) =>
    isCheck(route.request()) ? route.fulfill({ headers: { ETag: '"newer"' } }) : route.fallback(),
  );
  await Promise.all([page.waitForEvent("load"), laptop.do("start")]);
  assert.equal(await page.getByLabel("Task").inputValue(), "typed meanwhile");
  assert.equal(loads, 1);
  await hand.button("Discard the draft");
  await eventually(async () => assert.deepEqual(await laptop.json("drafts", "ls"), []));
});

tour("hesperctl open reaches every surface", async (_, wall) => {
  await shell("one");
  for (const { id } of table.filter(({ id }) => id.startsWith("open."))) {
    await wall.open(id.slice("open.".length));
    await wall.page.locator("dialog, .page").waitFor();
    await wall.open("wall");
    await wall.page.locator("dialog, .page").waitFor({ state: "detached" });
  }
});
