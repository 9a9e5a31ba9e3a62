import assert from "node:assert/strict";
import { before } from "node:test";
import type { Agent } from "../../src/api";
import { eventually, laptop, paired, studio } from "../lab";
import { focused, recorder, resized } from "../terminals";
import { scenario, type Wall } from "../wall";

before(paired);

const clipboard = (wall: Wall) => wall.page.evaluate(() => navigator.clipboard.readText());

/** The window's point at the middle of a cell. */
function pointOf(wall: Wall, { id }: Agent, row: number, col: number): Promise<[number, number]> {
  return wall.page.evaluate(
    ([id, row, col]): [number, number] => {
      const screen = hesper.terminals.get(id)?.screen;
      if (!screen) throw new Error("no terminal");
      screen.paint();
      const { left, top } = screen.canvas.getBoundingClientRect();
      return [left + 8 + (col + 0.5) * screen.cell.width, top + 5 + (row + 0.5) * screen.cell.height];
    },
    [id, row, col] as const,
  );
}

scenario("a remote tile echoes typing, and only full size resizes the agent", async (wall) => {
  const remote = await studio.start("shell", "remote", "echo ready; exec sh");
  await Promise.all([1, 2, 3].map((n) => laptop.start("shell", `other ${n}`, "exec sh")));
  await wall.page.setViewportSize({ width: 1100, height: 700 });
  await wall.open();
  await wall.shows(remote, /^ready/m);
  await wall.enter(remote);
  await wall.typeLine("echo $((6*7)) $(stty size)");
  await wall.shows(remote, /^42 40 120$/m);
  const inked = () =>
    wall
      .tile(remote)
      .locator("canvas")
      .evaluate((canvas: HTMLCanvasElement) => new Set(canvas.getContext("2d")?.getImageData(0, 0, 200, 60).data).size);
  await eventually(async () => assert.ok((await inked()) > 20, "nothing is painted"));

  await wall.press("tile.focus");
  await resized(wall, remote);
  await wall.typeLine("stty size");
  await wall.shows(remote, /^3\d 135$/m);
  const engines = () =>
    wall.page.evaluate(() => [...hesper.terminals.values()].filter(({ screen }) => screen.grid()).length);
  await eventually(async () => assert.equal(await engines(), 1, "hidden tiles keep no engine"));
  await wall.press("tile.leave");
  await wall.page.locator(".tile.selected:focus").waitFor();
  await wall.page.keyboard.press("Enter");
  await wall.button("Project sidebar").click();
  await wall.typeLine("echo again $(stty size)");
  await wall.shows(remote, /^again 40 120$/m);
});

