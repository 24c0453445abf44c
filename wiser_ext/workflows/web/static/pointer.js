// Marking with the mouse or a finger.
import { overlap } from "./edits.js";
import { act, isBusy } from "./page.js";
import { partOf } from "./text.js";
import { lettersOf, meantPart } from "./words.js";

/** @import { Marker } from "./marker.js" */
/** @import { Span } from "./spans.js" */
/** @import { Range } from "./text.js" */

/** @typedef {{x: number, y: number}} Point */

/**
 * A word under a point. `start` counts the characters of its zone. `span` is the one whose label is there, or else
 * the innermost on the word.
 * @typedef {{zone: "before" | "text" | "after", start: number, span?: Span, isOnLabel: boolean}} Hit
 */

/**
 * @typedef {object} Drag
 * @property {Point} origin
 * @property {Point} point Where the pointer is now.
 * @property {boolean} hasMoved
 * @property {boolean} nests Whether it marks a span inside or around others.
 * @property {Hit} [from]
 * @property {Hit} [to]
 * @property {Marker["selection"]} earlierSelection
 */

const ZONES = /** @type {const} */ (["before", "text", "after"]);
const PIXELS_OF_A_SHAKY_CLICK = 6;
const PIXELS_WITHIN_A_LINE = 16;
const PIXELS_BESIDE_A_WORD = [2, 6, 10, 14];

/** @param {MouseEvent} event */
const pointOf = (event) => ({ x: event.clientX, y: event.clientY });

/** @param {Marker} marker */
export function followPointer(marker) {
  const { card, text } = marker.elements;
  /** @type {Drag | null} */
  let drag = null;
  let wasFirstClickHere = false;

  card.addEventListener("pointerdown", (event) => {
    const isOnTools = event.target instanceof Element && event.target.closest(".span-tools, .relations, .use-list, #choices");
    if (isBusy() || event.button || isOnTools) return;
    const origin = pointOf(event);
    const nests = event.shiftKey || marker.isNesting;
    drag = { origin, point: origin, hasMoved: false, nests, from: hitAt(marker, origin), earlierSelection: marker.selection };
  });
  // After the first half of a double click on a button, a word may have come to lie under the pointer.
  document.addEventListener("mousedown", (event) => {
    if (event.detail < 2) wasFirstClickHere = drag !== null;
    else if (!wasFirstClickHere) drag = null;
  });
  document.addEventListener("pointermove", (event) => drag && follow(marker, drag, pointOf(event)));
  // The finger scrolls.
  document.addEventListener("pointercancel", () => {
    if (drag) marker.setSelection(drag.earlierSelection);
    drag = null;
  });
  document.addEventListener("pointerup", (event) => {
    const ended = drag;
    drag = null;
    if (!ended) return;
    follow(marker, ended, pointOf(event));
    act(() => finish(marker, ended));
  });
  text.addEventListener("contextmenu", (event) => {
    const isTouch = event instanceof PointerEvent && event.pointerType === "touch";
    const span = hitAt(marker, pointOf(event))?.span;
    if (isTouch || !span) return;
    event.preventDefault();
    marker.setSelection(null);
    act(() => marker.remove(span));
  });
}

/**
 * @param {Marker} marker
 * @param {Point} point
 * @returns {Hit | undefined}
 */
function hitAt(marker, { x, y }) {
  const target = document.elementFromPoint(x, y);
  const label = target?.closest(".type");
  const node = target?.closest("[data-start]") ?? label?.parentElement?.querySelector(".word");
  if (!(node instanceof HTMLElement)) return undefined;
  const zone = ZONES.find((name) => marker.elements[name].contains(node));
  return zone && { zone, start: Number(node.dataset.start), span: marker.spanAround(label ?? node), isOnLabel: Boolean(label) };
}

/**
 * People start and end a drag in the space beside a word. It counts for the word on the side of the other end.
 * @param {Marker} marker
 * @param {Point} point
 * @param {Point} otherEnd
 */
function hitNear(marker, point, otherEnd) {
  const isOnOneLine = Math.abs(otherEnd.y - point.y) < PIXELS_WITHIN_A_LINE;
  const isBelow = otherEnd.y > point.y;
  const isRightward = isOnOneLine ? otherEnd.x > point.x : isBelow === (marker.elements.text.dir === "ltr");
  const offsets = PIXELS_BESIDE_A_WORD.map((pixels) => (isRightward ? pixels : -pixels));
  return offsets.map((offset) => hitAt(marker, { x: point.x + offset, y: point.y })).find(Boolean);
}

/**
 * @param {Marker} marker
 * @param {Drag} drag
 * @param {Point} point
 */
