// Working with agents: answers, notifications, files, moves, the tree and review.
import assert from "node:assert/strict";
import { before } from "node:test";
import type { Agent } from "../../src/api";
import { byKeyboard, type Hand, tour } from "../hand";
import { eventually, laptop, paired, shell, studio } from "../lab";

before(paired);

const files = () => studio.do("run", "ls", "projects/api");

/** Gives an answer on the tile. A letter counts only once the request has been there a moment. */
async function answerOnTile(hand: Hand, agent: Agent, label: string, key: string): Promise<void> {
  await hand.wall.reaches(agent, "Approval");
  if (!byKeyboard) return hand.button(label, hand.wall.tile(agent));
  const request = (await laptop.json("show", agent.id)).attention?.id;
  await hand.reach(hand.wall.tile(agent));
  await eventually(async () => {
    if ((await laptop.json("show", agent.id)).attention?.id !== request) return;
    await hand.wall.page.keyboard.press(key, { delay: 600 });
    assert.fail("still waiting");
  });
}

tour("requests are answered on the tile, in its menu and in the inbox", async (hand, wall) => {
  const { page } = wall;
  const agent = await studio.start("claude", "asker", "@esc touch refused");
  const next = async (prompt: string) => {
    await wall.reaches(agent, /Done|Idle/);
    await laptop.ctl("send", agent.id, prompt);
  };
  const settled = () => page.locator('.answers [aria-disabled="false"]:visible').last().waitFor();
  await wall.open();
  await answerOnTile(hand, agent, "Deny", "n");
  await next("@esc mkdir allowed");
  await answerOnTile(hand, agent, "Allow", "Enter");
  await next("@esc ln -s main.go always");
  await answerOnTile(hand, agent, "Always", "a");
  await next("@ask");
  await settled();
  await hand.menu(wall.tile(agent), "Postgres");
  await wall.shows(agent, /→ Postgres/);
  assert.deepEqual((await files()).match(/refused|allowed|always/g), ["allowed", "always"]);

  const codex = await laptop.start("codex", "other", "@esc touch unwanted");
  await wall.reaches(codex, "Approval");
  await next("@esc cp main.go copied");
  await wall.reaches(agent, "Approval");
  await hand.run("open.inbox");
  await hand.menu(wall.option(/^other/), "Deny and say why…");
  await hand.submit("@say Understood.", "Deny");
  await wall.option(/^other/).waitFor({ state: "detached" });
  await page.locator('.inbox .answers [aria-disabled="false"]').first().waitFor();
  await wall.isAccessible();
  if (byKeyboard) await hand.pick(/^asker/);
  else await hand.button("Allow", page.getByRole("dialog"));
  await wall.sees("Nobody needs you");
  await eventually(async () => assert.match(await files(), /copied/));
  await assert.rejects(laptop.do("run", "ls", "projects/api/unwanted"));

  await next("@400");
  await wall.option(/^asker/).waitFor();
  if (byKeyboard) await page.keyboard.press("Control+Enter");
  else await wall.option(/^asker/).dblclick();
  await wall.tilesAre("asker");
});

if (byKeyboard) {
  tour("a key brings a request into sight before it answers it", async (hand, wall) => {
    const { page } = wall;
    const agent = await laptop.start("claude", "above", "@esc touch unseen");
    for (const name of ["one", "two", "three"]) await shell(name);
    await page.setViewportSize({ width: 400, height: 340 });
    await wall.open();
    await wall.tile(agent).locator('.answers [aria-disabled="false"]').first().waitFor();
    await page.mouse.move(200, 200);
    await page.mouse.wheel(0, 2000);
    await page.waitForFunction((id) => !hesper.terminals.get(id)?.screen.grid(), agent.id);
    await page.keyboard.press("Enter", { delay: 600 });
    await page.waitForFunction(() => document.querySelector(".wall")?.scrollTop === 0);
    assert.equal((await laptop.json("show", agent.id)).state, "approval");
    await answerOnTile(hand, agent, "Allow", "Enter");
  });
}

tour(
  "a notification tells of a request and of work to review, and opens it",
  async (hand, wall) => {
    const { page } = wall;
    // Headless Chromium has no desktop to show a notification on, and its pages never lose the focus.
    await page.addInitScript(() => {
      const posted = new Set<Notification>();
      class Posted extends Notification {
        constructor(title: string, options?: NotificationOptions) {
          super(title, options);
          posted.add(this);
        }
        override close() {
          posted.delete(this);
          super.close();
        }
      }
      Object.assign(globalThis, { Notification: Posted, posted });
      document.hasFocus = () => false;
    });
    const postedAre = (...texts: RegExp[]) =>
      eventually(async () => {
        const posted = await page.evaluate<string[]>("[...posted].map((n) => n.title + ': ' + n.body)");
        assert.ok(posted.length === texts.length && texts.every((text, i) => text.test(posted[i])), `${posted}`);
      });
    const click = () => page.evaluate("[...posted][0].dispatchEvent(new Event('click'))");
    await wall.open("machines");
    await hand.run("view.notify");
    await page.waitForFunction(() => localStorage.notify === "true");
    const agent = await studio.start("claude", "far", "@esc touch news", "--worktree");
    await postedAre(/^far needs you: Bash: touch news/);
    await click();
    await wall.tilesAre("far");
    await hand.run("open.machines");
    await laptop.ctl("approve", agent.id);
    await postedAre(/^far is ready to review/);
    await click();
    await page.locator(".file-head", { hasText: "news" }).waitFor();
  },
  { permissions: ["notifications"] },
);