scenario("keys, IME, paste and mouse arrive as the program asked", async (wall) => {
  const { keyboard, mouse } = wall.page;
  const plain = await laptop.start("shell", "plain", recorder("\\033[?1h"));
  await focused(wall, plain);
  for (const key of ["Escape", "Tab", "ArrowUp", "Control+c", "Control+j", "Alt+b", "Control+k", "Shift+Enter"])
    await keyboard.press(key);
  const cdp = await wall.page.context().newCDPSession(wall.page);
  await cdp.send("Input.imeSetComposition", { text: "にほ", selectionStart: 2, selectionEnd: 2 });
  await keyboard.insertText("é");
  await wall.shows(plain, /^\^\[\s+\^\[OA\^C\n\s+\^\[b\^K\^\[\^MM-CM-\)$/m);

  const rich = await studio.start("shell", "rich", recorder("\\033[>1u\\033[?2004h\\033[?1002h\\033[?1006h"));
  await focused(wall, rich);
  for (const key of ["Shift+Enter", "Enter", "Escape"]) await keyboard.press(key);
  await wall.page.evaluate(() => navigator.clipboard.writeText("one\ntwo\x1b[201~"));
  await wall.press("terminal.paste");
  await wall.shows(rich, /201~$/m);
  await mouse.click(...(await pointOf(wall, rich, 4, 9)));
  await eventually(async () =>
    assert.equal(
      (await wall.screen(rich)).split("\n")[1],
      "^[[13;2u^M^[[27u^[[200~one^Mtwo[201~^[[201~^[[<0;10;5M^[[<0;10;5m",
    ),
  );
});

scenario("a program hears of a new theme, and a panel for the other theme is turned over", async (wall) => {
  const agent = await laptop.start("shell", "themed", recorder("\\033[?2031h\\033[48;2;244;244;244m  \\033[m\\r\\n"));
  await wall.open();
  await wall.shows(agent, /^ready/m);
  const panel = () =>
    wall
      .tile(agent)
      .locator("canvas")
      .evaluate((canvas: HTMLCanvasElement) => canvas.getContext("2d")?.getImageData(10, 8, 1, 1).data[0]);
  await wall.page.emulateMedia({ colorScheme: "light" });
  await wall.shows(agent, /997;2n$/m);
  await eventually(async () => assert.equal(await panel(), 244));
  await wall.page.emulateMedia({ colorScheme: "dark" });
  await wall.shows(agent, /997;2n.*997;1n$/m);
  await eventually(async () => assert.equal(await panel(), 38));
});

scenario("selection, OSC 52, scrollback and find", async (wall) => {
  const { keyboard, mouse } = wall.page;
  const agent = await laptop.start("shell", "long", "seq -f 'line %g end' 3000; echo ready 中文 src/a.go; exec sh");
  await focused(wall, agent);
  const row = await eventually(async () => {
    const at = (await wall.screen(agent)).split("\n").findIndex((line) => line.startsWith("ready"));
    assert.ok(at > 1);
    return at;
  });
  await mouse.move(...(await pointOf(wall, agent, row - 1, 5)));
  await mouse.down();
  await mouse.move(...(await pointOf(wall, agent, row, 9)));
  await mouse.up();
  await wall.press("terminal.copy");
  await eventually(async () => assert.equal(await clipboard(wall), "3000 end\nready 中文"));
  await mouse.dblclick(...(await pointOf(wall, agent, row, 13)));
  await wall.tile(agent).click({ button: "right" });
  await wall.choose("Copy");
  await eventually(async () => assert.equal(await clipboard(wall), "src/a.go"));
  await wall.typeLine("printf '\\033]52;c;Y29waWVk\\a'");
  await eventually(async () => assert.equal(await clipboard(wall), "copied"));

  for (const lines of [1, 5, 9]) {
    await wall.typeLine(`seq -f '┌─%g─┐ 中 👩‍💻' ${lines}`);
    await wall.shows(agent, new RegExp(`─${lines}─.*\\n\\S\\s*$`));
  }
  const [pieced, whole] = await wall.page.evaluate((id) => {
    const screen = hesper.terminals.get(id)?.screen;
    if (!screen) throw new Error("no terminal");
    return [false, true].map((afresh) => {
      if (afresh) screen.restyle(Reflect.get(screen, "font"));
      screen.paint();
      return screen.canvas.toDataURL();
    });
  }, agent.id);
  assert.ok(pieced === whole, "painting only the changes gives another picture than painting all");

  await mouse.wheel(0, -2000);
  await wall.shows(agent, /line 2875 end/);
  await wall.press("terminal.find");
  await keyboard.type("line 17 end");
  await wall.sees("1 of 1");
  await wall.shows(agent, /line 17 end/);
  await keyboard.press("Escape");
  await wall.typeLine("echo back$?");
  await wall.shows(agent, /back0/);
});

scenario(
  "a dropped file and a pasted image reach a remote agent, and its localhost link is forwarded",
  async (wall) => {
    const server = `node -e 'require("http").createServer((q,r)=>r.end("from the studio")).listen(4321,"127.0.0.1",()=>console.log("ready http://localhost:4321/page."))'`;
    const agent = await studio.start("shell", "server", `${server} & exec sh`);
    await focused(wall, agent);
    const lines = (await wall.screen(agent)).split("\n");
    const row = lines.findIndex((line) => line.includes("http://"));
    await wall.page.keyboard.down("Control");
    await wall.page.mouse.click(...(await pointOf(wall, agent, row, lines[row].indexOf("4321"))));
    await wall.page.keyboard.up("Control");
    const [opened] = await Promise.all([
      wall.page.context().waitForEvent("page"),
      wall.button("Forward and open").click(),
    ]);
    await opened.getByText("from the studio").waitFor();
    assert.match(opened.url(), /\/page$/);
    await opened.close();

    await wall.enter(agent);
    await wall.page.keyboard.type("cat ");
    const dataTransfer = await wall.page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(["dropped bytes\n"], "my notes.txt"));
      return transfer;
    });
    await wall.tile(agent).dispatchEvent("drop", { dataTransfer });
    await wall.shows(agent, /notes/);
    await wall.page.keyboard.press("Enter");
    await wall.shows(agent, /^dropped bytes$/m);

    await wall.page.evaluate(async () => {
      const canvas = new OffscreenCanvas(2, 2);
      canvas.getContext("2d");
      await navigator.clipboard.write([new ClipboardItem({ "image/png": await canvas.convertToBlob() })]);
    });
    await wall.page.keyboard.type("head -c 4 ");
    await wall.press("terminal.paste");
    await wall.shows(agent, /image\.png/);
    await wall.typeLine("| tail -c 3");
    await wall.shows(agent, /^PNG/m);
  },
);

