// Text as the server counts it: by characters, where JavaScript counts UTF-16 units.
import { element, entity } from "./spans.js";

/** @typedef {[start: number, end: number, ...rest: string[]]} Range A span is one too. */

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
 * @param {Range[]} ranges In order, and apart.
 * @param {string[]} palette
 */
export function marked(text, ranges, palette = []) {
  const characters = [...text];
  const node = element("bdi");
  let position = 0;
  for (const [start, end, type] of ranges) {
    const inner = characters.slice(start, end).join("");
    node.append(characters.slice(position, start).join(""));
    node.append(type ? entity(type, palette, inner) : element("mark", "", inner));
    position = end;
  }
  node.append(characters.slice(position).join(""));
  node.dir = directionOf(text);
  return node;
}
