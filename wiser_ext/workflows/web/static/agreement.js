// The view for teams: the differences to settle, and below them how well colleagues agree.
import { namesOf } from "./annotator.js";
import { counted, percent } from "./page.js";
import { api } from "./server.js";
import { settlingKeys, showDifferences } from "./settling.js";
import { byId, element } from "./spans.js";
import { palette, state, subscribe } from "./state.js";
import { marked, partOf } from "./text.js";

/** @import { View } from "./page.js" */
/** @import { Child, Span } from "./spans.js" */

/** @typedef {{f1: number | null, low: number, high: number, spans: number}} Score */
/** @typedef {Score & {annotators: string[], kappa: number | null, types: Record<string, Score>}} Pair */
/** @typedef {{text: string, words: [number, number], marks: [name: string, spans: Span[]][]}} Example */
/** @typedef {{kind: string, types: string[], count: number, examples: Example[]}} Kind */

/**
 * What `GET /api/agreement` gives.
 * @typedef {{overall: Score & {alpha: number | null}, types: Record<string, Score>, pairs: Pair[], kinds: Kind[]}} Agreement
 */

const FIRST_KINDS = 6;
const CHARACTERS_AROUND = 40;

/** @type {Record<string, string>} */
const KINDS = {
  missed: "marked by one and not by the other",
  type: "with different types",
  bounds: "with different edges",
  "bounds and type": "with different edges and types",
};

async function drawAgreement() {
  /** @type {Agreement} */
  const { overall, types, pairs, kinds } = await api("agreement");
  byId("agreement-method").textContent = pairs.length
    ? "Span F1 between people's own answers, whatever was settled since. In percent, with 95% intervals. " +
      "The last column allows for chance, on the types of tokens: Krippendorff's α for all, and Cohen's κ for a pair."
    : "No two of you have answered the same sentence yet. Every fifth question is one that all get.";
  const names = Object.keys(types);
  const titles = ["Spans", "All types", ...names, "Beyond chance"].map((title) => element("th", "number", title));
  const rows = pairs.map((pair) => rowOf(namesOf(pair.annotators), pair, pair.types, names, "κ", pair.kappa));
  if (pairs.length > 1) rows.unshift(rowOf(element("b", "", "Everyone"), overall, types, names, "α", overall.alpha));
  byId("agreement-scores").replaceChildren(...(pairs.length ? [element("tr", "", element("th", "", "Who"), ...titles), ...rows] : []));
  const heading = kinds.length ? [element("h2", "", "What you differ on most")] : [];
  byId("disagreements").replaceChildren(...heading, ...kinds.slice(0, FIRST_KINDS).map(cardOf));
}

/**
 * @param {Child} who
 * @param {Score} score
 * @param {Record<string, Score>} byType
 * @param {string[]} types
 * @param {string} symbol
 * @param {number | null} beyondChance
 */
function rowOf(who, score, byType, types, symbol, beyondChance) {
  return element(
    "tr",
    "",
    element("td", "", who),
    element("td", "number", counted(score.spans)),
    ...[score, ...types.map((type) => (Object.hasOwn(byType, type) ? byType[type] : undefined))].map(cellOf),
    element("td", "number", beyondChance === null ? "–" : `${symbol} ${beyondChance.toFixed(2)}`),
  );
}

/** @param {Score | undefined} score */
function cellOf(score) {
  if (!score || score.f1 === null) return element("td", "number", "–");
  return element("td", "number", `${percent(score.f1)} `, element("span", "hint", `${percent(score.low)}–${percent(score.high)}`));
}

/** @param {Kind} kind */
function cardOf({ kind, types, count, examples }) {
  const title = element("p", "", element("b", "", types.join(" or ")), `, ${KINDS[kind]}: ${count === 1 ? "once" : `${counted(count)} times`}`);
  return element("div", "card", title, ...examples.map(exampleOf));
}

/** @param {Example} example */
function exampleOf({ text, words, marks }) {
  const characters = [...text];
  // The excerpt cuts no word, if the text has spaces.
  const first = Math.max(words[0] - CHARACTERS_AROUND, 0);
  const last = Math.min(words[1] + CHARACTERS_AROUND, characters.length);
  const start = first && first + characters.slice(first, words[0]).indexOf(" ") + 1;
  const space = characters.slice(words[1], last).lastIndexOf(" ");
  const end = last < characters.length && space >= 0 ? words[1] + space : last;
  const lines = marks.flatMap(([name, spans]) => {
    const shifted = spans.map(([from, to, type]) => /** @type {Span} */ ([from - start, to - start, type]));
    const excerpt = marked(partOf(text, [start, end]), shifted, palette());
    return [element("bdi", "hint", namesOf([name])), element("span", "", start ? "…" : "", excerpt, end < characters.length ? "…" : "")];
  });
  return element("div", "example", ...lines);
}

const isOffered = () => state.progress?.hasColleagues ?? false;

subscribe(() => (byId("to-agreement").hidden = !isOffered()));

/** @type {View} */
export const agreementView = {
  id: "agreement",
  key: "g",
  isOffered,
  show: () => Promise.all([showDifferences(drawAgreement), drawAgreement()]),
  keys: settlingKeys,
};
