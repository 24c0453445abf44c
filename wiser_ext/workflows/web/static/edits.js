// Edits of spans, drafts and the list of steps. Each function gives a new value, and changes nothing.

/** @import { Span } from "./spans.js" */
/** @import { Draft, Reason, Step } from "./state.js" */
/** @import { Range } from "./text.js" */

const MOST_STEPS = 500;

/**
 * @param {Range} first
 * @param {Range} second
 */
export const overlap = (first, second) => first[0] < second[1] && second[0] < first[1];

/**
 * @param {Span | Reason} first
 * @param {Span | Reason} second
 */
export const isSameSpan = (first, second) => first[0] === second[0] && first[1] === second[1] && first[2] === second[2];

/**
 * @param {Span[]} spans
 * @param {Range} range
 */
export const spansOn = (spans, range) => spans.filter((span) => overlap(span, range));

/**
 * @param {Span[]} spans
 * @param {Range} range
 */
export const withoutSpansOn = (spans, range) => spans.filter((span) => !overlap(span, range));

/**
 * Adds a span in place of all that it touches.
 * @param {Span[]} spans
 * @param {Span} span
 */
export const withSpan = (spans, span) => [...withoutSpansOn(spans, span), span].sort((a, b) => a[0] - b[0]);

/**
 * Puts the spans of one sentence among those of a longer text that holds it.
 * @param {Span[]} outerSpans
 * @param {Range} place Of the sentence in that text.
 * @param {Span[]} innerSpans
 */
export function withInnerSpans(outerSpans, place, innerSpans) {
  let spans = withoutSpansOn(outerSpans, place);
  for (const [start, end, type] of innerSpans) spans = withSpan(spans, [start + place[0], end + place[0], type]);
  return spans;
}

/**
 * Renames the spans' types, and leaves out those that are not among `names` then.
 * @template {Span | Reason} Marked
 * @param {Marked[]} spans
 * @param {(name: string) => string} newName
 * @param {string[]} names
 */
export function withNewNames(spans, newName, names) {
  const renamed = spans.map((span) => /** @type {Marked} */ (span.with(2, newName(span[2]))));
  return renamed.filter((span) => names.includes(span[2]));
}

/**
 * @param {Record<string, Draft>} drafts
 * @param {Record<string, Draft | null>} changes Null deletes a sentence's draft.
 */
export function withDrafts(drafts, changes) {
  const changed = { ...drafts };
  for (const [id, draft] of Object.entries(changes)) {
    if (draft) changed[id] = draft;
    else delete changed[id];
  }
  return changed;
}

/**
 * Adds a step. The oldest are forgotten, since a tab has little storage.
 * @param {Step[]} steps
 * @param {Step} step
 */
export const withStep = (steps, step) => [...steps, step].slice(-MOST_STEPS);
