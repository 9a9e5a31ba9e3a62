// Runs in each window once its page has loaded, and ties the page to the app.
(() => {
  if (globalThis.hesperApp) return;
  const send = (text) => webkit.messageHandlers.external.postMessage(text);
  const tell = (type, text = "", more = {}) => send(JSON.stringify({ type, text, ...more }));

  globalThis.hesperApp = {
    // A menu's key goes back to the page as a key, so that dialogs and the shortcut recorder get it.
    press(chord) {
      const parts = chord.split("+");
      const key = parts.pop();
      const init = {
        key,
        code: /^[a-z]$/.test(key) ? `Key${key.toUpperCase()}` : "",
        ctrlKey: parts.includes("ctrl"),
        altKey: parts.includes("alt"),
        shiftKey: parts.includes("shift"),
        metaKey: parts.includes("cmd"),
        bubbles: true,
        cancelable: true,
      };
      const isFree = (document.activeElement ?? document.body).dispatchEvent(new KeyboardEvent("keydown", init));
      if (isFree && key === "z") document.execCommand(init.shiftKey ? "redo" : "undo");
    },
    drop({ Name, Type, Content, X, Y }) {
      const dataTransfer = new DataTransfer();
      const bytes = Uint8Array.from(atob(Content ?? ""), (byte) => byte.charCodeAt(0));
      dataTransfer.items.add(new File([bytes], Name, { type: Type }));
      document.elementFromPoint(X, Y)?.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    },
  };
  globalThis._wails ??= {};
  _wails.handlePlatformFileDrop = (paths, x, y) => tell("drop", "", { paths, x, y });

  const attach = () => {
    if (!globalThis.hesper) return;
    firstRender.disconnect();
    Object.assign(hesper.host, {
      openWindow(fragment) {
        tell("window", fragment);
        return true;
      },
      closeWindow: () => tell("close"),
      openLink: (url) => tell("link", url),
    });
    const tellTitle = () => tell("title", document.title);
    new MutationObserver(tellTitle).observe(document.querySelector("title"), { childList: true });
    tellTitle();
    hesper.onKeys((keys) => tell("keys", "", { keys }));
    // Wails holds scripts back until its own runtime, which the page does not load, says this.
    send("wails:runtime:ready");
  };
  const firstRender = new MutationObserver(attach);
  firstRender.observe(document.body, { childList: true });
  attach();
})();
