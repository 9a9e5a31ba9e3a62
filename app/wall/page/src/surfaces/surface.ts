import type { LucideIcon } from "icons";
import type { ComponentType } from "preact";

/** The parameters of the route that opened a surface, such as `agent` and `query`. */
export interface SurfaceProps {
  params: Record<string, string | undefined>;
}

/**
 * One view of the app. To add one, make a folder that exports a Surface and list
 * it in index.ts. A row "open.ID" in commands/table.json then gives it a key, a
 * menu item, a palette entry and `hesperctl open ID`.
 */
export interface Surface {
  id: string;
  /** A page takes the wall's place and renders a Page; a dialog floats above and renders a Dialog or a Picker. */
  kind: "page" | "dialog";
  View: ComponentType<SurfaceProps>;
  /** Lists it in the sidebar; a page also gets a button in the header. */
  nav?: { title: string; icon: LucideIcon; count?(): number };
  /** Whether it is offered now. */
  enabled?(): boolean;
}
