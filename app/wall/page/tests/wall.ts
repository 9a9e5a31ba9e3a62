// A browser on the wall, and what tests do with it.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import type { Agent } from "../src/api";
import { type Command, defaultChord } from "../src/commands/chords";
import table from "../src/commands/table.json";
import { eventually, laptop, patience } from "./lab";

export const launch = (): Promise<Browser> =>
  chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });

export class Wall {
  constructor(
    readonly page: Page,
    /** Errors that the page threw or logged, and requests that left its origin. */
    readonly faults: string[] = [],
  ) {
    page.setDefaultTimeout(patience);
    page.on("pageerror", (error) => this.faults.push(String(error.stack)));
    page.on(
      "console",
      (line) =>
        line.type() === "error" && !/net::ERR_|status of 401/.test(line.text()) && this.faults.push(line.text()),
    );
    page.on(
      "request",
      (request) => /^http:\/\/(127\.0\.0\.1|localhost):/.test(request.url()) || this.faults.push(request.url()),
    );
  }

  static async create(browser: Browser, options: BrowserContextOptions = {}): Promise<Wall> {
    const context = await browser.newContext({
      viewport: { width: 1440, height: 900 },
      colorScheme: "dark",
      reducedMotion: "reduce",
      permissions: ["clipboard-read", "clipboard-write"],
      ...options,
    });
    return new Wall(await context.newPage());
  }

  /** Goes where `hesperctl open` with these arguments leads. */
  async open(...args: string[]): Promise<void> {
    await this.page.goto((await laptop.ctl("open", "--print-url", ...args)).trim());
    await this.page.locator(".wall").waitFor({ state: "attached" });
  }

  /** Presses the key of a command. */
  async press(id: string, platform: "linux" | "macBrowser" = "linux"): Promise<void> {
    const chord = defaultChord(table.find((command) => command.id === id) as Command, platform);
    const names: Record<string, string> = { ctrl: "Control", alt: "Alt", shift: "Shift", cmd: "Meta" };
    await this.page.keyboard.press(chord.replace(/\w+(?=\+)/g, (name) => names[name]));
  }

  /** For a command that a reply enables, which may come after what it did has shown. */
  async pressOnceEnabled(id: string): Promise<void> {
    await this.page.waitForFunction((id) => hesper.isEnabled(id), id);
    await this.press(id);
  }

  async typeLine(text: string): Promise<void> {
    await this.page.keyboard.type(text);
    await this.page.keyboard.press("Enter");
  }

  tile({ id }: Agent): Locator {
    return this.page.locator(`[data-agent="${id}"]`);
  }

  button(name: string | RegExp, within: Locator | Page = this.page): Locator {
    return within.getByRole("button", { name, exact: true });
  }

  async choose(item: string | RegExp): Promise<void> {
    await this.page.getByRole("menu").getByText(item, { exact: true }).click();
  }

  async reaches(agent: Agent, state: string | RegExp): Promise<void> {
    await this.tile(agent).locator(".state", { hasText: state }).waitFor({ state: "attached" });
  }

  async tilesAre(...names: string[]): Promise<void> {
    await eventually(async () =>
      assert.deepEqual(await this.page.locator(".tile:visible h3").allTextContents(), names),
    );
  }

  option(name: string | RegExp): Locator {
    return this.page.getByRole("option", { name }).first();
  }

  async sees(text: string | RegExp): Promise<void> {
    await this.page.getByText(text).first().waitFor();
  }

  screen({ id }: Agent): Promise<string> {
    return this.page.evaluate((id) => hesper.terminals.get(id)?.screen.text() ?? "", id);
  }

  async shows(agent: Agent, text: RegExp): Promise<void> {
    await eventually(async () => assert.match(await this.screen(agent), text));
  }

  /** Clicks a tile, and waits until it takes input. Keys are refused until its first picture has come. */
  async enter(agent: Agent): Promise<void> {
    await this.page.waitForFunction((id) => !!hesper.terminals.get(id)?.screen.grid(), agent.id);
    await this.tile(agent).locator(".terminal").click();
    await this.tile(agent).locator("textarea:focus").waitFor({ state: "attached" });
  }

  /** Fails on whatever axe rates serious or critical. */
  async isAccessible(): Promise<void> {
    await this.page.evaluate(`globalThis.axe ? 0 : (() => { ${axe.source} })()`);
    const { violations } = await this.page.evaluate<axe.AxeResults>(
      "axe.run({ resultTypes: ['violations'], preload: false })",
    );
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html.slice(0, 160)} ${node.any[0]?.message ?? ""}`),
      ),
      [],
    );
  }
}

let shared: Promise<Browser> | undefined;

/** A test with a fresh browser profile. It fails if the page had a fault, and then leaves a picture. */
export function scenario(name: string, body: (wall: Wall) => Promise<void>, options?: BrowserContextOptions): void {
  if (!name.includes(process.env.ONLY ?? "")) return;
  if (!shared) after(async () => (await shared)?.close());
  const browser = shared ?? launch();
  shared = browser;
  test(name, { timeout: 15 * patience }, async (t) => {
    const wall = await Wall.create(await browser, options);
    try {
      await body(wall);
      assert.deepEqual(wall.faults, []);
    } catch (error) {
      for (const [i, page] of wall.page.context().pages().entries()) {
        const path = `/tmp/hesper-wall-${name.replace(/\W+/g, "-").slice(0, 40)}${i || ""}.png`;
        await page.screenshot({ path });
        t.diagnostic(path);
      }
      for (const fault of wall.faults) t.diagnostic(fault);
      throw error;
    } finally {
      await wall.page.context().close();
      await laptop.removeAll();
    }
  });
}
