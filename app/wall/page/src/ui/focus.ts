/** As onKeyDown of a column of buttons, moves among them with the arrows, Home, End and first letters. */
export function moveFocus(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const items = [...(event.currentTarget as Element).querySelectorAll("button")];
  const at = items.indexOf(document.activeElement as HTMLButtonElement);
  const fromNext = [...items.slice(at + 1), ...items.slice(0, at + 1)];
  const moves: Record<string, HTMLElement | undefined> = {
    ArrowDown: fromNext[0],
    ArrowUp: fromNext.at(-2),
    Home: items[0],
    End: items.at(-1),
  };
  const byLetter = (item: HTMLElement) =>
    /^[a-z]$/.test(event.key) && item.textContent?.trim().toLowerCase().startsWith(event.key);
  const next = moves[event.key] ?? fromNext.find(byLetter);
  if (next) event.preventDefault();
  next?.focus();
}
