// Visits every surface in light and dark with 0, 1, 16 and 64 agents. SHOTS is a pattern of the pictures to take.
import assert from "node:assert/strict";
import type { Agent } from "../src/api";
import table from "../src/commands/table.json";
import { eventually, laptop, studio, tool } from "./lab";
import { scenario, type Wall } from "./wall";

const [desktop, phone] = [
  { width: 1440, height: 900 },
  { width: 390, height: 800 },
];
const surfaces = table.flatMap(({ id }) => /^open\.(.*)/.exec(id)?.[1] ?? []);
const wanted = (name: string) => new RegExp(process.env.SHOTS ?? "").test(name);

async function picture(wall: Wall, name: string): Promise<void> {
  if (!wanted(name)) return;
  for (const colorScheme of ["light", "dark"] as const) {
    await wall.page.emulateMedia({ colorScheme });
    await wall.page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    await wall.isAccessible().catch((error) => wall.faults.push(`${name}, ${colorScheme}: ${error.message}`));
    await wall.page.screenshot({ path: `${process.env.PICTURES}/${name}-${colorScheme}.png` });
  }
}

/** Takes a picture between two steps, if it is wanted at all. */
async function visit(wall: Wall, name: string, enter: () => Promise<void>, leave: () => Promise<void>) {
  if (!wanted(name)) return;
  await enter();
  await picture(wall, name);
  await leave();
}

async function everySurface(wall: Wall, prefix: string): Promise<void> {
  const { page } = wall;
  const key = (id: string) => () => wall.press(id);
  await picture(wall, `${prefix}-wall`);
  await visit(wall, `${prefix}-sidebar`, key("view.sidebar"), key("view.sidebar"));
  if (await page.locator(".tile").count()) {
    await page.locator(".tile h3").first().click();
    for (const layout of ["columns", "rows", "main", "single"])
      await visit(wall, `${prefix}-${layout}`, key(`layout.${layout}`), key("layout.grid"));
    await visit(wall, `${prefix}-focus`, key("tile.focus"), key("tile.leave"));
  }
  for (const surface of surfaces) {
    const enter = async () => {
      await wall.open(surface);
      await page.locator("dialog, .page").waitFor();
    };
    await visit(wall, `${prefix}-${surface}`, enter, () => wall.open("wall"));
  }
  const rebind = async () => {
    await wall.open("shortcuts");
    await wall.option(/^New agent/).click();
  };
  await visit(wall, `${prefix}-rebind`, rebind, () => wall.open("wall"));
  const draft = async () => {
    await wall.press("agent.new");
    await page.locator('textarea[aria-label="Task"]:focus').waitFor();
    await page.keyboard.type("Fix the flaky upload test /c");
  };
  await visit(wall, `${prefix}-draft`, draft, async () => {
    await wall.button("Discard the draft").click();
    await wall.button("Dismiss", page.locator(".toast", { hasText: "Discarded" })).click();
  });
}

const projects = ["api", "site", "billing", "docs", "a-project-with-quite-a-long-name-for-a-sidebar"];

/** Makes `count` tiles by adding shells in several projects, some with names too long for any tile. */
async function fillUpTo(count: number): Promise<void> {
  const names = ["lint", "bump the dependencies", "find out why the nightly import of the catalogue takes three hours"];
  for (let n = (await laptop.all()).filter(({ run }) => run).length; n < count; n++) {
    const at = n % (count > 16 ? projects.length : 3);
    const machine = at < 2 && n % 2 ? studio : laptop;
    const folder = await machine.do("path", `projects/${projects[at]}`);
    await machine.start("shell", `${names[(n >> 1) % 3]} ${n}`, "ls -l --color /usr/lib; exec sh", "--project", folder);
  }
}

/** A team with a question in its channel and a spec that waits for approval. */
async function withTeam(wall: Wall): Promise<void> {
  await laptop.ctl("team", "up", "--kind", "claude", "--project", await laptop.do("path", "projects/api"));
  await laptop.ctl("post", "general", "--kind", "status", "Away until two. Start with the uploads.");
  await laptop.ctl("post", "general", "@zeus Uploads fail on a poor connection. Please @plan");
  const spec = {
    ticket: "T-1",
    text: "Each failure doubles the pause, up to a minute.\n\nDone when the fifth try waits 8 s.",
  };
  await laptop.ctl("tickets", "new", "Back off between retries", tool("mcp__hesper__hesper_tickets_spec", spec));
  await laptop.ctl("tickets", "new", "Show an upload’s progress", "@stall");
  await wall.open("channels");
  await wall.page.locator(".team-post.is-question").getByLabel("Open the thread").click();
  await picture(wall, "06-channels");
  await wall.open("tickets");
  await wall.page.getByText("Needs your approval").click();
  await wall.button("Approve this spec").and(wall.page.locator(":enabled")).waitFor();
  await picture(wall, "06-tickets");
  await wall.open("wall");
}

