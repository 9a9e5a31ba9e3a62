import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { dialog } from "../state/view";

export const closeDialog = (): void => {
  dialog.value = null;
};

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
  useLayoutEffect(() => {
    const panel = element.current;
    panel?.showModal();
    return () => panel?.close();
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
    </dialog>
  );
}
