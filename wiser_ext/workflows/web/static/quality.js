// The scores, the contradictions and the rules.
import { openSentence } from "./correct.js";
import { isOpen, percent, redraw, report } from "./page.js";
import { api } from "./server.js";
import { button, byId, element } from "./spans.js";
import { palette } from "./state.js";
import { drawing } from "./svg.js";
import { lengthOf, marked, partOf } from "./text.js";

/** @import { Child, Span } from "./spans.js" */

/** @typedef {[estimate: number, low: number, high: number]} Interval */
/** @typedef {{gold: number, precision: Interval | null, recall: Interval | null, f1: Interval | null}} Scores */
/** @typedef {{name: string, votes: number, right: number, harm: number, precision: Interval | null}} Rule */
/** @typedef {{id: string, text: string, words: [number, number], marks: Span[]}} Use */
/** @typedef {{text: string, kinds: string[], ways: {count: number, sentences: Use[]}[]}} Contradiction */

/**
 * @typedef {object} Score
 * @property {number} answers
 * @property {number} random How many sentences were judged on.
 * @property {Scores} overall
 * @property {number | null} forecast The F1 that the learner expects of itself on the rest of the text.
 * @property {(Scores & {name: string})[]} types
 * @property {[answers: number, f1: Interval | null][]} curve
 */

/**
 * What `GET /api/quality` gives.
 * @typedef {object} Quality
 * @property {number} random
 * @property {number} needed
 * @property {boolean} isScoring
 * @property {Score | null} score
 * @property {(Scores & {kind: string, name: string})[]} structure The scores of inner spans, attributes and relations.
 * @property {Rule[]} rules
 * @property {Contradiction[]} contradictions
 * @property {Record<string, number>} errors
 */

const FIRST_CONTRADICTIONS = 20;
const CHARACTERS_AROUND = 60;
const MILLISECONDS_BETWEEN_LOOKS = 700;
const CURVE = { widest: 680, height: 180, left: 30, right: 16, top: 10, bottom: 24, labelWidth: 26 };

/** @type {Record<string, string>} */
const KINDS = { "marked or not": "marked here and not there", edges: "with different edges", types: "with different types" };

/** @type {number | undefined} */
let nextLook;
let showsAllContradictions = false;
let drawnContradictions = "";

async function show() {
  clearTimeout(nextLook);
  /** @type {Quality} */
  const quality = await api("quality");
  byId("sample").textContent = methodOf(quality);
  drawCurve(quality.score);
  drawScores(quality.score);
  drawStructure(quality.structure);
  drawContradictions(quality.contradictions);
  drawRules(quality.rules);
  const errors = Object.entries(quality.errors).sort((first, second) => second[1] - first[1]);
  byId("errors").textContent = errors.map(([kind, count]) => `${count} ${kind}`).join(" · ") || "Nothing yet.";
  if (quality.isScoring && isOpen("quality")) nextLook = setTimeout(() => show().catch(report), MILLISECONDS_BETWEEN_LOOKS);
}

/** @param {Quality} quality */
function methodOf({ random, needed, isScoring, score }) {
  const hasEnough = random >= needed;
  if (!score) {
    const tooFew = `Too few to tell: ${random} of your answers were drawn at random, and it takes ${needed}. Such sentences come up among the other questions.`;
    return hasEnough ? "Counting…" : tooFew;
  }
  const forecast = score.forecast === null ? "" : "The first row also weighs how sure the learner is of the rest of the text. ";
  const judged = hasEnough ? "that were drawn at random" : "sentences of the text's gold";
  return (
    `After ${score.answers} answers, on the ${score.random} ${judged}. Each is judged by a model that has not seen it, ` +
    `and a span counts if it is exactly right. ${forecast}In percent, with 95% intervals.${isScoring ? " Counting…" : ""}`
  );
}

/**
 * It is drawn at the width that it has, so that its numbers do not shrink on a phone.
 * @param {Score | null} score
 */
function drawCurve(score) {
  const points = (score?.curve ?? []).flatMap(([answers, f1]) => (f1 ? [{ answers, f1 }] : []));
  if (points.length < 2) return byId("curve").replaceChildren();
  const width = Math.min(byId("curve").clientWidth || CURVE.widest, CURVE.widest);
  const mostAnswers = points[points.length - 1].answers;
  const x = (/** @type {number} */ answers) => CURVE.left + ((width - CURVE.left - CURVE.right) * answers) / mostAnswers;
  const y = (/** @type {number} */ f1) => CURVE.top + (CURVE.height - CURVE.top - CURVE.bottom) * (1 - f1);
  const line = (/** @type {number} */ side) => points.map(({ answers, f1 }) => `${x(answers)},${y(f1[side])}`);

  const inWords = points.map(({ answers, f1 }) => `${percent(f1[0])} after ${answers}`).join(", ");
  const plot = drawing("svg", { viewBox: `0 0 ${width} ${CURVE.height}`, width, role: "img", "aria-label": `F1: ${inWords}` });
  for (const f1 of [0, 0.25, 0.5, 0.75, 1]) {
    plot.append(drawing("path", { d: `M${x(0)} ${y(f1)}H${x(mostAnswers)}`, class: "grid" }));
    plot.append(drawing("text", { x: CURVE.left / 2 - 2, y: y(f1) + 4 }, String(percent(f1))));
  }
  plot.append(drawing("polygon", { points: [...line(1), ...line(2).reverse()].join(" ") }));
  plot.append(drawing("polyline", { points: line(0).join(" ") }));
  let lastLabel = Infinity;
  for (const { answers, f1 } of points.toReversed()) {
    plot.append(drawing("circle", { cx: x(answers), cy: y(f1[0]), r: 3 }));
    if (lastLabel - x(answers) < CURVE.labelWidth) continue;
    plot.append(drawing("text", { x: x(answers), y: CURVE.height - 6 }, String(answers)));
    lastLabel = x(answers);
  }
  byId("curve").replaceChildren(plot, element("p", "hint", "F1 after so many answers. When the curve is flat, more will add little."));
}

