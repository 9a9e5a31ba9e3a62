import { ChevronDown, ChevronUp, X } from "icons";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { IconButton } from "../ui/controls";
import type { Screen } from "./screen";

/** Searches a screen and its scrollback, from the newest output back. */
export function Find({ screen, onEnd }: { screen: Screen; onEnd(): void }) {
  const field = useRef<HTMLInputElement>(null);
  const [found, setFound] = useState<{ index: number; total: number }>();
  const step = (older: boolean) => setFound(field.current?.value ? screen.stepSearch(older) : undefined);
  useLayoutEffect(() => {
    field.current?.focus();
    screen.onLookBack();
    // The scrollback may arrive after the first letters.
    screen.onRefilled = () => step(true);
    return () => {
      screen.onRefilled = undefined;
      screen.search("");
    };
  }, [screen]);
  return (
    <search class="find">
      <input
        ref={field}
        aria-label="Find in terminal"
        placeholder="Find"
        spellcheck={false}
        onInput={(event) => {
          screen.search(event.currentTarget.value);
          step(true);
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter") step(!event.shiftKey);
          if (event.key === "Escape") onEnd();
        }}
      />
      <output class="muted">{found && (found.total ? `${found.index + 1} of ${found.total}` : "No match")}</output>
      <IconButton icon={ChevronUp} label="Older match" onClick={() => step(true)} />
      <IconButton icon={ChevronDown} label="Newer match" onClick={() => step(false)} />
      <IconButton icon={X} label="End the search" onClick={onEnd} />
    </search>
  );
}
