// Text as the server counts it: by characters, where JavaScript counts UTF-16 units.
import { element, withSpans } from "./spans.js";

/** @import { Span } from "./spans.js" */

/** @typedef {[start: number, end: number, ...rest: any[]]} Range A span is one too. */

const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/gu;

/** @param {string} text */
export const lengthOf = (text) => [...text].length;

/**
 * @param {string} text
 * @param {Range} range
 */
export const partOf = (text, [start, end]) => [...text].slice(start, end).join("");

/**
 * Goes by many letters and not by the first, since a text may well start with a number or a Latin name.
 * @param {string} text
 */
export function directionOf(text) {
  const backwards = text.match(RIGHT_TO_LEFT)?.length ?? 0;
  return 3 * backwards > (text.match(/\p{L}/gu)?.length ?? 0) ? "rtl" : "ltr";
}

/**
 * Cuts a text into words, or into what a person sees as single letters.
 * @param {string} text
 * @param {"word" | "grapheme"} granularity
 * @param {number} start The number of its first character.
 * @returns {Range[]}
 */
export function segmentsOf(text, granularity, start = 0) {
  return [...new Intl.Segmenter(undefined, { granularity }).segment(text)].map(({ segment }) => {
    const segmentStart = start;
    start += lengthOf(segment);
    return [segmentStart, start];
  });
}

/**
 * Draws a text that cannot be edited. A range with a type is drawn as a span, and any other is highlighted.
 * @param {string} text
 * @param {Range[]} ranges
 * @param {string[]} palette
 * @param {(node: HTMLElement, number: number) => void} [onDrawn] It gets each range's box, with its place in `ranges`.
 */
export function marked(text, ranges, palette = [], onDrawn) {
  const characters = [...text];
  const cuts = [...new Set([0, characters.length, ...ranges.flatMap(([start, end]) => [start, end])])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, i) => [characters.slice(cuts[i], end).join("")]);
  /** @type {Span[]} */
  const spans = ranges.map(([start, end, type, details]) => [cuts.indexOf(start), cuts.indexOf(end), type, details]);
  const node = element("bdi", "", ...withSpans(pieces, [], spans, palette, onDrawn));
  node.dir = directionOf(text);
  return node;
}
