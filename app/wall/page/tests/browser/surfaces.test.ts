import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import type { Agent, Draft } from "../../src/api";
import { eventually, laptop, paired, shell, studio } from "../lab";
import { scenario, Wall } from "../wall";

const selectedName = (wall: Wall, name: string) => wall.page.locator(".tile.selected h3", { hasText: name }).waitFor();

scenario("the wall pairs a machine by comparing a code, and sets its rights", async (wall) => {
  const { page } = wall;
  await wall.open();
  await wall.isAccessible();
  await wall.button("Pair a machine").click();
  const invite = await page.getByLabel("This machine’s invite", { exact: true }).inputValue();
  await studio.do("write", "invite", invite);
  const other = studio.do("run", "sh", "-c", 'echo y | hesperctl pair --json "$(cat invite)"');
  const code = (await page.getByLabel("Pairing code").textContent())?.replace(/\D/g, "");
  await wall.isAccessible();
  await wall.button("The codes match").click();
  assert.equal(JSON.parse((await other).split("\n")[0]).code.replace(/\D/g, ""), code);
  await wall.sees("Paired with studio");

  await wall.press("open.machines");
  const card = page.getByRole("region", { name: "studio" });
  await card.getByText(/on \d+ cores?/).waitFor();
  await wall.isAccessible();
  await card.click({ button: "right" });
  await wall.choose("May control laptop");
  await card.getByText("You control it").waitFor();
  await wall.button("Actions for studio").click();
  await wall.choose("May control laptop");
  await wall.button("Allow control").click();
  await card.getByText("Both ways").waitFor();
});

scenario("layouts, moving about, the palette, filters and desks", async (wall) => {
  const { page } = wall;
  const [one] = [await shell("one"), await shell("two"), await shell("three", "site")];
  await wall.open();
  await wall.tilesAre("one", "two", "three");
  assert.deepEqual(await page.locator(".band button").allTextContents(), ["api", "site"]);
  for (const [command, name] of [
    ["go.next", "two"],
    ["go.nextBand", "three"],
    ["go.next", "one"],
    ["go.right", "two"],
    ["go.previous", "one"],
  ]) {
    await wall.press(command);
    await selectedName(wall, name);
  }
  for (const [layout, width] of [
    ["columns", 480],
    ["rows", 1441],
    ["main", 922],
    ["single", 1441],
  ] as const) {
    await wall.press(`layout.${layout}`);
    await eventually(async () => assert.equal((await wall.tile(one).boundingBox())?.width, width));
  }
  await wall.button("Layout").click();
  await wall.isAccessible();
  await wall.choose("Rows layout");

  await wall.press("open.palette");
  await wall.isAccessible();
  await wall.typeLine("three");
  await page.getByLabel("Type into three").and(page.locator(":focus")).waitFor({ state: "attached" });
  await wall.press("open.scope");
  await wall.typeLine("site");
  await wall.tilesAre("three");
  await wall.press("open.desks");
  await wall.typeLine("front end");
  await wall.sees("Saved the desk");

  await wall.press("view.sidebar");
  await wall.button(/^api/, page.getByRole("navigation", { name: "Sidebar" })).click();
  await wall.tilesAre("one", "two");
  await wall.isAccessible();
  await wall.button("More").click();
  await wall.choose("Desks…");
  await page.getByRole("option", { name: /^front end/ }).click();
  await wall.tilesAre("three");
  await wall.button("Clear the filter").click();

  await wall.open("tree", "--agent", one.id);
  await page.getByRole("region", { name: "one", exact: true }).waitFor();
  await wall.isAccessible();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await wall.tilesAre("two");
  await page.setViewportSize({ width: 375, height: 700 });
  await eventually(async () => assert.equal(await page.locator(".header").evaluate((bar) => bar.scrollWidth), 375));
  await wall.button("Project sidebar").click();
  await wall.button(/^api/, page.getByRole("navigation", { name: "Sidebar" })).click();
  await page.locator(".sidebar").waitFor({ state: "detached" });
});

scenario("close, undo, background, kill, rename, a shell beside, and a window of its own", async (wall) => {
  const { page } = wall;
  await paired();
  const [one, two] = [await shell("one"), await shell("two", "site", studio)];
  await wall.open("wall", "--agent", one.id);
  await wall.tile(two).waitFor();
  await selectedName(wall, "one");
  await wall.press("agent.background");
  await wall.tilesAre("two");
  await wall.pressOnceEnabled("edit.undo");
  await wall.tilesAre("one", "two");

  await wall.button("Actions for one").click();
  await wall.choose("Rename…");
  await wall.typeLine("first");
  await selectedName(wall, "first");
  await wall.press("agent.kill");
  await wall.button("Resume", wall.tile(one)).waitFor();
  await wall.press("agent.close");
  await wall.tilesAre("two");
  await wall.pressOnceEnabled("agents.reopen");
  await wall.tilesAre("first", "two");
  await selectedName(wall, "first");

  await wall.press("go.next");
  await selectedName(wall, "two");
  const [popup] = await Promise.all([page.waitForEvent("popup"), wall.press("tile.window")]);
  const own = new Wall(popup);
  await own.tile(two).locator("textarea:focus").waitFor({ state: "attached" });
  await own.shows(two, /^ready/m);
  await own.typeLine("echo own$((1))");
  await wall.shows(two, /own1/);
  await Promise.all([popup.waitForEvent("close"), own.press("agent.close").catch(() => {})]);
  assert.notEqual((await laptop.json("show", two.id)).pid, 0);

  await wall.press("agent.shell");
  await page.locator(`.tile.active:not([data-agent="${two.id}"])`).waitFor();
  const beside = (await laptop.json<Agent[]>("ls")).find(({ id }) => id !== one.id && id !== two.id);
  assert.deepEqual([beside?.machine, beside?.dir], ["studio", two.dir]);
  await wall.press("agents.tidy");
  await wall.tile(one).waitFor({ state: "detached" });
  await wall.button("Undo", page.locator(".toast", { hasText: "finished agent" })).click();
  await wall.tile(one).waitFor();
});

