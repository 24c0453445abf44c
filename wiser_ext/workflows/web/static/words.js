// The words that a person can select in a text, and the part of one that a drag means.
import { partOf, segmentsOf } from "./text.js";

/** @import { Span } from "./spans.js" */
/** @import { Range } from "./text.js" */

// The "|" stands for a cut. These are the seams in mRNA, RNAs, B12, 5mg and IL-2, and between Chinese characters.
const SEAM = /\p{Ll}\|\p{Lu}|\p{Lu}{2}\|\p{Ll}|\p{L}\|\P{L}|[^\p{L}\p{M}]\|\p{L}|\p{sc=Han}\||\|\p{sc=Han}|\p{So}\|/u;
const CLEARLY_MANY_LETTERS = 3;

/**
 * @param {string} text
 * @param {Range} word
 */
export function lettersOf(text, word) {
  const letters = segmentsOf(partOf(text, word), "grapheme", word[0]);
  return letters.filter((letter) => partOf(text, letter).trim());
}

/**
 * Gives the tokens, joined where they cut what is seen as one letter, and cut where a span ends inside one.
 * @param {string} text
 * @param {Range[]} tokens
 * @param {Span[]} spans
 * @param {number | null} spelledOut A character of the token that is shown letter by letter.
 * @returns {Range[]}
 */
export function wordsOf(text, tokens, spans, spelledOut) {
  const edges = [...new Set(spans.flatMap(([start, end]) => [start, end]))].sort((a, b) => a - b);
  return withWholeLetters(text, tokens).flatMap(([start, end]) => {
    if (spelledOut !== null && start <= spelledOut && spelledOut < end) return lettersOf(text, [start, end]);
    const cuts = [start, ...edges.filter((edge) => start < edge && edge < end), end];
    return cuts.slice(1).map((cut, i) => /** @type {Range} */ ([cuts[i], cut]));
  });
}

/**
 * A tokenizer may make several tokens of one emoji.
 * @param {string} text
 * @param {Range[]} tokens
 */
function withWholeLetters(text, tokens) {
  const letterEnds = segmentsOf(text, "grapheme").flatMap(([start, end]) => Array(end - start).fill(end));
  /** @type {Range[]} */
  const words = [];
  for (const [start, end] of tokens) {
    const last = words.at(-1);
    if (last && start < letterEnds[last[1] - 1]) last[1] = end;
    else words.push([start, end]);
  }
  return words;
}

/**
 * Gives the part of a word that a drag over some of its letters means. People miss a word's ends by a letter or
 * two, so a cut counts only at a seam, or where it leaves much of the word outside.
 * @param {string} text
 * @param {Range[]} letters All of the word's.
 * @param {number} first The number of the first letter that was covered.
 * @param {number} last
 * @returns {Range}
 */
export function meantPart(text, letters, first, last) {
  const wordStart = letters[0][0];
  const wordEnd = letters[letters.length - 1][1];
  const isLongDrag = last - first + 1 >= CLEARLY_MANY_LETTERS;
  const muchOutside = letters.length > 8 ? CLEARLY_MANY_LETTERS : 2;
  /**
   * @param {number} cut
   * @param {number} lettersOutside
   */
  function counts(cut, lettersOutside) {
    const isSeam = SEAM.test(`${partOf(text, [wordStart, cut])}|${partOf(text, [cut, wordEnd])}`);
    return isSeam || (isLongDrag && lettersOutside >= muchOutside);
  }
  const start = letters[first][0];
  const end = letters[last][1];
  return [counts(start, first) ? start : wordStart, counts(end, letters.length - 1 - last) ? end : wordEnd];
}
