import assert from "node:assert/strict";
import { before } from "node:test";
import type { Agent } from "../../src/api";
import { byKeyboard, type Hand, tour } from "../hand";
import { eventually, laptop, paired, studio } from "../lab";

before(paired);

async function search(hand: Hand, query: string) {
  await hand.run("open.history");
  await hand.write(query);
  await hand.wall.page.getByRole("article").locator("mark").first().waitFor();
}

/** The agent that the wall went to. */
async function shown({ wall }: Hand): Promise<Agent> {
  return laptop.json("show", (await wall.page.locator(".tile.active").getAttribute("data-agent")) ?? "");
}

tour("a conversation is read, replayed, resumed elsewhere, forked and handed to another CLI", async (hand, wall) => {
  const { page } = wall;
  const first = await studio.start("claude", "cook", "Remember the marmalade @say Noted.");
  await studio.ctl("wait", first.id, "--until", "done");
  await studio.ctl("close", "--force", first.id);
  await wall.open();
  await search(hand, "marmalade");
  const row = wall.option(/marmalade/);
  await hand.set(page.getByLabel("Kind"), "codex");
  await wall.sees("Nothing matches");
  await hand.set(page.getByLabel("Kind"), "claude");
  await hand.button("Terminal");
  await hand.button("Play");
  await wall.isAccessible();
  await hand.menu(row, "Copy a brief");
  await wall.sees("Copied the brief");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /marmalade/);
  await hand.button("Usage");
  await wall.sees("By machine");
  await hand.run("view.wall");

  await search(hand, "marmalade");
  await hand.menu(row, "Resume on laptop");
  const resumed = await shown(hand);
  assert.equal(resumed.machine, "laptop");
  await wall.shows(resumed, /Noted/);

  await search(hand, "marmalade");
  await wall.option(/running/).waitFor();
  if (byKeyboard) await page.keyboard.press("Control+Enter");
  else await row.dblclick();
  assert.equal((await shown(hand)).id, resumed.id);

  await search(hand, "marmalade");
  await hand.button("Fork");
  const fork = await shown(hand);
  assert.notEqual(fork.id, resumed.id);
  assert.equal(fork.dir, resumed.dir);
  await wall.shows(fork, /Noted/);

  await search(hand, "marmalade");
  await hand.menu(row, "Continue in Codex");
  const other = await shown(hand);
  assert.equal(other.kind, "codex");
  await wall.reaches(other, "Done");
});

tour("files are restored and a tree revived, and a conversation is archived and deleted", async (hand, wall) => {
  const { page } = wall;
  await laptop.do("write", ".claude/settings.json", '{"permissions": {"allow": ["Bash"]}}');
  const task = "Quince @sh echo work >made.txt; hesperctl new 'Help out' --kind claude --name helper";
  const boss = await laptop.start("claude", "boss", task);
  await laptop.ctl("wait", boss.id, "--until", "done");
  await laptop.ctl("wait", "helper", "--until", "done");
  await wall.open();
  await search(hand, "quince");
  const row = wall.option(/Quince/);
  await eventually(() => laptop.ctl("history", "show", "helper"));
  await laptop.removeAll();
  await laptop.do("run", "rm", "projects/api/made.txt");

  await hand.menu(row, "Restore its files");
  const dir = await page.locator(".toast", { hasText: "Restored on laptop" }).locator(".muted").textContent();
  assert.equal(await laptop.do("run", "cat", `${dir}/made.txt`), "work\n");
  await hand.menu(row, "Revive its tree");
  await wall.sees("Revived 2 agents");
  await wall.tilesAre("boss", "helper");

  await search(hand, "quince");
  await hand.menu(row, "Archive");
  await wall.sees("Nothing matches");
  await hand.button("Archived");
  await hand.menu(row, "Take out of the archive");
  await wall.sees("Nothing matches");
  await hand.button("Conversations");
  await laptop.removeAll();
  await hand.menu(row, "Delete…");
  await wall.isAccessible();
  await hand.confirm("Delete");
  await wall.sees("Nothing matches");
  await eventually(async () => assert.doesNotMatch(await studio.ctl("history", "search"), /Quince/));
});