scenario("a draft completes its words, outlives a reload, and starts elsewhere", async (wall) => {
  const { page } = wall;
  await paired();
  await laptop.ctl("projects", "add", await laptop.do("path", "projects/site"));
  await wall.open();
  await wall.button("Start an agent").click();
  const task = page.locator('textarea[aria-label="Task"]:focus');
  await task.waitFor();
  for (const [typed, option] of [
    ["@stu", "@studio"],
    ["#si", "#site"],
    ["/sh", "/shell"],
  ]) {
    await page.keyboard.type(typed);
    await page.getByRole("option", { name: option }).waitFor();
    await page.keyboard.press("Tab");
  }
  await page.keyboard.type("git branch --show-current; exec sh ~try-it ");
  await wall.isAccessible();
  await eventually(async () =>
    assert.match((await laptop.json<Draft[]>("drafts", "ls"))[0].new.task ?? "", /try-it $/),
  );
  await page.reload();
  await wall.button("try-it").waitFor();
  await task.waitFor();
  await wall.press("draft.another");
  const agent = await eventually(async () => (await laptop.json<Agent[]>("ls"))[0] ?? assert.fail("not started"));
  await wall.shows(agent, /^try-it$/m);
  assert.equal(agent.machine, "studio");

  await task.and(page.locator(":placeholder-shown")).waitFor();
  await wall.press("draft.worktree");
  await page.locator('[aria-pressed="false"]', { hasText: "Worktree" }).waitFor();
  await page.keyboard.type("true #/no/such/folder ");
  await wall.button("Start").click();
  await page.getByRole("alert").getByText("/no/such/folder").waitFor();
  await wall.press("agent.close");
  await eventually(async () => assert.deepEqual(await laptop.json("drafts", "ls"), []));
});

scenario("a shortcut can be rebound, and a clash is refused with the reason", async (wall) => {
  const { keyboard } = wall.page;
  await wall.open();
  await wall.press("open.shortcuts");
  await wall.isAccessible();
  await wall.typeLine("inbox");
  for (const [chord, reason] of [
    ["Control+Shift+k", "already “Command palette…”"],
    ["Control+r", "belongs to the terminal"],
    ["Control+Shift+w", "belongs to the browser"],
  ]) {
    await keyboard.press(chord);
    await wall.sees(reason);
  }
  await keyboard.press("Control+Shift+i");
  await wall.page.getByRole("option", { name: /Inbox Ctrl\+Shift\+I/ }).waitFor();
  await keyboard.press("Control+Shift+i");
  await wall.sees("Nobody needs you");
});

scenario("the tree shows who started whom", async (wall) => {
  const parent = await laptop.start("shell", "parent", "hesperctl new --kind claude --name child; exec sh");
  await wall.open("tree");
  await wall.page.getByRole("option", { name: "child started by parent" }).click();
  await wall.button("Open").click();
  await wall.tilesAre("child");
  await wall.press("tile.leave");
  await wall.tile(parent).waitFor();
});

scenario("the wall works through a forward from another port", async (wall) => {
  const agent = await shell("one");
  await assert.rejects(laptop.ctl("open", "kitchen"), /exit 2.*has no "kitchen"/s);
  await assert.rejects(laptop.ctl("open", "agent", "ghost"), /exit 3/);
  const { port } = await laptop.json<{ port: number }>("open", "--print-url");
  const forward = createServer((near) => pipeline(near, connect(port, "127.0.0.1"), near, () => {}));
  await once(forward.listen(0, "127.0.0.1").unref(), "listening");
  await wall.open("--port", `${(forward.address() as AddressInfo).port}`);
  await wall.shows(agent, /^ready/m);
  await wall.enter(agent);
  await wall.typeLine("echo through$((1))");
  await wall.shows(agent, /through1/);
});

scenario("on a Mac the keys are the Mac's", async (wall) => {
  await wall.page.addInitScript(() => Object.defineProperty(navigator, "platform", { value: "MacIntel" }));
  const agent = await shell("one");
  await wall.open();
  await selectedName(wall, "one");
  await wall.press("tile.focus", "macBrowser");
  await wall.tile(agent).locator("textarea:focus").waitFor({ state: "attached" });
  await wall.page.keyboard.press("Meta+k");
  await wall.page.getByRole("option", { name: "New agent" }).getByText("⌃⌘N").waitFor();
});
