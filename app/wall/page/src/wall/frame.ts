import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { Rect } from "./arrange";

/** Where a tile is. One without a size is hidden. */
export interface Placed extends Partial<Rect> {
  isSelected: boolean;
  /** It stays in view while the others scroll. */
  isPinned: boolean;
}

export const frameOf = ({ x = 0, y = 0, width = 0, height = 0, isPinned }: Placed) => ({
  hidden: !width,
  style: {
    position: isPinned ? "sticky" : "absolute",
    left: `${x}px`,
    top: `${y}px`,
    width: `${width}px`,
    height: `${height}px`,
  },
});

/** Brings a tile into view when it is selected. */
export function useScrolledTo(tile: RefObject<HTMLElement | null>, isSelected: boolean, layout: unknown): void {
  useLayoutEffect(() => {
    if (isSelected) tile.current?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [isSelected, layout]);
}
