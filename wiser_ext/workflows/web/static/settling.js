// Settling differences: colleagues' answers stand side by side, and a key takes one of them for each difference.
import { namesOf } from "./annotator.js";
import { announceChange } from "./answering.js";
import { isSameSpan, linksOf, overlap, spansOn, withDetails, withoutLooseLinks, withoutSpansOn } from "./edits.js";
import { Marker } from "./marker.js";
import { act, afterwards, counted, isTooSoon, noteShown, notify, onPress, redraw } from "./page.js";
import { relationList } from "./relations.js";
import { api } from "./server.js";
import { button, byId, element, inReadingOrder } from "./spans.js";
import { palette, structure, typeAfter } from "./state.js";
import { marked, partOf } from "./text.js";

/** @import { Keys } from "./page.js" */
/** @import { Span } from "./spans.js" */
/** @import { Range } from "./text.js" */

/** @typedef {{annotators: string[], spans: Span[]}} Side Those who have answered alike share one. */

/**
 * @typedef {object} Passage
 * @property {string} id
 * @property {string | null} version Of the person's own answer on it.
 * @property {string} document
 * @property {string} text
 * @property {Range[]} offsets
 * @property {string | null} before
 * @property {string | null} after
 * @property {string[]} types
 * @property {{attributes: Record<string, Record<string, string[]>>, relations: string[]}} details Those that anybody has checked.
 * @property {Range[]} differences
 * @property {Span[]} agreed
 * @property {Side[]} answers
 */

/** @typedef {{passage: Passage | null, number: number, open: number, withheld: number}} Waiting */

/** @typedef {{spans: Span[], undecided: Range[]}} Marks */

/**
 * What an undo goes back to. With `version`, it takes a saved settlement back first.
 * @typedef {{id: string, marks: Marks, version?: string}} Step
 */

const MOST_KEYS = 9;

/** @type {Waiting} */
let waiting = { passage: null, number: 0, open: 0, withheld: 0 };
/** @type {Marks} */
let marks = { spans: [], undecided: [] };
/** @type {Step[]} */
const steps = [];
let shownAt = 0;
let status = "";
let onSaved = async () => {};

const marker = new Marker(
  { card: byId("settle-card"), before: byId("settle-before"), text: byId("settled-text"), after: byId("settle-after") },
  { onEdit: editByHand },
);

// Steps

/**
 * Shows the open passage with this id, or that so many steps on. The marks stay if the passage does.
 * @param {string} [id]
 */
async function load(id, step = 0) {
  const earlier = waiting.passage;
  waiting = await api(`difference?${new URLSearchParams({ ...(id && { id }), step: String(step) })}`);
  const { passage } = waiting;
  if (passage && JSON.stringify(passage) !== JSON.stringify(earlier)) {
    marks = { spans: passage.agreed, undecided: passage.differences };
    shownAt = noteShown();
  }
  draw();
}

/** @param {() => Promise<void>} listener It is called when a settlement has been saved or taken back. */
export async function showDifferences(listener) {
  onSaved = listener;
  await load(waiting.passage?.id);
  byId("settled-text").focus({ preventScroll: true });
}

/** @param {Marks} changed */
function change(changed) {
  if (!waiting.passage) return;
  steps.push({ id: waiting.passage.id, marks });
  marks = changed;
  status = "";
  shownAt = 0;
  notify();
  draw();
}

/**
 * Decides the first open difference. Once all are decided, it decides them all again.
 * @param {Span[]} spans One side's.
 */
function take(spans) {
  if (isTooSoon(shownAt)) return;
  const [first, ...undecided] = marks.undecided;
  let chosen = marks.spans;
  for (const range of first ? [first] : (waiting.passage?.differences ?? [])) {
    const others = withoutSpansOn(chosen, range).map((span) => withLinksInto(range, span, spans));
    chosen = [...others, ...spansOn(spans, range)];
  }
  change({ spans: chosen.toSorted(inReadingOrder), undecided });
}

/**
 * Gives a span the relations that a side has from it to spans in a range, if not everybody has marked those.
 * @param {Range} range
 * @param {Span} span
 * @param {Span[]} sidesSpans
 */
function withLinksInto(range, span, sidesSpans) {
  /** @param {Range} tail */
  const isDisputed = (tail) => waiting.passage?.answers.some((side) => !side.spans.some((other) => isSameSpan(other, tail)));
  /** @param {Range} link */
  const isChosenNow = (link) => overlap(link, range) && isDisputed(link);
  const ofSide = sidesSpans.filter((other) => isSameSpan(other, span));
  if (!ofSide.length) return span;
  return withDetails(span, { links: [...linksOf(span).filter((link) => !isChosenNow(link)), ...ofSide.flatMap(linksOf).filter(isChosenNow)] });
}

/**
 * An edit decides the differences that it touches.
 * @param {Span[]} spans
 */
function editByHand(spans) {
  const added = spans.filter((span) => !marks.spans.some((other) => isSameSpan(span, other)));
  change({ spans: spans.map(withWaitingLinks), undecided: marks.undecided.filter((range) => !spansOn(added, range).length) });
}

/**
 * Gives a span back its relations to spans that are yet to be chosen, which the marker has not seen.
 * @param {Span} span
 */
function withWaitingLinks(span) {
  const earlier = marks.spans.filter((other) => isSameSpan(other, span)).flatMap(linksOf);
  const waitingLinks = earlier.filter((link) => !marks.spans.some((tail) => isSameSpan(tail, link)));
  return withDetails(span, { links: [...linksOf(span), ...waitingLinks] });
}

