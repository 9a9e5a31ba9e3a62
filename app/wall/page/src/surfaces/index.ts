import { changes } from "./changes";
import { desks } from "./desks";
import { history } from "./history";
import { inbox } from "./inbox";
import { machines, pair } from "./machines";
import { move } from "./move";
import { palette } from "./palette";
import { review } from "./review";
import { scope } from "./scope";
import { sends } from "./sends";
import { shortcuts } from "./shortcuts";
import type { Surface } from "./surface";
import { channels } from "./team/channels";
import { tickets } from "./team/tickets";
import { tree } from "./tree";

/** Every surface, in the order of the sidebar. */
export const surfaces: Surface[] = [
  inbox,
  history,
  review,
  tree,
  channels,
  tickets,
  machines,
  pair,
  move,
  sends,
  palette,
  scope,
  desks,
  changes,
  shortcuts,
];
