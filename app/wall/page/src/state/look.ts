// Theme and terminal font: settings.json, adjusted in this browser.
import { computed, effect, signal } from "@preact/signals";
import { naturalCell } from "../terminal/fit";
import { recall, remember } from "./host";
import { settings } from "./pool";

const bundledFont = '"JetBrains Mono Variable"';
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(prefersDark.matches);
const own = signal(recall(localStorage, "look"));

const configuredTheme = computed(() => {
  const theme = settings.value.terminal?.theme;
  return theme === "light" || theme === "dark" ? theme : systemIsDark.value ? "dark" : "light";
});
export const theme = computed(() =>
  own.value.theme === "light" || own.value.theme === "dark" ? own.value.theme : configuredTheme.value,
);
const configuredSize = computed(() => settings.value.terminal?.size ?? 13);
export const fontSize = computed(() =>
  Math.max(6, Math.min(72, configuredSize.value + (Number(own.value.larger) || 0))),
);
export const fontFamily = computed(() => {
  const font = settings.value.terminal?.font;
  return `${font ? `${JSON.stringify(font)}, ` : ""}${bundledFont}, Menlo, "DejaVu Sans Mono", monospace`;
});

/** Grows whenever what is painted on canvases is out of date: a new theme, font file or display. */
export const lookVersion = signal(0);
const repaint = () => {
  lookVersion.value = lookVersion.peek() + 1;
};

function adjust(change: object): void {
  own.value = { ...own.value, ...change };
  remember(localStorage, "look", own.value);
}

/** Cells are whole pixels wide, so neighbouring sizes can look alike. It steps past those. */
export function changeFontSize(by: 1 | -1): void {
  const width = (size: number) => naturalCell(size, devicePixelRatio).width;
  let size = fontSize.value + by;
  while (width(size) === width(fontSize.value)) size += by;
  adjust({ larger: size - configuredSize.value });
}

/** Switching back follows the setting again. */
export function switchTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  adjust({ theme: other === configuredTheme.value ? undefined : other });
}

function followPixelRatio(): void {
  const changed = () => {
    repaint();
    followPixelRatio();
  };
  matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", changed, { once: true });
}

/** Resolves once terminals can be painted. */
export async function followLook(): Promise<void> {
  prefersDark.addEventListener("change", () => {
    systemIsDark.value = prefersDark.matches;
  });
  addEventListener("storage", (event) => {
    if (event.key === "look") own.value = recall(localStorage, "look");
  });
  effect(() => {
    document.documentElement.dataset.theme = theme.value;
    repaint();
  });
  followPixelRatio();
  await document.fonts.load(`13px ${bundledFont}`);
  document.fonts.addEventListener("loadingdone", (event) => {
    if (event.fontfaces.some((face) => face.family.includes("Mono"))) repaint();
  });
}
