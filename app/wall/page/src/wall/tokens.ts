// The @machine #project /profile ~branch words of a draft.
import type { NewAgent } from "../api";

export type Field = "machine" | "project" | "profile" | "branch";
export type Known = Record<Field, string[]>;

export const sigils: Record<Field, string> = { machine: "@", project: "#", profile: "/", branch: "~" };
const fieldOf = (sigil: string) => (Object.keys(sigils) as Field[]).find((field) => sigils[field] === sigil) as Field;

/** What a word sets, if anything. Others stay in the task: #123, /etc/hosts, @types/node and ~5 are text. */
export function meaning(field: Field, word: string, known: Known): string | undefined {
  if (field === "branch") return /^[a-z][\w./-]*\w$/i.test(word) ? word : undefined;
  if (field === "project" && /^~?\/./.test(word)) return word;
  return known[field].find((name) => name.toLowerCase().replaceAll(" ", "-") === word.toLowerCase());
}

/** Moves the words that set something from the task into their fields. */
export function resolve(draft: NewAgent, known: Known): NewAgent {
  const result = { ...draft };
  const task = draft.task?.replace(/(?<=^|\s)([@#/~])(\S+) ?/g, (whole, sigil: string, word: string) => {
    const value = meaning(fieldOf(sigil), word, known);
    if (value !== undefined) result[fieldOf(sigil)] = value;
    return value === undefined ? whole : "";
  });
  return { ...result, task: task?.trim() };
}

/** The word being typed before the caret, if it has a sigil. */
export function wordBefore(text: string, caret: number): { field: Field; word: string; start: number } | undefined {
  const match = /(?:^|\s)([@#/~])(\S*)$/.exec(text.slice(Math.max(0, caret - 500), caret));
  return match ? { field: fieldOf(match[1]), word: match[2], start: caret - match[2].length - 1 } : undefined;
}
