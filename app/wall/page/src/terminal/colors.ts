import type { Palette } from "./grid";

/** Turns 0xRRGGBB into a grid's opaque little-endian RGBA. */
export const packed = (rgb: number): number =>
  (0xff000000 | ((rgb & 255) << 16) | (rgb & 0xff00) | ((rgb >> 16) & 255)) >>> 0;

const channels = (color: number) => [color & 255, (color >> 8) & 255, (color >> 16) & 255];

export function mix(from: number, to: number, share: number): number {
  const target = channels(to);
  const [r, g, b] = channels(from).map((value, i) => Math.round(value + (target[i] - value) * share));
  return packed((r << 16) | (g << 8) | b);
}

function luminance(color: number): number {
  const [r, g, b] = channels(color).map((value) => (value / 255) ** 2.2);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}

/** Caches a function of a number, forgetting everything when a flood of colours fills it. */
function remembered<T>(compute: (key: number) => T): (key: number) => T {
  const cache = new Map<number, T>();
  return (key) => {
    let value = cache.get(key);
    if (value === undefined) {
      if (cache.size >= 8192) cache.clear();
      value = compute(key);
      cache.set(key, value);
    }
    return value;
  };
}

export const css = remembered((color) => `rgb(${channels(color).join(",")})`);

/** Twice a colour's HSL lightness, from 0 to 510. */
const lightness = (color: number) => Math.max(...channels(color)) + Math.min(...channels(color));

/** The same hue and saturation at the opposite lightness. */
function mirrored(color: number): number {
  const [r, g, b] = channels(color).map((value) => value + 255 - lightness(color));
  return packed((r << 16) | (g << 8) | b);
}

const isLight = remembered((color) => lightness(color) > 330);

// A program that never asks for the terminal's colours, or asked before the theme changed, chooses its
// panels and text for the other theme. These turn them over; pure black and white are left to pictures.
const inLight = {
  paper: remembered((color) =>
    lightness(color) > 0 && lightness(color) < 150 ? mix(mirrored(color), 0xffffff, 0.45) : color,
  ),
  ink: remembered((color) => (isLight(color) ? mirrored(color) : color)),
};
const inDark = {
  paper: remembered((color) =>
    lightness(color) > 450 && lightness(color) < 510 ? mix(mirrored(color), 0xffffff, 0.11) : color,
  ),
  ink: remembered((color) => (lightness(color) < 180 ? mirrored(color) : color)),
};

/** Gives a cell's colours as they suit a palette. */
export function adapter({ background, ansi }: Palette) {
  const own = packed(background);
  const light = isLight(own);
  const turn = light ? inLight : inDark;
  const white = packed(ansi[15]);
  return {
    paper: (chosen: number): number => (chosen === own || chosen === white ? chosen : turn.paper(chosen)),
    /** On a panel that stays as it is, the program knows what it is doing. Dark text on a dark theme is meant to be dim. */
    ink: (ink: number, chosen: number, paper: number): number =>
      paper !== chosen || (light && paper === own) ? turn.ink(ink) : ink,
  };
}

/** The colour nearest to `ink` that stands out from `background`. */
export function lifted(ink: number, background: number): number {
  const paper = luminance(background);
  const [extreme, leastContrast] = paper > 0.23 ? [0, 4] : [0xffffff, 3];
  for (let share = 0; ; share += 0.1) {
    const color = mix(ink, extreme, share);
    const light = luminance(color);
    if (share > 0.9 || Math.max(light / paper, paper / light) >= leastContrast) return color;
  }
}

const pair = 2 ** 24;
const legiblePair = remembered((key) => css(lifted(key % pair, Math.floor(key / pair))));

/** `lifted` as a CSS colour, and cached. */
export const legible = (ink: number, paper: number): string =>
  legiblePair((paper & 0xffffff) * pair + (ink & 0xffffff));

const palettes = new Map<string | undefined, Palette>();

/** The terminal's colours, from the design tokens of the theme in force. */
export function themePalette(): Palette {
  const { theme } = document.documentElement.dataset;
  const palette = palettes.get(theme) ?? readPalette();
  palettes.set(theme, palette);
  return palette;
}

function readPalette(): Palette {
  const style = getComputedStyle(document.documentElement);
  const token = (name: string) => {
    const hex = style.getPropertyValue(`--term-${name}`).trim().slice(1);
    return Number.parseInt(hex.length === 3 ? hex.replace(/./g, "$&$&") : hex, 16);
  };
  return {
    foreground: token("text"),
    background: token("paper"),
    cursor: token("text"),
    selection: token("selection"),
    match: token("match"),
    ansi: Array.from({ length: 16 }, (_, i) => token(String(i))),
  };
}