function retype() {
  const span = marker.selectedSpan;
  if (span) marker.markSelection(typeAfter(span[2], 1, waiting.passage?.types));
}

async function settle() {
  const { passage } = waiting;
  if (!passage || isTooSoon(shownAt)) return;
  if (marks.undecided.length) return notify(`Not settled yet: choose an answer for “${partOf(passage.text, marks.undecided[0])}”.`);
  const { id, version, types, details } = passage;
  const reply = await api("settle", { id, spans: withoutLooseLinks(marks.spans), seen: version, types, details });
  if (reply.conflict) {
    notify("Not saved: this sentence was settled or changed meanwhile.");
  } else {
    steps.push({ id, marks, version: reply.version });
    notify();
    status = "Settled. Everyone's own answers are kept.";
  }
  await load(id);
  await Promise.all([onSaved(), announceChange()]);
}

async function skip() {
  status = "";
  notify();
  await load(waiting.passage?.id, 1);
}

async function undo() {
  const step = steps.at(-1);
  if (!step) return;
  const { id, version } = step;
  const reply = version ? await api("answer", { id, spans: null, suggested: [], seen: version, chosen: "searched" }) : {};
  steps.pop();
  if (reply.conflict) return notify("Not taken back: you have answered that sentence again since.");
  if (version || id !== waiting.passage?.id) await load(id);
  if (id === waiting.passage?.id) marks = step.marks;
  notify();
  status = version ? "Taken back: the settlement" : "Taken back: the choice";
  shownAt = 0;
  draw();
  if (version) await Promise.all([onSaved(), announceChange()]);
}

async function reveal() {
  await api("reveal", {});
  await load(waiting.passage?.id);
  await onSaved();
}

// Drawing

/** @param {number} count */
const sentences = (count) => `${counted(count)} ${count === 1 ? "sentence" : "sentences"}`;

function draw() {
  const { passage, number, open, withheld } = waiting;
  byId("open-differences").textContent = passage
    ? `Sentence ${number} of ${counted(open)} · document ${passage.document}`
    : `Nothing ${withheld ? "else " : ""}is open.`;
  for (const id of ["settling", "settle-keys", "settle", "mark-nothing", "next-passage"]) byId(id).hidden = !passage;
  byId("next-passage", HTMLButtonElement).disabled = open < 2;
  byId("undo-settling", HTMLButtonElement).disabled = !steps.length;
  byId("settled").textContent = status;
  byId("withheld").hidden = !withheld;
  byId("withheld-count").textContent = `Colleagues differ on ${sentences(withheld)} that you have yet to answer yourself.`;
  if (!passage) return marker.show();

  redraw(byId("sides"), ...passage.answers.map((side, place) => sideOf(passage, side, place)));
  const [current] = marks.undecided;
  const total = passage.differences.length;
  const lead = total > 1 ? `Difference ${total - marks.undecided.length + 1} of ${total}: who` : "Who";
  byId("settle-question").textContent = current
    ? `${lead} is right about “${partOf(passage.text, current)}”? Press their number.`
    : "This is how it will stand. Press Enter to settle it.";
  const offers = { newType: passage.types[0], palette: palette(), structure: structureToSettle(passage) };
  // A relation waits unseen for as long as the span that it leads to may still be chosen.
  marker.show({ ...passage, ...offers, spans: withoutLooseLinks(marks.spans), reasons: [] });
}

/** @param {Passage} passage */
function structureToSettle({ details }) {
  const { isNested, relations } = structure();
  const attributes = new Map(Object.entries(details.attributes));
  return { isNested, attributes, relations: relations.filter(({ name }) => details.relations.includes(name)) };
}

/**
 * @param {Passage} passage
 * @param {Side} side
 * @param {number} place
 */
function sideOf({ text }, { annotators, spans }, place) {
  const title = element("b", "", place < MOST_KEYS ? element("kbd", "", String(place + 1)) : "", namesOf(annotators));
  const [current] = marks.undecided;
  const ranges = current ? [current, ...spans] : spans;
  const sentence = marked(text, ranges, palette(), (box, number) => box.classList.toggle("in-dispute", ranges[number] === current));
  sentence.append(...relationList(text, spans, palette()));
  const node = button([title, sentence], () => act(() => take(spans)));
  node.className = "side";
  return node;
}

// Keys

/**
 * @param {boolean} shift
 * @returns {Keys}
 */
export function settlingKeys(shift) {
  if (!waiting.passage) return { u: undo };
  const bySide = waiting.passage.answers.slice(0, MOST_KEYS).map((side, place) => [place + 1, () => take(side.spans)]);
  const others = { 0: () => take([]), enter: settle, s: skip, t: retype, u: undo };
  return { ...marker.keys(shift), ...Object.fromEntries(bySide), ...others, ...marker.firstKeys(shift) };
}

onPress("settle", () => act(settle));
onPress("mark-nothing", () => act(() => take([])));
onPress("next-passage", () => act(skip));
onPress("undo-settling", () => afterwards(undo));
onPress("reveal", () => act(reveal));
// After a click, Enter should settle the sentence and not press that button again.
byId("agreement").addEventListener("click", (event) => {
  const isOnButton = event.composedPath().some((node) => node instanceof HTMLButtonElement);
  if (event.detail && isOnButton) byId("settled-text").focus({ preventScroll: true });
});