tour("a pasted image and a chosen file reach a remote agent", async (hand, wall) => {
  const { page } = wall;
  const agent = await studio.start("claude", "viewer", "@say Ready.");
  await wall.open();
  await wall.reaches(agent, "Done");
  await page.evaluate(async () => {
    const canvas = new OffscreenCanvas(37, 23);
    canvas.getContext("2d")?.fillRect(0, 0, 9, 9);
    await navigator.clipboard.write([new ClipboardItem({ "image/png": await canvas.convertToBlob() })]);
  });
  await hand.on(agent, "tile.focus");
  await hand.run("terminal.paste");
  await wall.shows(agent, /\[Image #1\]/);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), hand.run("terminal.attach")]);
  await chooser.setFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("chosen bytes") });
  await wall.shows(agent, /notes\.txt/);
  assert.equal(await studio.do("run", "sh", "-c", 'cat "$(find . -name "*notes.txt")"'), "chosen bytes");
});

tour("an agent is forked and moved, and the tree shows and closes a child", async (hand, wall) => {
  const { page } = wall;
  const agent = await laptop.start("codex", "traveller", "@say Packed.", "--worktree");
  await wall.open();
  await wall.reaches(agent, "Done");
  await hand.on(agent, "open.move");
  await hand.press(page.getByRole("checkbox"));
  await wall.isAccessible();
  await hand.pick("Move to studio");
  await wall.sees("Moved traveller to studio");
  await hand.run("edit.undo");
  await wall.sees("traveller is back on laptop");
  await hand.on(agent, "open.move");
  await hand.pick("Fork on studio");
  await page.locator(`.tile.active:not([data-agent="${agent.id}"]) .badge`, { hasText: "studio" }).waitFor();
  await wall.shows((await laptop.all()).find(({ id }) => id !== agent.id) as Agent, /Packed/);

  await laptop.start("shell", "parent", "hesperctl new --kind claude --name child; exec sh");
  await hand.run("open.tree");
  await hand.menu(wall.option("child started by parent"), "Rename…");
  await hand.submit("helper", "Rename");
  await hand.menu(wall.option("helper started by parent"), "Kill");
  await wall.option(/^helper.*Exited/).waitFor();
  await wall.isAccessible();
  await hand.menu(wall.option(/^helper/), "Close");
  await wall.option(/^helper/).waitFor({ state: "detached" });
  if (byKeyboard) await hand.pick(/^parent/);
  else await wall.option(/^parent/).dblclick();
  await wall.tilesAre("parent");
});

tour("work is noted, rejected, accepted and merged", async (hand, wall) => {
  const { page } = wall;
  const work = "@sh for f in a b c; do echo $f$f$f >$f.txt; done";
  const agent = await studio.start("claude", "author", work, "--branch", "letters");
  await studio.ctl("wait", agent.id, "--until", "approval");
  await studio.ctl("approve", agent.id);
  await wall.open();
  await wall.reaches(agent, "Done");
  await hand.menu(wall.tile(agent), "Review");
  const hunk = (text: string) => page.locator(".hunk", { hasText: text });
  await hunk("aaa").waitFor();
  await hand.run("review.note");
  await hand.write("More letters, please");
  if (byKeyboard) await page.keyboard.press("Enter");
  await hand.run("review.send");
  await hand.confirm("Send");
  await wall.sees("Sent to author");
  await eventually(async () => assert.equal((await laptop.json("show", agent.id)).turns, 2));
  await laptop.ctl("wait", agent.id, "--until", "done");

  if (byKeyboard) await hand.run("review.nextFile");
  else await hand.reach(hunk("bbb").locator(".code"));
  await hand.run("review.reject");
  await hunk("bbb").waitFor({ state: "detached" });
  await hand.run("review.pick");
  await wall.sees("1 picked");
  await wall.isAccessible();
  await hand.run("review.accept");
  await hand.submit("Add c", "Accept");
  await hunk("ccc").waitFor({ state: "detached" });
  await hand.run("review.acceptAll");
  await hand.submit("Add a", "Accept");
  await wall.button("Merge into main").waitFor();
  await hand.run("review.merge");
  await hand.confirm("Merge");
  await wall.sees("Merged letters into main");
  assert.deepEqual((await files()).match(/\w\.txt/g), ["a.txt", "c.txt"]);
  await hand.menu(wall.option(/^author/), "Open");
  await wall.tilesAre("author");
});
