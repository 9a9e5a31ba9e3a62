// A real agent, on the scripted model, changes the wall that is open.
import assert from "node:assert/strict";
import type { Agent, WallEdits } from "../../src/api";
import { eventually, laptop, tool } from "../lab";
import { scenario, type Wall } from "../wall";

const source = (name: string) => laptop.do("path", `.config/hesper/wall/${name}`);
const edits = () => laptop.json<WallEdits>("wall", "changes");
const shown = (wall: Wall) => wall.page.frameLocator(".preview iframe:not([inert])");

async function turn(agent: Agent, prompt: string): Promise<void> {
  await laptop.ctl("send", agent.id, prompt);
  await laptop.ctl("wait", agent.id, "--until", "done", "--timeout", "2m");
}

async function append(name: string, text: string): Promise<void> {
  await laptop.do("run", "sh", "-c", 'printf "%s\\n" "$1" >> "$2"', "sh", text, await source(name));
}

scenario("an agent adds a sidebar item, which has no rights until it is kept, and undo removes it", async (wall) => {
  const { page } = wall;
  const clock = await laptop.start("shell", "clock", "cat");
  await wall.open("changes", "--query", "@say ready");
  await page.getByText("Have an agent do it").click();
  const editor = await eventually(() => laptop.json("show", "say-ready"));
  await laptop.ctl("wait", editor.id, "--until", "question", "--timeout", "2m"); // whether to trust the folder
  const { attention } = await laptop.json("show", editor.id);
  await laptop.ctl("choose", editor.id, String(1 + Number(attention?.choices?.findIndex((c) => c.startsWith("Yes")))));
  await laptop.ctl("wait", editor.id, "--until", "done", "--timeout", "2m");

  const file_path = await source("surfaces/index.ts");
  const stats = '{ ...tree, id: "stats", nav: tree.nav && { ...tree.nav, title: "Stats" } },';
  await turn(editor, tool("Read", { file_path }));
  await turn(editor, tool("Edit", { file_path, old_string: "= [", new_string: `= [${stats}` }));
  const item = { name: /^Stats/ };
  await shown(wall).getByRole("button", { name: "Project sidebar" }).click();
  await shown(wall).getByRole("button", item).first().waitFor();
  await page.evaluate(() => hesper.run("view.sidebar"));
  await page.locator(".side-item").first().waitFor();
  assert.equal(await page.getByRole("button", item).count(), 0);
  await laptop.ctl("send", clock.id, "still-running");
  const preview = page.frames().at(-1);
  await eventually(async () =>
    assert.match(
      String(await preview?.evaluate((id) => hesper.terminals.get(id)?.screen.text(), clock.id)),
      /still-running/,
    ),
  );

  await turn(editor, tool("mcp__hesper__hesper_wall_click", { name: "Stats" }));
  await shown(wall).getByRole("heading", { name: /tree/i }).waitFor();
  await turn(editor, tool("mcp__hesper__hesper_wall_screenshot", {}));
  await preview?.evaluate(() => hesper.open("palette"));
  await turn(editor, tool("mcp__hesper__hesper_wall_type", { name: "Agents, projects", text: "columns lay" }));
  await shown(wall)
    .getByRole("option", { name: /^Columns layout/, selected: true })
    .waitFor();
  const transcripts = await laptop.do("run", "sh", "-c", "cat .claude/projects/*wall/*.jsonl | grep tool_result");
  assert.match(transcripts, /button \\+"Stats/);
  assert.match(transcripts, /"type":"image"/);
  assert.match(transcripts, /combobox [^=]*= \\+"columns lay/);
  await preview?.evaluate(() => hesper.open("wall"));

  const asker = await laptop.start("claude", "asker", "@esc touch allowed");
  const allow = { name: /^Allow/ };
  await shown(wall).locator('.answers [aria-disabled="false"]').first().waitFor();
  await shown(wall).getByRole("button", allow).first().click();
  await shown(wall).locator(".toast", { hasText: "read-only" }).first().waitFor();
  assert.equal((await laptop.json("show", asker.id)).state, "approval");

  await wall.button("Keep").click();
  await page.getByRole("button", item).first().waitFor();
  await page.locator('.answers [aria-disabled="false"]').first().waitFor();
  await page.getByRole("button", allow).first().click();
  await laptop.ctl("wait", asker.id, "--until", "done", "--timeout", "2m");
  await page.evaluate(() => hesper.open("changes"));
  await page.getByText(/^Undo “/).click();
  await eventually(async () => assert.equal((await edits()).kept, ""));
  await page.locator("script[data-version]").waitFor({ state: "detached" });
  await page.locator(".wall").waitFor({ state: "attached" });
  assert.equal(await page.getByRole("button", item).count(), 0);

  // A version that throws is dropped as a preview, and put back if it was kept unseen.
  await append("surfaces/index.ts", 'throw new Error("on purpose");');
  await eventually(async () => assert.match((await edits()).problem ?? "", /failed to start.*on purpose/));
  await page.goto("about:blank");
  await append("surfaces/index.ts", "// again");
  await laptop.ctl("wait", editor.id, "--timeout", "2m");
  await eventually(() => laptop.ctl("wall", "keep"));
  await wall.open();
  assert.equal((await edits()).kept, "");
  await laptop.ctl("wall", "reset");
  wall.faults.splice(0, Infinity, ...wall.faults.filter((fault) => !fault.includes("on purpose")));
});
