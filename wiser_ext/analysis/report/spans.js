// Building elements and drawing spans. The report and both servers' pages share this.

/** @typedef {[start: number, end: number, type: string, details?: Details]} Span */
/** @typedef {[start: number, end: number, type: string, relation: string]} Link It names the span that it leads to. */
/** @typedef {{attributes?: Record<string, string>, links?: Link[]}} Details An attribute at its usual choice is left out. */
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
 * Orders spans as they are read: by their start, and one that holds another first.
 * @param {[number, number, ...unknown[]]} first
 * @param {[number, number, ...unknown[]]} second
 */
export const inReadingOrder = (first, second) => first[0] - second[0] || second[1] - first[1];

/** @param {Span} span */
function labelOf([, , type, details]) {
  const choices = Object.entries(details?.attributes ?? {}).map(([name, choice]) =>
    element("bdi", "choice", ["yes", "true"].includes(choice) ? name : `${name}: ${choice}`),
  );
  return element("span", "type", type, ...choices);
}

/**
 * Draws tokens with spans around some of them. A span inside another is a box in a box, and one that leaves
 * another halfway is drawn in two parts. A span with no type is only highlighted.
 * @param {Child[][]} pieces The nodes of each token.
 * @param {string[]} gaps What follows each token.
 * @param {Span[]} spans They count tokens.
 * @param {string[]} palette
 * @param {(node: HTMLElement, number: number) => void} [onDrawn] It gets each box, with its place in `spans`.
 */
export function withSpans(pieces, gaps, spans, palette, onDrawn) {
  /** @type {number[][]} */
  const startingAt = pieces.map(() => []);
  spans.forEach(([start], number) => startingAt[start]?.push(number));
  const whole = { node: element("span"), number: -1, levels: 0 };
  const open = [whole];
  const innermost = () => open[open.length - 1];
  pieces.forEach((piece, token) => {
    for (const number of startingAt[token].sort((a, b) => spans[b][1] - spans[a][1] || a - b)) {
      const type = spans[number][2];
      const node = type ? coloured(element("span", "entity"), type, palette) : element("mark");
      innermost().node.append(node);
      open.push({ node, number, levels: 0 });
      onDrawn?.(node, number);
    }
    innermost().node.append(...piece);
    while (open.some(({ number }) => spans[number]?.[1] === token + 1)) {
      const { node, number, levels } = innermost();
      open.pop();
      if (spans[number][1] > token + 1) startingAt[token + 1]?.push(number);
      if (!spans[number][2]) continue;
      node.append(labelOf(spans[number]));
      if (levels) node.classList.add("holds");
      if (levels) node.style.setProperty("--levels", String(levels));
      innermost().levels = Math.max(innermost().levels, levels + 1);
    }
    innermost().node.append(gaps[token] ?? "");
  });
  return [...whole.node.childNodes];
}
