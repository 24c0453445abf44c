// The passages of a document: what the server tells of one, and how one is drawn for reading.
import { isSameSpan } from "./edits.js";
import { relationList } from "./relations.js";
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
export const spansOf = ({ marks, guesses }) => presentSpans([...marks, ...guesses]);

/**
 * @param {Span[]} first
 * @param {Span[]} second
 */
export const areSameSpans = (first, second) => JSON.stringify(presentSpans(first)) === JSON.stringify(presentSpans(second));

/**
 * Draws a text with its spans, and their relations under it. A suggested span is outlined, and one in force is filled.
 * @param {string} text
 * @param {Span[]} spans
 * @param {Span[]} guesses Those of them that are only suggested.
 */
export function markedInFull(text, spans, guesses = []) {
  /** @param {number} number */
  const isGuess = (number) => guesses.some((guess) => isSameSpan(guess, spans[number]));
  const node = marked(text, spans, palette(), (box, number) => box.classList.toggle("guess", isGuess(number)));
  node.append(...relationList(text, spans, palette()));
  return node;
}

/** @param {Passage} passage */
export const forReading = (passage) => markedInFull(passage.text, spansOf(passage), presentSpans(passage.guesses));
