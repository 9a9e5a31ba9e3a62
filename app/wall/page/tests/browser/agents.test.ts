// The real agent CLIs, on the scripted model.
import assert from "node:assert/strict";
import { before } from "node:test";
import type { Agent } from "../../src/api";
import { eventually, laptop, paired, studio } from "../lab";
import { scenario } from "../wall";

before(paired);

const files = (machine: typeof laptop) => machine.do("run", "ls", "projects/api");

scenario("requests are answered on the tile and in the inbox, and never by a key already on its way", async (wall) => {
  const { page } = wall;
  await wall.open();
  // Presses A the moment that a request shows.
  await page.evaluate(() =>
    new MutationObserver((_, observer) => {
      if (!document.querySelector(".answers")) return;
      observer.disconnect();
      for (const key of ["Enter", "a"])
        document.querySelector(".tile:focus")?.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    }).observe(document.body, { childList: true, subtree: true }),
  );
  const claude = await studio.start("claude", "claude", "@esc touch denied");
  await wall.reaches(claude, "Approval");
  assert.equal(await page.title(), "(1) Hesper");
  await wall.tile(claude).locator('.answers [aria-disabled="false"] kbd').first().waitFor();
  await wall.isAccessible();
  await eventually(async () => {
    if ((await laptop.json("show", claude.id)).state !== "approval") return;
    await page.keyboard.press("n", { delay: 600 });
    assert.fail("still waiting");
  });
  await wall
    .tile(claude)
    .locator(".state", { hasText: /Done|Idle/ })
    .waitFor();

  await wall.enter(claude);
  await page.keyboard.insertText("Please @esc touch clicked");
  await wall.shows(claude, /touch clicked/);
  await page.keyboard.press("Enter");
  await wall.button("Allow", wall.tile(claude)).click();
  await eventually(async () => assert.match(await files(studio), /clicked/));
  assert.doesNotMatch(await files(studio), /denied/);
  await wall.reaches(claude, "Done");

  const codex = await laptop.start("codex", "codex", "@esc touch keyed");
  await laptop.ctl("send", claude.id, "Now @ask");
  await wall.reaches(codex, "Approval");
  await wall.button("Actions for codex").click();
  await wall.choose("Send a message…");
  await wall.typeLine("second thoughts");
  await wall.tile(codex).getByText("1 queued").waitFor();
  await wall.open("sends", "--agent", codex.id);
  await page.getByRole("option", { name: /second thoughts/ }).click();
  await wall.tile(codex).getByText("1 queued").waitFor({ state: "detached" });

  await wall.button("2 need you").click();
  await page.keyboard.type("keyed");
  await page.locator('.inbox .answers [aria-disabled="false"]').first().waitFor();
  await wall.isAccessible();
  await page.keyboard.press("Enter");
  await eventually(async () => assert.match(await files(laptop), /keyed/));
  await page.getByRole("combobox").fill("");
  await wall.button("Postgres", page.getByRole("dialog")).click();
  await wall.sees("Nobody needs you");
  await wall.press("open.inbox");
  await wall.shows(claude, /Postgres/);
  await wall.reaches(codex, "Done");
});

scenario("an agent moves and comes back, and History finds, replays and resumes it", async (wall) => {
  const { page } = wall;
  const agent = await laptop.start("claude", "traveller", "Remember the marmalade <b>kettle</b> @say Noted.");
  await wall.open();
  await wall.reaches(agent, "Done");
  await wall.press("open.move");
  await wall.isAccessible();
  await wall.typeLine("move to studio");
  await wall.sees("Moved traveller to studio");
  await wall.tile(agent).locator(".badge", { hasText: "studio" }).waitFor();
  await wall.press("edit.undo");
  await wall.sees("traveller is back on laptop");
  await wall.shows(agent, /Noted/);
  await laptop.ctl("close", "--force", agent.id);

  await wall.press("open.history");
  await page.keyboard.type("marmalade");
  const transcript = page.getByRole("article", { name: "Transcript" });
  await transcript.locator("mark", { hasText: "marmalade" }).waitFor();
  await transcript.getByText("<b>kettle</b>").waitFor();
  await wall.isAccessible();
  await wall.button("Terminal").click();
  // The recording is so short that it could end between two clicks from outside the page.
  const labels = await page.locator(".transport [aria-label=Play]:enabled").evaluate(async (button: HTMLElement) => {
    const press = async () => {
      button.click();
      await new Promise(requestAnimationFrame);
      return button.ariaLabel;
    };
    return [await press(), await press()];
  });
  assert.deepEqual(labels, ["Pause", "Play"]);
  const [download] = await Promise.all([page.waitForEvent("download"), wall.button("Save as asciicast").click()]);
  assert.match(await laptop.do("run", "cat", await download.path()), /Noted/);
  await wall.button("Usage").click();
  await wall.sees("By machine");
  await wall.isAccessible();
  await wall.button("Conversations").click();
  await page
    .getByRole("option", { name: /marmalade|traveller/ })
    .first()
    .click();
  await wall.button("Resume").click();
  await page.locator(".tile.active").waitFor();
  await wall.shows((await laptop.json<Agent[]>("ls"))[0], /Noted/);
});

scenario("a machine is drained, and its agent is taken over when the other one dies", async (wall) => {
  const agent = await laptop.start("claude", "survivor", "@say Still here.");
  await wall.open();
  await wall.reaches(agent, "Done");
  await wall.button("Machines").click();
  await wall.button("Drain…").click();
  await wall.button("Drain").click();
  await wall.sees("Moved 1 agent off laptop");
  await wall.button("Wall").click();
  await wall.tile(agent).click({ button: "right" });
  await wall.choose("Move or fork…");
  await wall.page.getByRole("option", { name: "Keep a standby on laptop" }).click();
  await eventually(async () => assert.ok((await laptop.json("show", agent.id)).labels?.standby));

  await studio.do("kill");
  await wall.button("Take over…").click();
  await wall.button("Take over").click();
  await wall.tile(agent).locator(".badge", { hasText: "laptop" }).waitFor();
  await wall.page.locator(".terminal[data-stale=false]").waitFor();
  await wall.shows(agent, /Still here/);
  await studio.do("start");
});
