const fold = (text: string) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function scoreWord(word: string, text: string): number {
  const at = text.indexOf(word);
  if (at === 0) return 4;
  if (at > 0) return /[\p{L}\p{N}]/u.test(text[at - 1]) ? 2 : 3;
  const initials = text.split(/[^\p{L}\p{N}]+/u).map((part) => part[0]);
  return initials.join("").includes(word) ? 1 : 0;
}

/** The items in which every word of `query` occurs, or is the initials of; best first, otherwise in order. */
export function matching<T>(items: readonly T[], query: string, textOf: (item: T) => string): T[] {
  const words = fold(query).split(/\s+/).filter(Boolean);
  if (!words.length) return [...items];
  return items
    .map((item) => {
      const text = fold(textOf(item));
      const scores = words.map((word) => scoreWord(word, text));
      return { item, score: scores.includes(0) ? 0 : scores.reduce((sum, score) => sum + score) };
    })
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ item }) => item);
}
