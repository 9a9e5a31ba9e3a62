const ESC = 0x1b;
const longestMode = 64;
const longestClipboard = 1 << 20;

enum At {
  ground,
  escape,
  mode,
  command,
}

/**
 * Follows the few things in terminal output that the core keeps to itself:
 * DEC private modes, a full reset, and OSC 52. Sequences may span writes.
 */
export class ModeScanner {
  private readonly on = new Set<number>();
  private at = At.ground;
  private body = "";

  constructor(
    private readonly onMode: (mode: number, on: boolean) => void,
    private readonly onClipboard: (text: string) => void,
  ) {}

  has(mode: number): boolean {
    return this.on.has(mode);
  }

  scan(bytes: Uint8Array): void {
    for (let i = 0; i < bytes.length; i++) {
      if (this.at === At.ground) {
        i = bytes.indexOf(ESC, i);
        if (i < 0) return;
      }
      this.step(bytes[i]);
    }
  }

  private step(byte: number): void {
    if (this.at === At.command && (byte === 7 || byte === ESC)) this.copy();
    if (byte === ESC) {
      this.at = At.escape;
      this.body = "";
      return;
    }
    const char = String.fromCharCode(byte);
    if (this.at === At.escape) {
      if (char === "c") for (const mode of [...this.on]) this.set(mode, false);
      this.at = char === "[" ? At.mode : char === "]" ? At.command : At.ground;
    } else if (this.at === At.mode) {
      if (this.body && (char === "h" || char === "l")) {
        for (const mode of this.body.slice(1).split(";")) this.set(Number(mode), char === "h");
      }
      const continues = this.body ? "0123456789;".includes(char) : char === "?";
      this.keep(char, continues && this.body.length < longestMode);
    } else {
      const expected = this.body.length < 3 ? char === "52;"[this.body.length] : byte >= 32;
      this.keep(char, expected && this.body.length < longestClipboard);
    }
  }

  private keep(char: string, continues: boolean): void {
    this.body = continues ? this.body + char : "";
    if (!continues) this.at = At.ground;
  }

  private set(mode: number, on: boolean): void {
    if (mode > 9999) return;
    if (on) this.on.add(mode);
    else this.on.delete(mode);
    this.onMode(mode, on);
  }

  private copy(): void {
    const base64 = this.body.split(";")[2]?.replace(/=+$/, "");
    if (!base64 || base64.length % 4 === 1 || /[^A-Za-z0-9+/]/.test(base64)) return;
    this.onClipboard(new TextDecoder().decode(Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))));
  }
}

export const Mode = {
  applicationCursor: 1,
  focus: 1004,
  alternateScreen: 1049,
  paste: 2004,
  synchronized: 2026,
} as const;