/** @param {Child[]} content */
const numberCell = (...content) => element("td", "number", ...content);

/** @param {Interval | null} interval */
function scoreCell(interval) {
  if (!interval) return numberCell(element("span", "hint", "too few"));
  const [estimate, low, high] = interval.map(percent);
  return numberCell(`${estimate} `, element("span", "hint interval", `${low}–${high}`));
}

/**
 * @param {string} first
 * @param {string[]} others They stand above numbers.
 */
function headings(first, ...others) {
  return element("tr", "", element("th", "", first), ...others.map((name) => element("th", "number", name)));
}

/**
 * @param {Child} name
 * @param {Scores} scores
 */
const rowOf = (name, { gold, precision, recall, f1 }) =>
  element("tr", "", element("td", "", name), numberCell(String(gold)), ...[precision, recall, f1].map(scoreCell));

/** @param {Quality["structure"]} rows */
function drawStructure(rows) {
  byId("structure-quality").hidden = !rows.length;
  byId("structure-scores").replaceChildren(
    headings("What", "Marked", "Precision", "Recall", "F1"),
    ...rows.map((row) => rowOf(element("span", "", element("b", "", row.kind), " ", element("bdi", "", row.name)), row)),
  );
}

/** @param {Score | null} score */
function drawScores(score) {
  if (!score) return byId("scores").replaceChildren();
  byId("scores").replaceChildren(
    headings("Type", "Spans", "Precision", "Recall", "F1"),
    rowOf(element("b", "", "All"), score.overall),
    ...score.types.map((scores) => rowOf(scores.name, scores)),
  );
}

/** @param {Rule[]} rules */
function drawRules(rules) {
  if (!rules.some((rule) => rule.votes)) {
    byId("harm").textContent = "No rule has voted on a sentence that you answered.";
    return byId("rules").replaceChildren();
  }
  byId("harm").textContent =
    "Harm is how many fewer errors the rules would make on your answers without this one. Below 0, it helps. " +
    "Precision is counted on the random answers alone.";
  const rows = rules.map(({ name, harm, right, votes, precision }) => {
    const cells = [numberCell(`${harm > 0 ? "+" : ""}${harm}`), numberCell(`${right} of ${votes}`), scoreCell(precision)];
    return element("tr", "", element("td", "", name), ...cells);
  });
  byId("rules").replaceChildren(headings("Rule", "Harm", "Right votes", "Precision"), ...rows);
}

/** @param {Contradiction[]} contradictions */
function drawContradictions(contradictions) {
  // A click would be lost if the buttons were rebuilt under it, at each look while the score is counted.
  const content = JSON.stringify([contradictions, showsAllContradictions, palette()]);
  if (content === drawnContradictions) return;
  drawnContradictions = content;
  const shown = showsAllContradictions ? contradictions : contradictions.slice(0, FIRST_CONTRADICTIONS);
  const advice = "A word may have two senses. If not, open the odd sentence, which comes first, and fix it.";
  const nodes = [element("p", "hint", shown.length ? advice : "None."), ...shown.map(contradictionOf)];
  const showAll = button(`Show all ${contradictions.length}`, () => {
    showsAllContradictions = true;
    drawContradictions(contradictions);
  });
  redraw(byId("contradictions"), ...nodes, shown.length < contradictions.length ? showAll : "");
}

/** @param {Contradiction} contradiction */
function contradictionOf({ text, kinds, ways }) {
  const kindsInWords = element("span", "hint", kinds.map((kind) => KINDS[kind]).join(", and "));
  const card = element("div", "card", element("div", "row", element("b", "", element("bdi", "", text)), kindsInWords));
  for (const { count, sentences } of ways) {
    const way = element("div", "way", ...sentences.map(sentenceButton));
    if (count > sentences.length) way.append(element("p", "hint", `And ${count - sentences.length} more like these.`));
    card.append(way);
  }
  return card;
}

/**
 * Draws the words as they were answered, with some of their sentence on either side.
 * @param {Use} use
 */
function sentenceButton({ id, text, words, marks }) {
  const ranges = marks.length ? marks : [words];
  const start = Math.max(Math.min(words[0], ranges[0][0]) - CHARACTERS_AROUND, 0);
  const end = Math.max(words[1], ranges[ranges.length - 1][1]) + CHARACTERS_AROUND;
  const before = start ? "…" : "";
  const excerpt = `${before}${partOf(text, [start, end])}${end < lengthOf(text) ? "…" : ""}`;
  const shift = before.length - start;
  /** @type {import("./text.js").Range[]} */
  const shifted = ranges.map(([first, last, ...type]) => [first + shift, last + shift, ...type]);
  const node = button(marked(excerpt, shifted, palette()), () => openSentence(id));
  node.title = "Open this sentence";
  return node;
}

/** @type {import("./page.js").View} */
export const qualityView = { id: "quality", key: "q", show };
