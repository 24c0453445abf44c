// Edits of spans, drafts and the list of steps. Each function gives a new value, and changes nothing.
import { inReadingOrder } from "./spans.js";

/** @import { Details, Link, Span } from "./spans.js" */
/** @import { Draft, Step } from "./state.js" */
/** @import { Range } from "./text.js" */

const MOST_STEPS = 500;

/**
 * @param {Range} first
 * @param {Range} second
 */
export const overlap = (first, second) => first[0] < second[1] && second[0] < first[1];

/**
 * @param {Range} first
 * @param {Range} second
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

/** @param {Range} range */
export const sizeOf = ([start, end]) => end - start;

/** @param {Span[]} spans */
export const haveOverlap = (spans) => spans.toSorted(inReadingOrder).some((span, i, all) => i > 0 && span[0] < all[i - 1][1]);

/** @param {Span} span */
export const linksOf = (span) => span[3]?.links ?? [];

/**
 * Gives a span with other details. One that has none stays a plain triple.
 * @param {Span} span
 * @param {Details} changes
 * @returns {Span}
 */
export function withDetails([start, end, type, details], changes) {
  const filled = Object.entries({ ...details, ...changes }).filter(([, value]) => Object.keys(value).length);
  return filled.length ? [start, end, type, Object.fromEntries(filled.sort())] : [start, end, type];
}

/**
 * Moves, retypes or drops spans. Each keeps its attributes, and the relations from it and to it follow.
 * @param {Span[]} spans
 * @param {(span: Range) => Range | null} change
 */
export function changedSpans(spans, change) {
  /** @type {Map<string, Span>} */
  const changed = new Map();
  for (const span of spans) {
    const head = change(span);
    if (!head) continue;
    const key = String(head.slice(0, 3));
    const twin = changed.get(key); // Two spans have become one.
    const links = linksOf(span).flatMap((link) => {
      const tail = change(link);
      return tail && !isSameSpan(tail, head) ? [/** @type {Link} */ ([tail[0], tail[1], tail[2], link[3]])] : [];
    });
    const attributes = { ...twin?.[3]?.attributes, ...span[3]?.attributes };
    changed.set(key, withDetails([head[0], head[1], head[2]], { attributes, links: [...(twin ? linksOf(twin) : []), ...links] }));
  }
  return [...changed.values()].sort(inReadingOrder);
}

/**
 * @param {Span[]} spans
 * @param {Span[]} removed
 */
export const without = (spans, removed) => changedSpans(spans, (span) => (removed.some((other) => isSameSpan(other, span)) ? null : span));

/**
 * Adds a span. It takes over the details of the first that it replaces.
 * @param {Span[]} spans
 * @param {Span} span
 * @param {Span[]} replaced
 */
export function withSpan(spans, span, [first, ...others]) {
  return changedSpans([...without(spans, others), span], (other) => (first && isSameSpan(other, first) ? span : other));
}

/**
 * Gives the spans that a new one on this range replaces: the one that is most like it, and then that one's
 * neighbours. Those inside or around any of these stay.
 * @param {Span[]} spans
 * @param {Range} range
 */
export function replacedBy(spans, range) {
  /** @param {Span} span */
  const likeness = (span) => {
    const shared = Math.min(span[1], range[1]) - Math.max(span[0], range[0]);
    return Number(isSameSpan(span, range)) + shared / (sizeOf(span) + sizeOf(range) - shared);
  };
  /** @type {Span[]} */
  const replaced = [];
  for (const span of spansOn(spans, range).sort((a, b) => likeness(b) - likeness(a))) {
    if (!spansOn(replaced, span).length) replaced.push(span);
  }
  return replaced;
}

/**
 * @param {Span[]} spans
 * @param {Range} span
 * @param {(span: Span) => Details} change
 */
export const withChangedDetails = (spans, span, change) =>
  spans.map((other) => (isSameSpan(other, span) ? withDetails(other, change(other)) : other));

/**
 * Leaves out the relations that lead to no span.
 * @param {Span[]} spans
 */
export const withoutLooseLinks = (spans) =>
  spans.map((span) => withDetails(span, { links: linksOf(span).filter((link) => spans.some((tail) => isSameSpan(tail, link))) }));

/**
 * Puts the spans of one sentence among those of a longer text that holds it. Relations out of the sentence stay.
 * @param {Span[]} outerSpans
 * @param {Range} place Of the sentence in that text.
 * @param {Span[]} innerSpans
 */
export function withInnerSpans(outerSpans, place, innerSpans) {
  const shifted = changedSpans(innerSpans, ([start, end, type]) => [start + place[0], end + place[0], type]);
  const linked = shifted.map((span) => {
    const outward = outerSpans.filter((other) => isSameSpan(other, span)).flatMap(linksOf).filter((link) => !overlap(link, place));
    return withDetails(span, { links: [...linksOf(span), ...outward] });
  });
  return [...withoutSpansOn(outerSpans, place), ...linked].sort(inReadingOrder);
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