function follow(marker, drag, point) {
  drag.point = point;
  drag.hasMoved ||= Math.hypot(point.x - drag.origin.x, point.y - drag.origin.y) > PIXELS_OF_A_SHAKY_CLICK;
  if (!drag.hasMoved) return;
  drag.from ??= hitNear(marker, drag.origin, point);
  drag.to = hitNear(marker, point, drag.origin) ?? drag.to;
  const { from, to } = drag;
  const pair = pairOf(marker, drag);
  if (pair) marker.setSelection(null);
  else if (from?.zone === "text" && to?.zone === "text" && from.start !== to.start) marker.setSelection([from.start, to.start]);
  if (pair) marker.detailer.light(pair);
}

/**
 * In a task with relations, a drag from one span to another relates them. If they overlap, it goes by a label.
 * @param {Marker} marker
 * @param {Drag} drag
 * @returns {[head: Span, tail: Span] | null}
 */
function pairOf(marker, { from, to, nests }) {
  if (nests || !marker.passage.structure.relations.length || !from?.span || !to?.span || from.span === to.span) return null;
  return !overlap(from.span, to.span) || from.isOnLabel || to.isOnLabel ? [from.span, to.span] : null;
}

/**
 * @param {Marker} marker
 * @param {Drag} drag
 */
function finish(marker, drag) {
  const { from, to = from } = drag;
  if (!from || !to) return marker.cancel();
  const { head } = marker.detailer;
  const pair = pairOf(marker, drag);
  if (pair || head) {
    marker.cancel();
    if (pair) marker.detailer.relate(...pair);
    else if (head && to.span) marker.detailer.relate(head, to.span);
    return;
  }
  marker.isNesting = drag.nests;
  const isOnAnEdge = marker.passage.isPhrase && from.zone === to.zone;
  if (from.zone !== "text" && isOnAnEdge) return markIntoContext(marker, null, from.zone, from.start);
  if (from.zone !== "text") return to.zone === "text" && markIntoContext(marker, to.start, from.zone, from.start);
  if (to.zone !== "text") return markIntoContext(marker, from.start, to.zone, to.start);
  const part = drag.hasMoved && from.start === to.start ? draggedPart(marker, from, drag) : null;
  const span = from.start === to.start && !part && !drag.nests && clickedSpan(marker, from);
  if (span) return marker.selectSpan(span, span, from.start);
  marker.setSelection([from.start, to.start]);
  markPointedAt(marker, part ?? marker.selectedRange);
}

/**
 * Each further click on a word goes to the next span around it.
 * @param {Marker} marker
 * @param {Hit} hit
 */
function clickedSpan(marker, { start, span, isOnLabel }) {
  const selected = marker.selectedSpan;
  if (isOnLabel || !selected || !marker.pointedAt || marker.selection?.[1] !== start) return span;
  const spans = marker.spansAt(start);
  return spans[(spans.indexOf(selected) + 1) % spans.length];
}

/**
 * @param {Marker} marker
 * @param {number | null} start
 * @param {"before" | "after"} side
 * @param {number} startInContext
 */
async function markIntoContext(marker, start, side, startInContext) {
  if (await marker.selectIntoContext(start, side, startInContext)) markPointedAt(marker, marker.selectedRange);
}

/**
 * A new span is left unselected, so that the next type that is picked is for the next span.
 * @param {Marker} marker
 * @param {Range | null} range
 */
function markPointedAt(marker, range) {
  const isMarked = range && marker.mark(range);
  marker.setSelection(isMarked ? null : marker.selection, range);
}

/**
 * Gives the letters that a drag within one word means, unless that is all of them.
 * @param {Marker} marker
 * @param {Hit} hit
 * @param {Drag} drag
 */
function draggedPart(marker, hit, { origin, point }) {
  const { text } = marker.passage;
  const number = marker.wordAt(hit.start);
  const word = marker.words[number];
  const textNode = marker.wordNodes[number].childNodes[0];
  const letters = lettersOf(text, word);
  const isCovered = letters.map(([start, end]) => {
    const range = document.createRange();
    range.setStart(textNode, partOf(text, [word[0], start]).length);
    range.setEnd(textNode, partOf(text, [word[0], end]).length);
    const { left, right } = range.getBoundingClientRect();
    const middle = (left + right) / 2;
    return Math.min(origin.x, point.x) <= middle && middle <= Math.max(origin.x, point.x);
  });
  if (!isCovered.includes(true)) return null;
  const part = meantPart(text, letters, isCovered.indexOf(true), isCovered.lastIndexOf(true));
  return part[1] - part[0] < word[1] - word[0] ? part : null;
}
