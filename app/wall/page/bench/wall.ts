// Measures the wall in Chromium for cmd/hesper-bench, and prints the figures as JSON.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import type { Browser, Page } from "playwright-core";
import type { Agent } from "../src/api";
import { laptop } from "../tests/lab";
import { launch, Wall } from "../tests/wall";

const viewport = { width: 1920, height: 1080 };
/** The ms in which a new Chromium window loads its own interface, which takes more CPU than the wall does. */
const settle = 1000;
const median = (values: number[]) =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? assert.fail("nothing was measured");
const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** The main thread's CPU time, in ms, while `work` runs. */
async function mainThread(page: Page, work: () => Promise<unknown>): Promise<number> {
  const cdp = await page.context().newCDPSession(page);
  await cdp.send("Performance.enable", { timeDomain: "threadTicks" });
  const read = async () =>
    (await cdp.send("Performance.getMetrics")).metrics.find(({ name }) => name === "ThreadTime")?.value ?? Number.NaN;
  const before = await read();
  await work();
  return ((await read()) - before) * 1000;
}

async function frameTime(browser: Browser, engine: "ours" | "xterm"): Promise<number> {
  const frames = 60;
  const page = await browser.newPage({ viewport });
  const body = '<!doctype html><link rel="stylesheet" href="main.css"><link rel="stylesheet" href="xterm.css">';
  const files: Record<string, string | undefined> = {
    "/streams.js": process.env.STREAMS,
    "/xterm.css": "node_modules/@xterm/xterm/css/xterm.css",
  };
  await page.route("**/*", (route) => {
    const { pathname } = new URL(route.request().url());
    return route.fulfill(
      pathname === "/" ? { body, contentType: "text/html" } : { path: files[pathname] ?? `../dist/page${pathname}` },
    );
  });
  await page.goto(process.env.LAB ?? "");
  await page.evaluate(
    `import("/streams.js").then((m) => m.prepare("${engine}", ${frames})).then((run) => (globalThis.play = run)())`,
  );
  const time = await mainThread(page, () => page.evaluate("play()"));
  await page.close();
  return time / frames;
}

async function frameTimes(browser: Browser): Promise<object> {
  const [ours, xterm]: number[][] = [[], []];
  for (let round = 0; round < 5; round++) {
    ours.push(await frameTime(browser, "ours"));
    xterm.push(await frameTime(browser, "xterm"));
  }
  return { ours: median(ours), xterm: median(xterm) };
}

/** A program that prints a coloured line 30 times a second, or as fast as it can, between one Enter and the next. */
const printer = (gap: number) =>
  `exec perl -e '$|=1; vec($in,0,1)=1; print "ready\\n" x 40; while(<STDIN>){ print "\\e[3",$n%7+1,"mline ",++$n,"\\e[m compiling package number $n of a large project\\n" until select($r=$in,undef,undef,${gap}); <STDIN> }'`;

async function startAll(count: number, task: string): Promise<Agent[]> {
  const agents: Agent[] = [];
  for (let i = 0; i < count; i++) agents.push(await laptop.start("shell", `agent ${i}`, task));
  return agents;
}

async function toggle(agents: Agent[]): Promise<void> {
  for (const { id } of agents) await laptop.ctl("send", id, "--key", "Enter");
}

/** Opens the wall in a new profile, and gives the ms from navigation until `count` tiles are painted. */
async function open(browser: Browser, count: number): Promise<[Wall, number]> {
  const wall = await Wall.create(browser, { viewport });
  await wall.page.addInitScript((count) => {
    const painted = new Set();
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (...args) {
      fillText.apply(this, args);
      if (painted.add(this).size < count) return;
      Object.assign(globalThis, { openedAt: performance.now() });
      CanvasRenderingContext2D.prototype.fillText = fillText;
    };
  }, count);
  await pause(settle);
  await wall.page.goto((await laptop.ctl("open", "--print-url")).trim(), { waitUntil: "commit" });
  return [
    wall,
    Number(
      await (
        await wall.page.waitForFunction(() => Reflect.get(globalThis, "openedAt"), null, { polling: 200 })
      ).jsonValue(),
    ),
  ];
}

/** From the key event's creation until its echo is drawn on the canvas: p50 and p90. */
async function echoTime(wall: Wall, agent: Agent): Promise<number[]> {
  await wall.enter(agent);
  await pause(500);
  await wall.page.evaluate((id) => {
    const screen = hesper.terminals.get(id)?.screen;
    if (!screen) throw new Error("no terminal");
    const times: number[] = [];
    const pressed: number[] = [];
    let echoed = 0;
    addEventListener("keydown", (event) => pressed.push(event.timeStamp), { capture: true });
    const [write, paint] = [screen.write.bind(screen), screen.paint.bind(screen)];
    screen.write = (bytes) => {
      write(bytes);
      echoed += bytes.filter((byte) => byte === 120).length; // "x"
    };
    screen.paint = () => {
      paint();
      while (times.length < echoed) times.push(performance.now() - pressed[times.length]);
    };
    Object.assign(globalThis, { times });
  }, agent.id);
  const cdp = await wall.page.context().newCDPSession(wall.page);
  for (let i = 0; i < 100; i++) {
    await cdp.send("Input.dispatchKeyEvent", { type: "keyDown", key: "x", code: "KeyX", text: "x" });
    await pause(37);
  }
  const times = await wall.page.evaluate<number[]>("times");
  assert.equal(times.length, 100, "not every key was echoed");
  return [median(times), times.toSorted((a, b) => a - b)[90]];
}

