/** A PNG in base64. A page cannot photograph itself, but can draw a copy of itself as an image. */
export async function screenshot(): Promise<string> {
  const root = document.documentElement;
  const copy = root.cloneNode(true) as HTMLElement;
  const canvases = document.querySelectorAll("canvas");
  copy.querySelectorAll("canvas").forEach((canvas, i) => {
    const image = Object.assign(new Image(), { src: canvases[i].toDataURL(), className: canvas.className });
    const style = getComputedStyle(canvases[i]);
    for (const name of ["position", "top", "left", "width", "height"] as const) image.style[name] = style[name];
    canvas.replaceWith(image);
  });
  const css = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText)).join("");
  const data = [...root.attributes].filter(({ name }) => name.startsWith("data-"));
  const attributes = data.map(({ name, value }) => `${name}="${value}"`).join(" ");
  const svg =
    `<svg xmlns="http://www.w3.org/2000/svg" width="${innerWidth}" height="${innerHeight}" ${attributes}>` +
    `<style><![CDATA[${css}]]></style>` +
    `<foreignObject width="100%" height="100%">${new XMLSerializer().serializeToString(copy)}</foreignObject></svg>`;
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: innerWidth, height: innerHeight });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
  return canvas.toDataURL().split(",")[1];
}
