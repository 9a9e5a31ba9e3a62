import assert from "node:assert/strict";
import { test } from "node:test";
import { noteEcho, noteTyping, paintSoon } from "../../src/terminal/frames";

test("while someone types, other tiles ask for no frame and are still painted", (t) => {
  let now = 1000;
  const frames: FrameRequestCallback[] = [];
  const painted: string[] = [];
  t.mock.timers.enable({ apis: ["setTimeout"] });
  t.mock.method(performance, "now", () => now);
  globalThis.requestAnimationFrame = (callback) => frames.push(callback);
  const pass = (ms: number) => {
    now += ms;
    t.mock.timers.tick(ms);
  };
  const frame = () => (frames.shift() ?? assert.fail("no frame is due"))(now);
  const [tile, focused] = ["tile", "focused"].map((name) => ({ isBlank: false, paint: () => void painted.push(name) }));

  noteTyping();
  paintSoon(tile, false);
  assert.equal(frames.length, 0);
  noteEcho();
  frame();
  assert.deepEqual(painted, [], "the echo's frame is its own");
  pass(1);
  assert.deepEqual(painted.splice(0), ["tile"]);

  paintSoon(tile, false);
  paintSoon(focused, true);
  frame();
  pass(1);
  assert.deepEqual(painted.splice(0), ["focused"]);
  pass(300); // a key that is never echoed
  assert.deepEqual(painted.splice(0), ["tile"]);

  pass(500);
  paintSoon(tile, false);
  frame();
  assert.deepEqual([painted, frames], [["tile"], []]);
});