/** From a change's arrival in the page until the tile is updated and laid out. */
async function stateTime(wall: Wall, agent: Agent): Promise<number> {
  await wall.tile(agent).evaluate((tile: HTMLElement) => {
    const times: number[] = [];
    const { parse } = JSON;
    let arrived = 0;
    JSON.parse = (text) => {
      arrived = performance.now();
      return parse(text);
    };
    new MutationObserver(() => tile.offsetHeight && times.push(performance.now() - arrived)).observe(tile, {
      attributeFilter: ["aria-label"],
    });
    Object.assign(globalThis, { times });
  });
  for (let i = 0; i < 40; i++) await laptop.ctl("rename", agent.id, `name ${i}`);
  return median(await wall.page.evaluate<number[]>("times"));
}

/** The renderers' resident megabytes in the middle and the last third of a flood. */
async function floodMemory(browser: Browser, seconds: number): Promise<number[]> {
  const agents = await startAll(4, printer(0));
  const [wall] = await open(browser, 4);
  await wall.enter(agents[0]);
  await toggle(agents);
  const cdp = await browser.newBrowserCDPSession();
  const samples: number[] = [];
  while (samples.length < 30) {
    await pause((seconds * 1000) / 30);
    const pids = (await cdp.send("SystemInfo.getProcessInfo")).processInfo
      .filter(({ type }) => type === "renderer")
      .map(({ id }) => id);
    samples.push(
      Math.max(...`${execFileSync("ps", ["-o", "rss=", "-p", pids.join()])}`.trim().split(/\s+/).map(Number)) / 1024,
    );
  }
  return [median(samples.slice(10, 20)), median(samples.slice(20))];
}

async function busyTime(wall: Wall): Promise<{ perSecond: number; visible: number }> {
  await pause(1000);
  const perSecond = (await mainThread(wall.page, () => pause(3000))) / 3;
  return {
    perSecond,
    visible: await wall.page.evaluate(
      () => [...hesper.terminals.values()].filter(({ screen }) => screen.grid()).length,
    ),
  };
}

async function live(browser: Browser): Promise<object> {
  const agents = await startAll(16, printer(0.033));
  const opens: number[] = [];
  for (let i = 0; i < 5; i++) {
    const [wall, time] = await open(browser, 16);
    opens.push(time);
    await wall.page.context().close();
  }
  const [wall] = await open(browser, 16);
  const idle = await busyTime(wall);
  const state = await stateTime(wall, agents[0]);
  await toggle(agents.slice(1));
  const echo = await echoTime(wall, agents[0]);
  await wall.press("tile.leave");
  await toggle(agents.slice(0, 1));
  const few = await busyTime(wall);
  await toggle(await startAll(48, printer(0.033)));
  const many = await busyTime(wall);
  return { open: median(opens), idle: idle.perSecond, state, echo, few, many };
}

/** From saving a source file until the window shows the version that has the change, with its tiles drawn. */
async function reshapeTime(browser: Browser, count: number): Promise<number> {
  await startAll(4, printer(0.033));
  await laptop.ctl("wall", "reset");
  const [wall] = await open(browser, 4);
  const file = await laptop.do("path", ".config/hesper/wall/surfaces/index.ts");
  const original = readFileSync(file, "utf8");
  const times: number[] = [];
  for (let i = 0; i < count; i++) {
    await pause(1000);
    const shown = await wall.page.locator(".preview-frames").evaluateHandle((frames) => ({
      at: new Promise<number>((resolve) => {
        const shown = () => requestAnimationFrame(() => resolve(performance.timeOrigin + performance.now()));
        new MutationObserver(shown).observe(frames, { attributeFilter: ["inert"], subtree: true });
      }),
    }));
    const savedAt = performance.timeOrigin + performance.now();
    writeFileSync(file, `${original}document.documentElement.dataset.edit = "${i}";\n`);
    const shownAt = await shown.evaluate(({ at }) => at);
    const preview = wall.page.frames().at(-1) ?? assert.fail("no preview");
    assert.equal(await preview.evaluate(() => document.documentElement.dataset.edit), `${i}`);
    const drawn = await preview.waitForFunction(() => performance.timeOrigin + Reflect.get(globalThis, "openedAt"));
    const drawnAt = Number(await drawn.jsonValue());
    times.push(Math.max(shownAt, drawnAt) - savedAt);
  }
  return median(times);
}

const browser = await launch();
const parts: Record<string, () => Promise<object>> = {
  frames: () => frameTimes(browser),
  live: () => live(browser),
  reshape: async () => ({ shown: await reshapeTime(browser, Number(process.env.COUNT)) }),
  flood: async () => ({ memory: await floodMemory(browser, Number(process.env.SECONDS)) }),
};
console.log(JSON.stringify(await parts[process.env.PART ?? ""]()));
await browser.close();
