// Runs in the browser: the same output on 16 terminals of ours or of xterm.js.
import { Terminal } from "@xterm/xterm";
import { setCore } from "../src/terminal/ghostty";
import { Screen } from "../src/terminal/screen";
import { seeded } from "../tests/random";

const size = { cols: 76, rows: 20 };
const font = { family: '"JetBrains Mono Variable"', size: 10 };
const words =
  "the request failed because retry handler returns early when buffer src/upload.go:42 is empty ok PASS".split(" ");

/** Even tiles scroll a coloured log, which changes every row. Odd ones repaint the lower rows of a TUI. */
function frameOf(tile: number, random: (below: number) => number): string {
  const phrase = () => Array.from({ length: 1 + random(3) }, () => words[random(words.length)]).join(" ");
  const line = () =>
    `\x1b[38;5;${20 + random(200)}m${phrase()}\x1b[m ${phrase()} \x1b[1m${phrase()}\x1b[m`.slice(0, 100);
  if (tile % 2 === 0) return `\r\n${line()}\x1b[m\r\n${line()}\x1b[m`;
  const rule = `\x1b[2m${"─".repeat(size.cols)}\x1b[m`;
  return `\x1b[12H\x1b[J${[line(), line(), line(), "", `\x1b[33m${"✳✶✻✽"[random(4)]} Working… (${random(99)}s)\x1b[m`, rule, "❯ ", rule].join("\x1b[m\r\n")}`;
}

type Write = (bytes: Uint8Array) => unknown;

function ours(box: HTMLElement): Write {
  const screen = new Screen(box.appendChild(document.createElement("canvas")));
  screen.restyle(font);
  screen.measure();
  screen.reset(size, false);
  return (bytes) => {
    screen.write(bytes);
    screen.paint(); // every tile in every frame, without the wall's budget
  };
}

function xterm(box: HTMLElement): Write {
  const terminal = new Terminal({ ...size, fontFamily: font.family, fontSize: font.size, scrollback: 0 });
  terminal.open(box);
  return (bytes) => new Promise<void>((resolve) => terminal.write(bytes, resolve));
}

export async function prepare(engine: "ours" | "xterm", frames: number): Promise<() => Promise<void>> {
  setCore(await WebAssembly.compileStreaming(fetch("ghostty.wasm")));
  await Promise.all(["400", "700"].map((weight) => document.fonts.load(`${weight} 10px ${font.family}`)));
  const random = seeded(7);
  const tiles = Array.from({ length: 16 }, (_, tile) => {
    const box = document.body.appendChild(document.createElement("div"));
    box.style.cssText = "float:left;width:480px;height:270px;overflow:hidden;contain:strict";
    const output = Array.from({ length: frames }, () => new TextEncoder().encode(frameOf(tile, random)));
    return { write: (engine === "ours" ? ours : xterm)(box), output };
  });
  return async () => {
    for (let frame = 0; frame < frames; frame++) {
      await Promise.all(tiles.map(({ write, output }) => write(output[frame])));
      await new Promise(requestAnimationFrame);
    }
  };
}
