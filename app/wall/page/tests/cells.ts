// The page's half of TestTilesMatchTheKeeper.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Engine, setCore } from "../src/terminal/ghostty";
import { type Grid, Wide } from "../src/terminal/grid";

type Moment = Record<"Live" | "Tile" | "Redraw", string | null> & { Rows: Record<string, string[]> };

setCore(new WebAssembly.Module(readFileSync("../dist/lib/ghostty.wasm")));
const recordings: Record<string, Moment[]> = JSON.parse(readFileSync(process.argv[2], "utf8"));
const palette = {
  foreground: 2,
  background: 2,
  cursor: 0,
  selection: 0,
  match: 0,
  ansi: Array.from({ length: 16 }, (_, n) => (n << 16) | 1),
};

function describe(grid: Grid, i: number): string {
  const color = (value: number) => `${value & 255},${(value >> 8) & 255},${(value >> 16) & 255}`;
  return grid.wide[i] === Wide.tail
    ? ""
    : `${grid.text(i)} ${color(grid.foreground[i])} ${color(grid.background[i])} ${grid.style[i]} ${grid.link(i)}`;
}

for (const [name, moments] of Object.entries(recordings)) {
  for (const path of ["Live", "Tile", "Redraw"] as const) {
    test(`${name} as ${path}`, () => {
      const engine = new Engine();
      const expected = new Map<string, string[]>();
      moments.forEach((moment, step) => {
        if (step === 0 || path === "Redraw") {
          engine.reset(120, 40, path === "Tile" ? 0 : 1 << 20);
          engine.setPalette(palette);
        }
        engine.write(Buffer.from(moment[path] ?? "", "base64"));
        const grid = engine.grid();
        for (const [y, row] of Object.entries(moment.Rows)) expected.set(y, row);
        assert.equal(expected.size, grid.rows);
        for (const [y, row] of expected) {
          const x = row.findIndex((cell, x) => cell !== describe(grid, Number(y) * 120 + x));
          if (x >= 0)
            assert.fail(
              `step ${step}, row ${y}, column ${x}: "${describe(grid, Number(y) * 120 + x)}" for "${row[x]}"`,
            );
        }
      });
    });
  }
}
