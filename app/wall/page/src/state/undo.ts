import { signal } from "@preact/signals";
import { attempt, toast } from "../ui/toasts";

type Undo = () => Promise<unknown>;

export const undoStack = signal<Undo[]>([]);

function perform(undo: Undo): void {
  if (!undoStack.value.includes(undo)) return;
  undoStack.value = undoStack.value.filter((other) => other !== undo);
  void attempt(undo());
}

/** Says what was done, and offers to take it back. */
export function undoable(text: string, undo: Undo): void {
  undoStack.value = [...undoStack.value.slice(-31), undo];
  toast({ text, action: { label: "Undo", run: () => perform(undo) } });
}

export function undoLast(): void {
  const last = undoStack.value.at(-1);
  if (last) perform(last);
}
