import assert from "node:assert/strict";
import type { Ticket } from "../../src/api";
import { eventually, laptop, tool } from "../lab";
import { scenario } from "../wall";

scenario("a team's channels and board appear with it, and a watched team is not asked", async (wall) => {
  const { page } = wall;
  let attends = false;
  page.on("websocket", (socket) =>
    socket.on("framesent", ({ payload }) => {
      attends ||= payload.includes("team.attend");
    }),
  );
  await wall.open();
  assert.equal(await page.getByRole("button", { name: /channels|tickets/i }).count(), 0);
  await laptop.ctl("team", "up", "--kind", "claude", "--project", await laptop.do("path", "projects/api"));
  await wall.sees("The team is asleep");
  await page.getByRole("button", { name: "Team channels" }).first().click();

  const question = {
    kind: "question",
    channel: "team",
    text: "Should <b>retries</b> be capped?",
    choices: ["Yes", "No"],
  };
  await page.getByLabel("Post in #general").fill("@ze");
  await page.keyboard.press("Tab");
  await wall.typeLine(tool("mcp__hesper__hesper_team_post", question));
  const asked = page.locator(".team-post.is-question", { hasText: question.text });
  await asked.getByText("in #team").waitFor();
  await eventually(async () => assert.deepEqual(await page.locator(".tile h3").allTextContents(), ["Zeus"]));
  await wall.press("open.inbox");
  await wall.button(/^Open/, page.getByRole("dialog")).click();
  await page.getByLabel("Reply in the thread").fill("Yes, at one minute.");
  await page.keyboard.press("Enter");
  await page.getByRole("log", { name: "Thread" }).getByText("to Zeus").waitFor();
  await eventually(async () => assert.deepEqual(await laptop.json("queue"), []));
  await wall.isAccessible();

  const spec = "Each failure doubles the pause, up to a minute.\n\nDone when the fifth try waits 8 s.";
  await laptop.ctl(
    "tickets",
    "new",
    "Back off between retries",
    tool("mcp__hesper__hesper_tickets_spec", { ticket: "T-1", text: spec }),
  );
  await page.getByRole("button", { name: "Team tickets" }).first().click();
  await page.getByRole("region", { name: "Spec" }).getByText("Needs your approval").click();
  await wall.button("Approve this spec").and(page.locator(":enabled")).waitFor();
  await wall.isAccessible();
  await wall.button("Approve this spec").click();
  await page.getByRole("region", { name: "Build" }).getByText("With Zeus").waitFor();
  assert.equal((await laptop.json<Ticket>("tickets", "show", "T-1")).spec, spec);

  await page.getByLabel("Permission mode").selectOption("Allow everything while I watch");
  await wall.button("Allow").click();
  await eventually(async () => assert.match(await laptop.ctl("team", "ls"), /while you are at the wall/));
  await eventually(async () => {
    await page.keyboard.press("Shift"); // it counts once the page, too, has heard of the mode
    assert.ok(attends);
  });
  await laptop.ctl("post", "prometheus", "@prometheus @esc touch watched");
  await eventually(() => laptop.do("run", "ls", "projects/api/watched"));
  await page.evaluate(() => dispatchEvent(new Event("blur")));
  await laptop.ctl("post", "prometheus", "@prometheus @esc touch alone");
  await wall.sees(/Prometheus needs you: Bash: touch alone/);
  await assert.rejects(laptop.do("run", "ls", "projects/api/alone"));
});
