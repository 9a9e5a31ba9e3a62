// The page as roles and names, as a screen reader has it.

const roles: Record<string, string> = {
  A: "link",
  BUTTON: "button",
  DIALOG: "dialog",
  HEADER: "banner",
  INPUT: "textbox",
  MAIN: "main",
  NAV: "navigation",
  SELECT: "combobox",
  TEXTAREA: "textbox",
};
const leaves = ["button", "link", "textbox", "searchbox", "combobox", "heading", "option", "menuitem"];

const roleOf = (element: Element): string =>
  element.getAttribute("role") ?? roles[element.tagName] ?? (/^H\d$/.test(element.tagName) ? "heading" : "");
const isLeaf = (element: Element): boolean => leaves.includes(roleOf(element));

export const isField = (element: Element): element is HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement =>
  element.matches("input, textarea, select");

// biome-ignore lint/performance/useDomNodeTextContent: hidden text is no part of a name
const shownText = (element: Element) => (element as HTMLElement).innerText;

function nameOf(element: Element): string {
  const label = isField(element) ? element.labels?.[0] : undefined;
  const own = () => (label && shownText(label)) || element.getAttribute("placeholder") || shownText(element);
  return (element.getAttribute("aria-label") ?? (isLeaf(element) ? own() : "") ?? "").replace(/\s+/g, " ").trim();
}

export function outline(node: Node, indent = ""): string {
  if (node instanceof Text) return node.data.trim() ? `${indent}text ${JSON.stringify(node.data.trim())}\n` : "";
  if (!(node instanceof Element) || !node.checkVisibility() || node.ariaHidden === "true") return "";
  const role = roleOf(node);
  const value = isField(node) && node.value ? ` = ${JSON.stringify(node.value)}` : "";
  const line = role ? `${indent}${role} ${JSON.stringify(nameOf(node))}${value}\n` : "";
  if (isLeaf(node)) return line;
  return line + [...node.childNodes].map((child) => outline(child, role ? `${indent}  ` : indent)).join("");
}

/** The control of that name, or else the first whose name contains it. A dialog's come first. */
export function control(name: string, kind: "control" | "field"): HTMLElement {
  const all = [...document.querySelectorAll<HTMLElement>("dialog[open] *"), ...document.body.querySelectorAll("*")];
  const fitting = all.filter((one) => (kind === "field" ? isField(one) : isLeaf(one)) && one.checkVisibility());
  const found = fitting.find((one) => nameOf(one) === name) ?? fitting.find((one) => nameOf(one).includes(name));
  if (!(found instanceof HTMLElement)) throw new Error(`the preview has no ${kind} named ${JSON.stringify(name)}`);
  return found;
}
