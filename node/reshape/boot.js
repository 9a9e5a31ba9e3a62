// Runs before an edited wall, and is no part of its source. It tells the daemon
// how the wall started, and in a preview does the errands of the editing agent.
(() => {
  const { version, takes } = document.currentScript.dataset;
  const framed = parent !== window;
  let settled = false;
  async function settle(problem) {
    if (settled) return;
    settled = true;
    await fetch("/booted", { method: "POST", body: JSON.stringify({ version, problem }) });
    if (framed) parent.postMessage({ version, problem }, "*");
    else if (problem) location.reload();
  }
  addEventListener("error", (event) => settle(event.message || "it threw"));
  const began = Date.now();
  (function look() {
    if (globalThis.hesper && document.body?.childElementCount) setTimeout(settle, 0, "");
    else if (Date.now() - began > takes) settle("it showed nothing");
    else if (!settled) setTimeout(look, 10);
  })();
  if (!framed) return;

  const roles = { BUTTON: "button", A: "link", INPUT: "textbox", TEXTAREA: "textbox", SELECT: "combobox", NAV: "navigation", MAIN: "main", DIALOG: "dialog", HEADER: "banner" };
  const roleOf = (node) => node.getAttribute("role") ?? roles[node.tagName] ?? (/^H\d$/.test(node.tagName) ? "heading" : "");
  const isLeaf = (node) => ["button", "link", "textbox", "heading", "option", "menuitem"].includes(roleOf(node));
  const nameOf = (node) =>
    (node.getAttribute("aria-label") ?? (isLeaf(node) ? node.placeholder || node.innerText : "") ?? "").replace(/\s+/g, " ").trim();
  function outline(node, indent) {
    if (node.nodeType === Node.TEXT_NODE) return node.data.trim() ? `${indent}text ${JSON.stringify(node.data.trim())}\n` : "";
    if (!node.checkVisibility?.() || node.ariaHidden === "true") return "";
    const role = roleOf(node);
    const line = role ? `${indent}${role} ${JSON.stringify(nameOf(node))}${node.value ? ` = ${JSON.stringify(node.value)}` : ""}\n` : "";
    return isLeaf(node) ? line : line + [...node.childNodes].map((child) => outline(child, role ? `${indent}  ` : indent)).join("");
  }
  const tree = () => new Promise((done) => setTimeout(() => done({ tree: outline(document.body, "") }), 100));
  function control(name) {
    const all = [...document.body.querySelectorAll("*")].filter((node) => isLeaf(node) && node.checkVisibility());
    const found = all.find((node) => nameOf(node) === name) ?? all.find((node) => nameOf(node).includes(name));
    if (!found) throw new Error(`the preview has no control named ${JSON.stringify(name)}`);
    return found;
  }
  // A page cannot photograph itself, but can draw a copy of itself as an image.
  async function screenshot() {
    const copy = document.documentElement.cloneNode(true);
    const canvases = document.querySelectorAll("canvas");
    copy.querySelectorAll("canvas").forEach((canvas, i) => {
      const image = Object.assign(new Image(), { src: canvases[i].toDataURL(), className: canvas.className });
      for (const name of ["position", "top", "left", "width", "height"]) image.style[name] = getComputedStyle(canvases[i])[name];
      canvas.replaceWith(image);
    });
    const css = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText)).join("");
    const root = [...document.documentElement.attributes].map(({ name, value }) => `${name}="${value}"`).filter((a) => a.startsWith("data-"));
    const svg =
      `<svg xmlns="http://www.w3.org/2000/svg" width="${innerWidth}" height="${innerHeight}" ${root.join(" ")}><style><![CDATA[${css}]]></style>` +
      `<foreignObject width="100%" height="100%">${new XMLSerializer().serializeToString(copy)}</foreignObject></svg>`;
    const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: innerWidth, height: innerHeight });
    canvas.getContext("2d").drawImage(image, 0, 0);
    return { png: canvas.toDataURL().split(",")[1] };
  }
  const errands = {
    screenshot,
    tree,
    click: ({ name }) => (control(name).click(), tree()),
    type({ name, text }) {
      Object.assign(control(name), { value: text }).dispatchEvent(new InputEvent("input", { bubbles: true }));
      return tree();
    },
  };
  addEventListener("message", async ({ source, origin, data }) => {
    if (source !== parent) return;
    try {
      parent.postMessage({ id: data.id, result: await errands[data.do](data) }, origin);
    } catch (error) {
      parent.postMessage({ id: data.id, error: error.message }, origin);
    }
  });
})();
