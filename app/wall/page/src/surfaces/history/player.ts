import type { Screen, Size } from "../../terminal/screen";

interface Moment {
  /** Seconds from the start, with long pauses shortened. */
  time: number;
  change: Uint8Array | Size;
}

const longestPause = 2;
const encoder = new TextEncoder();

/** Plays asciicast v2 on a screen. */
export class Player {
  position = 0;
  private size?: Size;
  private readonly moments: Moment[] = [];
  private recorded = 0;
  /** The first moment that the screen has not had; -1 before it was reset. */
  private next = -1;

  constructor(private readonly screen: Pick<Screen, "reset" | "resize" | "write" | "invalidate">) {}

  get duration(): number {
    return this.moments.at(-1)?.time ?? 0;
  }

  /** When the picture next changes, or undefined at the end. */
  get nextChange(): number | undefined {
    return this.moments[Math.max(0, this.next)]?.time;
  }

  /** Takes whole lines, of which the very first is the header. */
  append(lines: string): void {
    for (const line of lines.split("\n").filter(Boolean)) {
      const record = JSON.parse(line);
      if (!Array.isArray(record)) {
        this.size = sizeOf(record.width, record.height);
        continue;
      }
      const [at, kind, data] = record as [number, string, string];
      const time = this.duration + Math.max(0, Math.min(longestPause, at - this.recorded));
      this.recorded = at;
      if (kind === "o") this.moments.push({ time, change: encoder.encode(data) });
      if (kind === "r") this.moments.push({ time, change: sizeOf(...data.split("x").map(Number)) });
    }
  }

  seek(time: number): void {
    if (!this.size) return;
    if (this.next < 0 || time < this.position) {
      this.screen.reset(this.size, false);
      this.next = 0;
    }
    for (; this.next < this.moments.length && this.moments[this.next].time <= time; this.next++) {
      const { change } = this.moments[this.next];
      if (change instanceof Uint8Array) this.screen.write(change);
      else this.screen.resize(change);
    }
    this.position = Math.min(time, this.duration);
    this.screen.invalidate();
  }
}

function sizeOf(...[cols, rows]: number[]): Size {
  const within = (value: number, most: number) => Math.max(1, Math.min(most, Math.floor(value) || 1));
  return { cols: within(cols, 1000), rows: within(rows, 500) };
}
