// Building drawings.

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {import("./spans.js").Child[]} children
 */
export function drawing(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}
