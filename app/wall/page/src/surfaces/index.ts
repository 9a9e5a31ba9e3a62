import { desks } from "./desks";
import { history } from "./history";
import { inbox } from "./inbox";
import { machines, pair } from "./machines";
import { move } from "./move";
import { palette } from "./palette";
import { scope } from "./scope";
import { shortcuts } from "./shortcuts";
import type { Surface } from "./surface";
import { tree } from "./tree";

/** Every surface, in the order of the sidebar. */
export const surfaces: Surface[] = [inbox, history, tree, machines, pair, move, palette, scope, desks, shortcuts];