scenario("a tile heals after its engine traps, a reload, a daemon restart and an outage", async (wall) => {
  const agent = await studio.start("shell", "sturdy", "echo ready; exec sh");
  await focused(wall, agent);
  const works = async (mark: number) => {
    await wall.shows(agent, /^(\S )?ready/m);
    await wall.typeLine(`echo mark$((${mark}))`);
    await wall.shows(agent, new RegExp(`mark${mark}$`, "m"));
  };
  // A handle outside the instance's memory makes the core trap for real.
  const trapped = await wall.page.evaluate((id) => {
    const screen = hesper.terminals.get(id)?.screen;
    Reflect.get(screen ?? {}, "engine").handle = 0x7ffffff0;
    return screen?.text();
  }, agent.id);
  assert.equal(trapped, "");
  await works(1);

  await wall.page.reload();
  await wall.tile(agent).waitFor();
  await works(2);

  await laptop.do("kill");
  await wall.sees("The daemon is not answering");
  await studio.ctl("send", agent.id, "echo while$((3))");
  await laptop.do("start");
  await wall.shows(agent, /while3/);
  await works(4);

  await studio.do("kill");
  await wall.sees(/studio is offline/);
  assert.match(await wall.screen(agent), /mark4/);
  await studio.do("start");
  await wall.page.locator(".tile:not(.is-offline) .terminal[data-stale=false]").waitFor();
  await works(5);
});

scenario("other origins and spent tickets get nothing, names stay text, and idle runs nothing", async (wall) => {
  const { page } = wall;
  const name = "<img src=x onerror=alert(1)>";
  const agent = await laptop.start("shell", name, "echo ready; exec sh");
  const url = (await laptop.ctl("open", "--print-url")).trim();
  await page.addInitScript(() => {
    const scheduled = Object.assign(globalThis, { pending: new Set() });
    const [set, clear, frame] = [setTimeout, clearTimeout, requestAnimationFrame];
    Object.assign(globalThis, {
      setTimeout(run: () => void, ms: number) {
        const id = set(() => scheduled.pending.delete(id) && run(), ms);
        scheduled.pending.add(id);
        return id;
      },
      clearTimeout: (id: number) => scheduled.pending.delete(id) && clear(id),
      setInterval: () => scheduled.pending.add("interval"),
      requestAnimationFrame(run: (time: number) => void) {
        scheduled.pending.add(run);
        return frame((time) => scheduled.pending.delete(run) && run(time));
      },
    });
  });
  await page.goto(url);
  await wall.enter(agent);
  await wall.shows(agent, /^(\S )?ready/m);
  await wall.sees(name);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok(!page.url().includes("ticket"));
  await eventually(async () => assert.equal(await page.evaluate("pending.size + document.getAnimations().length"), 0));

  const stranger = await (await (page.context().browser() ?? assert.fail()).newContext()).newPage();
  await stranger.goto(url);
  await stranger.getByText("This browser is not signed in").waitFor();
  await stranger.goto(process.env.LAB ?? "");
  const token = await page.evaluate(() => localStorage.token);
  const outcomes = await stranger.evaluate(
    async ([host, token]) => {
      const socket = new WebSocket(`ws://${host}/private/rpc`, ["hesper", `token.${token}`]);
      const opened = new Promise((resolve) =>
        Object.assign(socket, { onopen: () => resolve("open"), onerror: () => resolve("refused") }),
      );
      return [
        await opened,
        await fetch(`http://${host}/main.js`, { mode: "no-cors" }).then(
          () => "loaded",
          () => "refused",
        ),
      ];
    },
    [new URL(url).host, token],
  );
  assert.deepEqual(outcomes, ["refused", "refused"]);
  await stranger.context().close();

  await laptop.ctl("open", "--sign-out");
  await wall.sees("This browser is not signed in");
});
