import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { dialog } from "../state/view";
import { Toasts } from "./toasts";

export const closeDialog = (): void => {
  dialog.value = null;
};

/** The open dialogs. All outside the last one is inert, so toasts are shown inside it. */
const stack = signal<string[]>([]);

export const PageToasts = () => (stack.value.length ? null : <Toasts />);

interface Props {
  label: string;
  class?: string;
  /** By default it closes the dialog surface. */
  onClose?(): void;
  children: ComponentChildren;
}

/** A modal panel. The browser traps focus in it and gives it back afterwards. */
export function Dialog({ label, class: variant = "", onClose = closeDialog, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const panel = element.current;
    panel?.showModal();
    if (variant !== "menu") stack.value = [...stack.value, id];
    return () => {
      panel?.close();
      stack.value = stack.value.filter((other) => other !== id);
    };
  }, []);
  return (
    <dialog
      ref={element}
      class={`dialog ${variant}`}
      aria-label={label}
      onCancel={(event) => {
        event.preventDefault();
        onClose();
      }}
      onPointerDown={(event) => {
        if (event.target !== element.current) return;
        event.preventDefault();
        onClose();
      }}
    >
      {children}
      {stack.value.at(-1) === id && <Toasts />}
    </dialog>
  );
}