async function withPreview(wall: Wall, editor: Agent): Promise<void> {
  const css = ".config/hesper/wall/shell/shell.css";
  await laptop.do("run", "sh", "-c", `echo '.omnibox { border-radius: 13px }' >>${css}`);
  await wall.page.locator(".preview iframe:not([inert])").waitFor();
  await picture(wall, "06-preview");
  await wall.page.setViewportSize(phone);
  await picture(wall, "phone-preview");
  await wall.page.setViewportSize(desktop);
  await wall.button("Hide").click();
  await picture(wall, "06-preview-aside");
  await laptop.ctl("rm", "--force", editor.id);
  await laptop.ctl("wall", "reset");
}

async function allPainted(wall: Wall, count: number): Promise<void> {
  await wall.page.waitForFunction(
    (n) => [...hesper.terminals.values()].filter(({ screen }) => screen.text().trim()).length >= n,
    count,
  );
}

scenario(
  "pictures",
  async (wall) => {
    const { page } = wall;
    await wall.open();
    await everySurface(wall, "00");

    await wall.open("pair");
    const invite = await page.getByLabel("This machine’s invite", { exact: true }).inputValue();
    const pairing = studio.do("run", "sh", "-c", 'echo y | hesperctl pair "$1"', "sh", invite);
    await wall.button("The codes match").and(page.locator('[aria-disabled="false"]')).waitFor();
    await picture(wall, "00-code");
    await wall.button("The codes match").click();
    await pairing;
    const first = await studio.start(
      "claude",
      "retry uploads",
      "Retry failed uploads with backoff @demo",
      "--size",
      "100x40",
    );
    await studio.ctl("wait", first.id);
    await allPainted(wall, 1);
    await everySurface(wall, "01");

    const site = async (machine: typeof laptop) => ["--project", await machine.do("path", "projects/site")];
    const limiter = await laptop.start("codex", "rate limiter", "Add a rate limiter, with @tests", "--worktree");
    await laptop.ctl("wait", limiter.id); // Codex sets up its home, and complains to others that start meanwhile
    const others = [
      limiter,
      await laptop.start("codex", "migrate the schema", "Run it @esc make migrate"),
      await studio.start("claude", "pricing page", "Store the plans @ask", ...(await site(studio))),
      await laptop.start("codex", "fix the dark theme", "Fix the dark @theme", ...(await site(laptop))),
      await studio.start(
        "shell",
        "try it out",
        "git log --oneline --decorate --color; sed -i s/main/site/ main.go; git --no-pager diff --color; exec sh",
        ...(await site(studio)),
      ),
    ];
    await eventually(async () => assert.equal((await laptop.json<Agent[]>("queue")).length >= 2, true));
    await allPainted(wall, 6);
    await picture(wall, "06-wall");
    await wall.tile(others[1]).click({ button: "right" });
    await picture(wall, "06-menu");
    await page.keyboard.press("Escape");
    await wall.open("history", "--query", "retry");
    await page.getByRole("article").locator("mark").first().waitFor();
    await picture(wall, "06-history");
    for (const tab of ["Terminal", "Usage"]) {
      await wall.button(tab).click();
      await picture(wall, `06-history-${tab.toLowerCase()}`);
    }
    await wall.open("wall");

    await withPreview(wall, await laptop.json("wall", "edit", "@say ready"));
    await withTeam(wall);
    await wall.open("desks", "--query", "morning");
    await wall.option(/^Save the open windows as/).click();
    await wall.button("Dismiss", page.locator(".toast", { hasText: "Saved the desk" })).click();
    await laptop.ctl("send", others[1].id, "Then add an index on the e-mail column.");
    await wall.open("sends", "--agent", others[1].id);
    await wall.option(/add an index/).waitFor();
    await picture(wall, "06-sends");
    await wall.open("wall");
    await picture(wall, "06-team-wall");

    if (process.env.SHOTS && !/16|64|phone/.test(process.env.SHOTS)) return;
    for (const name of projects.slice(2)) await laptop.do("project", name);
    for (const count of [16, 64]) {
      await fillUpTo(count);
      await wall.open("wall");
      await allPainted(wall, 6);
      await everySurface(wall, `${count}`);
    }
    await page.mouse.wheel(0, 1000);
    await wall.press("open.palette");
    await wall.typeLine("rename");
    await picture(wall, "64-prompt");
    await page.keyboard.press("Escape");
    await studio.do("cut");
    await wall.sees(/studio is offline/);
    await picture(wall, "64-offline");
    await wall.open("machines");
    await picture(wall, "64-offline-machines");
    await wall.open("wall");
    await studio.do("heal");
    await wall.page
      .getByText(/studio is offline/)
      .first()
      .waitFor({ state: "detached" });

    // Last, because an agent that was focused on a phone stays narrow.
    await page.setViewportSize(phone);
    await everySurface(wall, "phone");
  },
  { deviceScaleFactor: Number(process.env.SCALE ?? 1) },
);
