import type { WallErrand, WallOutline, WallPicture } from "../src/api";
import { control, outline } from "./outline";
import { screenshot } from "./screenshot";

/** The page as it is once a click or a key has had its effect. */
const tree = () => new Promise<WallOutline>((done) => setTimeout(() => done({ tree: outline(document.body) }), 100));

const errands: Record<string, (errand: WallErrand) => Promise<WallOutline | WallPicture>> = {
  screenshot: async () => ({ png: await screenshot() }),
  tree,
  click({ name = "" }) {
    control(name, "control").click();
    return tree();
  },
  type({ name = "", text = "" }) {
    const field = Object.assign(control(name, "field"), { value: text });
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
    return tree();
  },
};

/** Does what the window around this preview passes on from the editing agent. */
export function takeErrands(): void {
  addEventListener("message", async ({ source, origin, data }: MessageEvent<WallErrand>) => {
    if (source !== parent) return;
    try {
      parent.postMessage({ id: data.id, result: await errands[data.do ?? ""](data) }, origin);
    } catch (error) {
      parent.postMessage({ id: data.id, error: error instanceof Error ? error.message : String(error) }, origin);
    }
  });
}
