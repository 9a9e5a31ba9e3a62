import { attempt } from "../ui/toasts";

/** The native window replaces these, because WebKit refuses them outside a key press. */
export const clipboard = {
  write: (text: string): Promise<void> => navigator.clipboard.writeText(text),
  read: (): Promise<Pick<ClipboardItem, "types" | "getType">[]> => navigator.clipboard.read(),
};

export function copy(text: string): void {
  void attempt(clipboard.write(text));
}

/** Reads the clipboard without a paste event, for which the browser may ask the person. */
export function pasteFromClipboard(onText: (text: string) => void, onFiles: (files: File[]) => void): void {
  const paste = async () => {
    for (const item of await clipboard.read()) {
      const image = item.types.find((type) => type.startsWith("image/"));
      if (item.types.includes("text/plain")) onText(await (await item.getType("text/plain")).text());
      else if (image) onFiles([new File([await item.getType(image)], `image.${image.slice(6)}`)]);
    }
  };
  void attempt(paste());
}
