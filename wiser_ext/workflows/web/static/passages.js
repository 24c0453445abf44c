// The passages of a document: what the server tells of one, and how one is drawn for reading.
import { isSameSpan } from "./edits.js";
import { palette, presentSpans } from "./state.js";
import { marked } from "./text.js";

/** @import { Span } from "./spans.js" */

/**
 * A sentence, or several that a span runs through.
 * @typedef {object} Passage
 * @property {string} id
 * @property {string} text
 * @property {[number, number][]} offsets Of its tokens.
 * @property {Span[]} marks The spans in force.
 * @property {Span[]} guesses The suggested spans, which nobody has checked.
 * @property {boolean} isAnswered Whether all its words are checked for all types.
 * @property {boolean} startsParagraph
 * @property {string | null} version Of this person's answers on it.
 */

/** @param {Passage} passage */
export const spansOf = ({ marks, guesses }) => presentSpans([...marks, ...guesses]).sort((a, b) => a[0] - b[0]);

/**
 * @param {Span[]} first
 * @param {Span[]} second
 */
export const areSameSpans = (first, second) =>
  first.length === second.length && first.every((span, i) => isSameSpan(span, second[i]));

/**
 * Draws a text with its spans. A suggested one is outlined, and one in force is filled.
 * @param {string} text
 * @param {Span[]} spans
 * @param {Span[]} guesses Those of them that are only suggested.
 */
export function markedWithGuesses(text, spans, guesses) {
  const node = marked(text, spans, palette());
  spans.forEach((span, i) => node.children[i].classList.toggle("guess", guesses.some(([start]) => start === span[0])));
  return node;
}

/** @param {Passage} passage */
export const forReading = (passage) => markedWithGuesses(passage.text, spansOf(passage), passage.guesses);
