// What a program and its terminal tell each other beside the text.
import assert from "node:assert/strict";
import { eventually, laptop } from "./lab";
import { focused, recorder } from "./terminals";
import { scenario } from "./wall";

scenario("a focus report that cannot be sent is not blamed on the person", async (wall) => {
  const agent = await laptop.start("shell", "attentive", recorder("\\033[?1004h"));
  await focused(wall, agent);
  await wall.press("open.machines");
  await wall.page.waitForFunction((id) => !hesper.terminals.get(id)?.screen.grid(), agent.id);
  await wall.press("open.machines");
  await wall.shows(agent, /^ready/m);
  await wall.page.keyboard.type("back");
  await wall.shows(agent, /back/);
  assert.deepEqual(await wall.page.locator(".toast").allTextContents(), []);
});

scenario("the cursor takes the colour that a program gives it, in both themes, until that is reset", async (wall) => {
  const script = "stty -echo; printf '\\033]12;#d02090\\aready\\n'; read _; printf '\\033]112\\a'; exec cat";
  const agent = await laptop.start("shell", "tinted", script);
  await focused(wall, agent);
  const cursorIs = (rgb: number[]) =>
    eventually(async () => {
      const painted = await wall.page.evaluate((id) => {
        const screen = hesper.terminals.get(id)?.screen;
        const { x = 0, y = 0 } = screen?.cursorPoint() ?? {};
        return [
          ...(screen?.canvas
            .getContext("2d")
            ?.getImageData(x + 3, y + 3, 1, 1)
            .data.slice(0, 3) ?? []),
        ];
      }, agent.id);
      assert.deepEqual(painted, rgb);
    });
  await cursorIs([0xd0, 0x20, 0x90]);
  await wall.page.emulateMedia({ colorScheme: "light" });
  await wall.page.locator("html[data-theme=light]").waitFor();
  await cursorIs([0xd0, 0x20, 0x90]);
  await wall.page.keyboard.press("Enter");
  await cursorIs([0x23, 0x26, 0x2e]);
});
