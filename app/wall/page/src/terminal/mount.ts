import { effect } from "@preact/signals";
import { fontFamily, fontSize, lookVersion } from "../state/look";
import type { Screen } from "./screen";

/** Keeps a screen as large as its canvas's parent, and in the current look. `onSettled` follows the last of a run of changes. */
export function mountScreen(screen: Screen, onSettled: () => void = () => {}): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const changed = () => {
    clearTimeout(timer);
    if (screen.active) timer = setTimeout(onSettled, 60);
  };
  const sizes = new ResizeObserver(() => {
    screen.measure();
    screen.paint(); // in this frame, or the old picture shows at the new size
    changed();
  });
  sizes.observe(screen.canvas.parentElement as Element);
  const stop = effect(() => {
    lookVersion.value;
    screen.restyle({ family: fontFamily.value, size: fontSize.value });
    changed();
  });
  return () => {
    clearTimeout(timer);
    sizes.disconnect();
    stop();
  };
}

/** Reports whether anyone can see `element`: it is scrolled into view, in a window that is not hidden. */
export function whileVisible(element: Element, report: (visible: boolean) => void): () => void {
  // The observer first reports after a frame, by when the terminal can be here.
  const { top, left, bottom, right } = element.getBoundingClientRect();
  let inView = bottom > Math.max(0, top) && right > Math.max(0, left) && top < innerHeight && left < innerWidth;
  const update = () => report(inView && !document.hidden);
  const views = new IntersectionObserver(
    (entries) => {
      inView = entries[entries.length - 1].intersectionRatio > 0;
      update();
    },
    { threshold: [0, 0.001] },
  );
  update();
  views.observe(element);
  document.addEventListener("visibilitychange", update);
  return () => {
    views.disconnect();
    document.removeEventListener("visibilitychange", update);
  };
}
