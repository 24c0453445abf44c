// Drawing relations: as a list under their text, which is always complete, and as arrows where those have room.
import { linksOf } from "./edits.js";
import { coloured, element } from "./spans.js";
import { drawing } from "./svg.js";
import { directionOf } from "./text.js";

/** @import { Link, Span } from "./spans.js" */
/** @import { Range } from "./text.js" */

/** @typedef {{head: DOMRect, tail: DOMRect, name: string}} Arrow */

const LANES = 3;
const LANE_PIXELS = 12;
const PIXELS_ABOVE_A_SPAN = 9;
const PIXELS_OF_A_LETTER = 6;
const PIXELS_BETWEEN_ENDS = 6;

/**
 * Lists the relations among some spans, those from one span together. With none, it gives no node.
 * @param {string} text
 * @param {Span[]} spans
 * @param {string[]} palette
 * @param {(head: Span, link: Link, tail: HTMLElement) => HTMLElement} itemOf
 */
export function relationList(text, spans, palette, itemOf = (_, link, tail) => element("span", "relation", relationName(link), tail)) {
  const heads = spans.filter((span) => linksOf(span).length);
  if (!heads.length) return [];
  const characters = [...text];
  /** @param {Range} span */
  const wordsOf = ([start, end, type]) => coloured(element("bdi", "related", characters.slice(start, end).join("")), type, palette);
  const groups = heads.map((head) =>
    element("span", "relation-group", wordsOf(head), ...linksOf(head).map((link) => itemOf(head, link, wordsOf(link)))),
  );
  return [Object.assign(element("span", "relations", ...groups), { dir: directionOf(text) })];
}

/** @param {Link} link */
export const relationName = (link) => element("span", "relation-name", element("bdi", "", link[3]));

/**
 * Draws arrows in the space above the lines. It gives null if that has no room for them all.
 * @param {Arrow[]} arrows
 * @param {DOMRect} frame The drawing lies over this.
 */
export function arrowDrawing(arrows, frame) {
  /** @type {{y: number, left: number, right: number}[]} */
  const taken = [];
  const endAt = spreadingEnds();
  const picture = drawing("svg", { class: "arrows", "aria-hidden": "true" });
  const labels = [];
  /** @param {Arrow} arrow */
  const lengthOf = ({ head, tail }) => Math.abs(head.left - tail.left);
  for (const { head, tail, name } of arrows.toSorted((a, b) => lengthOf(a) - lengthOf(b))) {
    const from = endAt(head) - frame.left;
    const to = endAt(tail) - frame.left;
    const halfLabel = (name.length * PIXELS_OF_A_LETTER) / 2;
    const middle = Math.min(Math.max((from + to) / 2, halfLabel), frame.width - halfLabel);
    const left = Math.min(from, to, middle - halfLabel);
    const right = Math.max(from, to, middle + halfLabel);
    // It runs above the lower of its two spans, so it leaves or reaches one on an earlier line from below.
    const floor = Math.max(head.top, tail.top) - frame.top - PIXELS_ABOVE_A_SPAN;
    const y = Array.from({ length: LANES }, (_, lane) => floor - lane * LANE_PIXELS).find(
      (y) => !taken.some((other) => Math.abs(other.y - y) < LANE_PIXELS - 1 && other.left < right && left < other.right),
    );
    if (y === undefined) return null;
    taken.push({ y, left, right });
    /** @param {DOMRect} box */
    const edgeOf = (box) => (box.top - frame.top > y ? box.top : box.bottom) - frame.top;
    const tip = edgeOf(tail);
    const back = tip > y ? -5 : 5;
    picture.append(drawing("path", { d: `M${from} ${edgeOf(head)}V${y}H${to}V${tip}m-3 ${back}l3 ${-back}l3 ${back}` }));
    labels.push(drawing("text", { x: middle, y: y + 3 }, name));
  }
  picture.append(...labels);
  return picture;
}

/** Gives a function that tells where an arrow ends on a box: the first in its middle, and later ones beside that. */
function spreadingEnds() {
  /** @type {Map<string, number>} */
  const counts = new Map();
  return (/** @type {DOMRect} */ box) => {
    const key = `${box.left} ${box.top}`;
    const count = counts.get(key) ?? 0;
    counts.set(key, count + 1);
    return box.left + box.width / 2 + (count % 2 ? 1 : -1) * Math.ceil(count / 2) * PIXELS_BETWEEN_ENDS;
  };
}
