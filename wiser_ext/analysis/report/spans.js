// Building elements and drawing spans. The report and both servers' pages share this.

/** @typedef {[start: number, end: number, type: string]} Span */
/** @typedef {Node | string} Child A string becomes text, and never markup. */

/**
 * Finds an element that the page must have. Name its class to use what only that class has.
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [kind]
 * @returns {Kind}
 */
export function byId(id, kind) {
  const node = document.getElementById(id);
  if (!(node instanceof (kind ?? HTMLElement))) throw new Error(`The page has no element "${id}" of that kind.`);
  return /** @type {Kind} */ (node);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/**
 * @param {Child | Child[]} content
 * @param {(event: MouseEvent) => unknown} action
 */
export function button(content, action) {
  const node = element("button", "", ...[content].flat());
  node.type = "button";
  node.addEventListener("click", action);
  return node;
}

/**
 * Gives a node its type's colour. Steps of the golden angle keep neighbours far apart, however many there are.
 * @template {HTMLElement} Kind
 * @param {Kind} node
 * @param {string} type
 * @param {string[]} palette The types' names, each at the place of its colour.
 */
export function coloured(node, type, palette) {
  node.style.setProperty("--hue", String((42 + 137.5 * palette.indexOf(type)) % 360));
  return node;
}

/**
 * Draws a span. It always names its type, so that colour is never the only sign.
 * @param {string} type
 * @param {string[]} palette
 * @param {Child[]} children
 */
export function entity(type, palette, ...children) {
  return coloured(element("span", "entity", ...children, element("span", "type", type)), type, palette);
}

/**
 * Draws tokens with spans around some of them.
 * @param {Child[][]} pieces The nodes of each token.
 * @param {string[]} gaps What follows each token.
 * @param {Span[]} spans They count tokens, and lie apart.
 * @param {string[]} palette
 */
export function withSpans(pieces, gaps, spans, palette) {
  /** @type {Child[]} */
  const nodes = [];
  let start = 0;
  while (start < pieces.length) {
    const span = spans.find((other) => other[0] === start);
    const end = span ? span[1] : start + 1;
    const inner = pieces.slice(start, end).flatMap((piece, n) => (n ? [gaps[start + n - 1], ...piece] : piece));
    nodes.push(...(span ? [entity(span[2], palette, ...inner)] : inner), gaps[end - 1]);
    start = end;
  }
  return nodes;
}
