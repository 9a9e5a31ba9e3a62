import assert from "node:assert/strict";
import { test } from "node:test";
import { type Command, chordOf, defaultChord, refusal } from "../../src/commands/chords";
import table from "../../src/commands/table.json";
import { pasted } from "../../src/terminal/keyboard";
import { ModeScanner } from "../../src/terminal/modes";
import { resolve } from "../../src/wall/tokens";
import { seeded } from "../random";

const commands: Command[] = table;

test("no default key clashes, or takes a key from the terminal or the browser", () => {
  for (const platform of ["mac", "macBrowser", "linux"] as const) {
    const bound = commands.filter((command) => defaultChord(command, platform));
    const places = bound.map((command) => `${command.scope} ${defaultChord(command, platform)}`);
    assert.equal(new Set(places).size, places.length);
    for (const command of bound.filter(({ scope }) => !scope)) {
      const chord = defaultChord(command, platform);
      const asNew = { id: command.id, title: "", menu: "", group: "" };
      const reason = refusal(asNew, chord, platform, new Map());
      assert.equal(platform !== "linux" && /^ctrl\+alt\+Arrow/.test(chord) ? "" : reason, "", command.id);
      assert.ok(defaultChord(command, "linux") && defaultChord(command, "mac"), `${command.id} lacks an equivalent`);
    }
  }
});

test("chords read the same with Option, Shift and other layouts", () => {
  const none = { ctrlKey: false, altKey: false, shiftKey: false, metaKey: false };
  assert.equal(chordOf({ ...none, key: "¬", code: "KeyL", altKey: true, metaKey: true }), "alt+cmd+l");
  assert.equal(chordOf({ ...none, key: ")", code: "Digit0", ctrlKey: true, shiftKey: true }), "ctrl+shift+0");
  assert.equal(chordOf({ ...none, key: "k", code: "KeyV", metaKey: true }), "cmd+k");
  assert.equal(chordOf({ ...none, key: "л", code: "KeyK", metaKey: true }), "cmd+k");
});

test("a paste cannot end itself", () => {
  assert.equal(pasted("a\r\nb\x1b[201~\x03\tc\u009b", true), "\x1b[200~a\rb[201~\tc\x1b[201~");
});

test("modes and copies read the same however the output is split or soiled", () => {
  const random = seeded(2);
  const parts = [
    "\x1b[?1h",
    "\x1b[?1;2004l",
    "\x1b[?2004h",
    "\x1bc",
    "\x1b]52;c;aMOp\x07",
    "\x1b]52;c;?\x1b\\",
    "\x1b[31m",
    "é",
    "\x1b",
    "[?",
    "52;",
    "]",
    "h",
    "=\x07",
  ];
  const read = (pieces: Uint8Array[]) => {
    const seen: unknown[] = [];
    const scanner = new ModeScanner(
      (...change) => seen.push(change),
      (text) => seen.push(text),
    );
    for (const piece of pieces) scanner.scan(piece);
    return seen;
  };
  assert.deepEqual(read([Buffer.from(parts.slice(0, 7).join(""))]), [
    [1, true],
    [1, false],
    [2004, false],
    [2004, true],
    [2004, false],
    "hé",
  ]);
  for (let round = 0; round < 3000; round++) {
    const bytes = Buffer.from(Array.from({ length: 12 }, () => parts[random(parts.length)]).join(""));
    bytes[random(bytes.length)] = random(256);
    const cut = random(bytes.length);
    assert.deepEqual(read([bytes.subarray(0, cut), bytes.subarray(cut)]), read([bytes]));
  }
});

test("a draft's words set only what they name", () => {
  const known = { machine: ["mini"], project: ["My App"], profile: ["codex"], branch: [] };
  assert.deepEqual(
    resolve(
      { task: "@mini fix #123 in /etc/hosts #my-app with @types/node in ~5 min /codex ~fix/login\n  ~/x" },
      known,
    ),
    {
      task: "fix #123 in /etc/hosts with @types/node in ~5 min \n  ~/x",
      machine: "mini",
      project: "My App",
      profile: "codex",
      branch: "fix/login",
    },
  );
});
