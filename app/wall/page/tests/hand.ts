// The two ways to work the wall. A tour is written once, and HAND says which way it is walked.
import assert from "node:assert/strict";
import type { BrowserContextOptions, Locator } from "playwright-core";
import type { Agent } from "../src/api";
import type { Command } from "../src/commands/chords";
import table from "../src/commands/table.json";
import { eventually } from "./lab";
import { scenario, Wall } from "./wall";

const commandOf = (id: string) => table.find((command) => command.id === id) as Command;
const holds = (element: Locator, selector: string) => element.evaluate((it, is) => it.matches(is), selector);

export abstract class Hand {
  constructor(readonly wall: Wall) {}

  /** Runs a command of the table. */
  abstract run(id: string): Promise<void>;
  /** Highlights a row, selects a tile, or enters a field. */
  abstract reach(target: Locator): Promise<void>;
  /** Presses a button, or picks a row. */
  abstract press(target: Locator): Promise<void>;
  /** Chooses in the open menu. */
  abstract choose(item: string | RegExp): Promise<void>;
  /** Chooses in a drop-down. */
  abstract set(select: Locator, label: string): Promise<void>;
  /** Types into what has the focus, and confirms with Enter or the button. */
  abstract submit(text: string, button: string): Promise<void>;
  protected abstract openMenu(target: Locator): Promise<void>;

  /** Chooses in the target's context menu. */
  async menu(target: Locator, item: string | RegExp): Promise<void> {
    await this.openMenu(target);
    await this.choose(item);
  }

  async button(name: string | RegExp, within?: Locator): Promise<void> {
    await this.press(this.wall.button(name, within).first());
  }

  async confirm(action: string): Promise<void> {
    await this.button(action, this.wall.page.locator("dialog.prompt"));
  }

  async pick(name: string | RegExp): Promise<void> {
    await this.press(this.wall.option(name));
  }

  /** Runs a command on an agent's tile. */
  async on(agent: Agent, id: string): Promise<void> {
    await this.reach(this.wall.tile(agent));
    await this.run(id);
  }

  /** Enters text as dictation does, with no key. */
  async write(text: string): Promise<void> {
    await this.wall.page.locator(":is(input, textarea):focus").waitFor({ state: "attached" });
    await this.wall.page.keyboard.insertText(text);
  }

  /** Does what opens another window, and goes on there. */
  async inNewWindow(action: () => Promise<void>): Promise<Hand> {
    const [page] = await Promise.all([this.wall.page.context().waitForEvent("page"), action()]);
    await page.locator(".wall").waitFor({ state: "attached" });
    return handOn(new Wall(page, this.wall.faults));
  }
}

class Keyboard extends Hand {
  private key(key: string): Promise<void> {
    return this.wall.page.keyboard.press(key);
  }

  private async repeat(step: () => Promise<void>, target: Locator, until: string): Promise<void> {
    for (let steps = 0; !(await holds(target, until)); steps++) {
      assert.ok(steps < 120, `the keyboard does not reach ${target}`);
      await step();
    }
  }

  private async tabTo(target: Locator): Promise<void> {
    const tab = async () => {
      if (await this.wall.page.locator(".terminal-input:focus").count()) await this.wall.press("tile.leave");
      else await this.key("Tab");
    };
    await this.repeat(tab, target, ":focus");
  }

  async run(id: string): Promise<void> {
    const { linux, title } = commandOf(id);
    if (linux) return this.wall.press(id);
    await this.wall.press("open.palette");
    await this.write(title);
    await this.press(
      this.wall.page
        .getByRole("option")
        .filter({ has: this.wall.page.getByText(title, { exact: true }) })
        .first(),
    );
  }

  async reach(target: Locator): Promise<void> {
    await target.waitFor();
    if (await holds(target, ".tile")) return this.repeat(() => this.wall.press("go.next"), target, ".selected");
    if (!(await holds(target, "[role=option]"))) return this.tabTo(target);
    const id = await target.evaluate((row) => row.parentElement?.id);
    await this.tabTo(this.wall.page.locator(`[aria-controls="${id}"], [id="${id}"]`).first());
    const arrow = async () => this.key((await holds(target, "[aria-selected=true] ~ *")) ? "ArrowDown" : "ArrowUp");
    await this.repeat(arrow, target, "[aria-selected=true]");
  }

  async press(target: Locator): Promise<void> {
    await this.reach(target);
    await eventually(async () => assert.ok(await target.isEnabled()));
    await this.key((await holds(target, "[type=checkbox]")) ? "Space" : "Enter");
  }

  async choose(item: string | RegExp): Promise<void> {
    const { page } = this.wall;
    const entry = page.locator("[role=menu] button").filter({ has: page.getByText(item, { exact: true }) });
    await this.repeat(() => this.key("ArrowDown"), entry, ":focus");
    await this.key("Enter");
  }

  async set(select: Locator, label: string): Promise<void> {
    await this.tabTo(select);
    await this.key("Space");
    await this.key("Home");
    for (let steps = (await select.locator("option").allTextContents()).indexOf(label); steps > 0; steps--)
      await this.key("ArrowDown");
    await this.key("Enter");
  }

  async submit(text: string): Promise<void> {
    await this.write(text);
    await this.key("Enter");
  }

  protected async openMenu(target: Locator): Promise<void> {
    await this.reach(target);
    await this.wall.press("menu.open");
  }
}

class Mouse extends Hand {
  async run(id: string): Promise<void> {
    const { title, context, scope, group } = commandOf(id);
    const { page } = this.wall;
    if (scope === "review")
      return this.menu(page.locator(".hunk[aria-current=true] .hunk-head, .changes .empty"), title);
    if (scope || (context && id !== "open.review")) return this.menu(page.locator(".tile.selected"), title);
    await this.button(group === "layout" ? "Layout" : "More");
    await this.choose(title);
  }

  /** A tile is taken by its title, since a click in its terminal starts typing. */
  private async handle(target: Locator): Promise<Locator> {
    return (await holds(target, ".tile")) ? target.locator("h3") : target;
  }

  async reach(target: Locator): Promise<void> {
    await (await this.handle(target)).click();
  }

  press(target: Locator): Promise<void> {
    return target.click();
  }

  choose(item: string | RegExp): Promise<void> {
    return this.wall.choose(item);
  }

  async set(select: Locator, label: string): Promise<void> {
    await select.selectOption(label);
  }

  async submit(text: string, button: string): Promise<void> {
    await this.write(text);
    await this.press(this.wall.button(button).last());
  }

  protected async openMenu(target: Locator): Promise<void> {
    await (await this.handle(target)).click({ button: "right" });
  }
}

export const byKeyboard = process.env.HAND === "keyboard";
const handOn = (wall: Wall): Hand => (byKeyboard ? new Keyboard(wall) : new Mouse(wall));

/** A scenario that fails if the other hand helps. */
export function tour(name: string, body: (hand: Hand, wall: Wall) => Promise<void>, options?: BrowserContextOptions) {
  const walk = async (wall: Wall) => {
    await wall.page
      .context()
      .addInitScript(
        (type) => addEventListener(type, () => console.error(`a ${type} came from the other hand`), { capture: true }),
        byKeyboard ? "pointerdown" : "keydown",
      );
    await body(handOn(wall), wall);
  };
  scenario(`${process.env.HAND}: ${name}`, walk, options);
}
