import assert from "node:assert/strict";
import { test } from "node:test";
import { findScroll } from "../../src/terminal/damage";
import { rowsThatMatter } from "../../src/terminal/fit";
import { arrange, type Band, neighbour } from "../../src/wall/arrange";
import { seeded } from "../random";

const bandsOf = (...sizes: number[]): Band[] =>
  sizes.map((n, b) => ({ name: `p${b}`, ids: Array.from({ length: n }, (_, i) => `${b}.${i}`) }));

test("every layout covers its area with tiles and labels, and none overlaps", () => {
  const random = seeded(1);
  for (let round = 0; round < 300; round++) {
    const bands = bandsOf(...Array.from({ length: 1 + random(5) }, () => 1 + random(9)));
    const area = { width: 320 + random(2400), height: 300 + random(1200) };
    for (const layout of ["grid", "columns", "rows"] as const) {
      const { tiles, labels, width, height } = arrange(layout, bands, area, "");
      const rects = [...tiles.values(), ...labels];
      assert.deepEqual(
        [...tiles.keys()],
        bands.flatMap((band) => band.ids),
      );
      assert.equal(
        rects.reduce((sum, r) => sum + r.width * r.height, 0),
        width * height,
      );
      assert.ok(width >= area.width && height >= area.height, `${layout} leaves a gap`);
      assert.ok([...tiles.values()].every((tile) => tile.height >= 150 && tile.width >= 320));
      const overlaps = rects.some((a) =>
        rects.some(
          (b) => a !== b && a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height,
        ),
      );
      assert.ok(!overlaps);
    }
  }
});

test("sixteen tiles fit a laptop, and directions follow the grid", () => {
  const { tiles, height } = arrange("grid", bandsOf(16), { width: 1440, height: 860 }, "");
  assert.equal(height, 860);
  assert.deepEqual(
    (["left", "right", "up", "down"] as const).map((to) => neighbour(tiles, "0.5", to)),
    ["0.4", "0.6", "0.1", "0.9"],
  );
  assert.equal(neighbour(tiles, "0.3", "right"), undefined);
});

test("a small tile shows the last rows in use, without the gaps", () => {
  const shown = (screen: string, room: number, keep?: number) =>
    rowsThatMatter(screen.length, room, (row) => screen[row] === " ", keep)
      .map((row) => screen[row])
      .join("");
  assert.equal(shown("ab        ", 4), "ab  ");
  assert.equal(shown("abcdefg   ", 4), "defg");
  assert.equal(shown("ab      yz", 5), "ab yz");
  assert.equal(shown("abcdefghij", 4, 1), "bcde");
});

test("a scroll is found only where copying gives the right lines", () => {
  assert.deepEqual(findScroll([1, 2, 3, 4, 5, 6, 7, 0], [3, 4, 5, 6, 7, 8, 9, 0]), { from: 2, to: 0, lines: 5 });
  const random = seeded(3);
  for (let round = 0; round < 2000; round++) {
    const [before, after] = [0, 1].map(() => Array.from({ length: random(30) }, () => random(2)));
    const { from = 0, to = 0, lines = 0 } = findScroll(before, after) ?? {};
    assert.deepEqual(before.slice(from, from + lines), after.slice(to, to + lines));
  }
});
