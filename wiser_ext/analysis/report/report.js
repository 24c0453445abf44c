// The report's tables, and its list of documents. Spans count tokens.
import { button, byId, element, withSpans } from "./spans.js";

/** @import { Span } from "./spans.js" */

/** @typedef {[start: number, end: number, ...rest: any[]]} Range */
/** @typedef {{kind: string, span: Span}} Mistake */
/** @typedef {Record<string | number, any>} Row */
/** @typedef {[heading: string, key: string | number, format?: (value: number) => string]} Column Text has no format. */

/**
 * @typedef {object} Doc
 * @property {string} id
 * @property {string} split
 * @property {string[]} tokens Each with the space after it.
 * @property {boolean} isCut
 * @property {Span[] | null} gold
 * @property {Span[]} predicted
 * @property {Range[]} corrected
 * @property {[start: number, end: number, type: string, reason: string][]} reasons
 * @property {number[]} entity Each token's chance of being in an entity, in percent.
 * @property {Record<string, Span[]>} tags Each rule's votes.
 * @property {Record<string, [same: number[], different: number[]]>} links
 * @property {string} text In lower case. This and `errors` are added here.
 * @property {Mistake[]} errors
 */

const PAGE = 20;

/**
 * @type {{
 *   documents: Doc[], types: string[], counts: {train: number, dev: number},
 *   rules: Row[], suggestions: Row[] | null, disputes: Row[],
 * }}
 */
const data = JSON.parse(byId("data").textContent ?? "");

/**
 * A rule may have a name that every object has, such as "constructor".
 * @template Value
 * @param {Record<string, Value>} object
 * @param {string} key
 */
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

/** @param {string} id */
const filterNamed = (id) => (id === "search" ? byId(id, HTMLInputElement) : byId(id, HTMLSelectElement));

/**
 * @param {HTMLElement} table
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {(name: string) => void} onPick
 */
function sortableTable(table, columns, rows, onPick) {
  /** @type {string | number | null} */
  let sorted = null;
  let direction = 1;
  /**
   * @param {string | number} key
   * @param {boolean} isNumber
   */
  function sortBy(key, isNumber) {
    direction = sorted === key ? -direction : isNumber ? -1 : 1;
    sorted = key;
    rows.sort((a, b) => Number(a[key] === null) - Number(b[key] === null) || direction * (a[key] > b[key] ? 1 : a[key] < b[key] ? -1 : 0));
    draw();
  }
  function draw() {
    const headings = columns.map(([heading, key, format]) => {
      const cell = element("th", format && "number", button(heading, () => sortBy(key, Boolean(format))));
      if (key === sorted) cell.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      return cell;
    });
    const body = rows.map((row) =>
      element("tr", "", ...columns.map(([, key, format], index) => {
        const text = row[key] === null ? "" : format ? format(row[key]) : row[key];
        return element("td", format && "number", index ? text : button(text, () => onPick(text)));
      })));
    if (!rows.length) body.push(element("tr", "", element("td", "hint", "None")));
    table.replaceChildren(element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...body));
  }
  draw();
}

/** @type {(a: Range, b: Range) => boolean} */
const overlaps = (a, b) => a[0] < b[1] && b[0] < a[1];
/** @type {(a: Range, b: Range) => boolean} */
const sameBounds = (a, b) => a[0] === b[0] && a[1] === b[1];

/** @param {Doc} doc */
function errorsOf({ gold, predicted }) {
  if (!gold) return [];
  const errors = gold.filter((span) => !predicted.some((p) => overlaps(p, span))).map((span) => ({ kind: "missed", span }));
  for (const span of predicted) {
    const met = gold.filter((g) => overlaps(g, span));
    const same = met.filter((g) => sameBounds(g, span));
    if (!same.some((g) => g[2] === span[2])) errors.push({ kind: same.length ? "type" : met.length ? "boundary" : "spurious", span });
  }
  return errors;
}

/**
 * A link counts as the span of its two tokens.
 * @param {Doc} doc
 * @param {string} rule
 * @returns {Range[]}
 */
function spansOf(doc, rule) {
  return own(doc.tags, rule) ?? (own(doc.links, rule) ?? []).flat().map((i) => [i - 1, i + 1]);
}

/**
 * @param {Doc} doc
 * @param {number} i
 */
function votesAt(doc, i) {
  const notes = [`P(entity) = ${doc.entity[i]}%`];
  for (const [rule, spans] of Object.entries(doc.tags))
    for (const [start, end, label] of spans) if (start <= i && i < end) notes.push(`${rule}: ${label}`);
  for (const [rule, votes] of Object.entries(doc.links))
    votes.forEach((positions, isDiff) => {
      const vote = isDiff ? "DIFF from" : "SAME as";
      if (positions.includes(i)) notes.push(`${rule}: ${vote} the token before`);
      if (positions.includes(i + 1)) notes.push(`${rule}: ${vote} the next token`);
    });
  for (const [start, end, label, reason] of doc.reasons) {
    const isLabelled = doc.predicted.some((span) => sameBounds(span, [start, end]) && span[2] === label);
    if (start <= i && i < end) notes.unshift(`${isLabelled ? "" : "Not "}${label}: ${reason}`);
  }
  return notes;
}

/**
 * @param {Doc} doc
 * @param {string} rule
 * @param {string} query
 */
function drawDocument(doc, rule, query) {
  const details = element("p", "hint votes");
  const tokens = doc.tokens.map((text, i) => {
    const token = element("span", "token", text.trimEnd());
    token.style.setProperty("--entity", String(doc.entity[i]));
    token.addEventListener("mouseenter", () => (token.title = votesAt(doc, i).join("\n")));
    token.addEventListener("click", () => (details.textContent = `${text.trim()}: ${votesAt(doc, i).join(" · ")}`));
    return token;
  });
  /** @type {HTMLElement[][]} */
  const after = doc.tokens.map(() => []);
  /** @type {(spans: Range[], className: string) => void} */
  const mark = (spans, className) => spans.forEach(([start, end]) => tokens.slice(start, end).forEach((t) => t.classList.add(className)));
  mark(doc.gold ?? [], "gold");
  mark(doc.corrected, "corrected");
  mark(spansOf(doc, rule), "voted");
  for (const span of doc.gold ?? [])
    if (!doc.predicted.some((p) => sameBounds(p, span) && p[2] === span[2])) after[span[1] - 1].push(element("sub", "of-gold", span[2]));
  [..."‿¦"].forEach((sign, isDiff) => {
    for (const i of new Set(Object.values(doc.links).flatMap((votes) => votes[isDiff]))) after[i - 1].push(element("span", "link", sign));
  });
  let start = 0;
  const hits = query ? [...doc.text.matchAll(new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "g"))] : [];
  doc.tokens.forEach((text, i) => {
    if (hits.some((hit) => overlaps([hit.index, hit.index + query.length], [start, start + text.trimEnd().length]))) tokens[i].classList.add("voted");
    start += text.toLowerCase().length;
  });
  const gaps = doc.tokens.map((token) => (token.endsWith(" ") ? " " : ""));
  const text = element("p", "", ...withSpans(tokens.map((token, i) => [token, ...after[i]]), gaps, doc.predicted, data.types));
  text.dir = "auto";
  if (doc.isCut) text.append(" … (cut here)");
  const errors = doc.errors.map(({ kind, span }) => `${kind}: ${doc.tokens.slice(span[0], span[1]).join("").trim()}`);
  return element("article", "", element("p", "hint", [`${doc.split} ${doc.id}`, ...(doc.corrected.length ? ["the words in italics are settled by an answer or the gold"] : []), ...errors].join(" · ")), text, details);
}

let page = 0;
function drawList() {
  const [split, rule, error] = ["split", "rule", "error"].map((id) => filterNamed(id).value);
  const query = filterNamed("search").value.trim().toLowerCase();
  // With both a rule and a kind of error, the rule must have voted on the error.
  /** @type {(doc: Doc, mistake: Mistake) => boolean} */
  const counts = (doc, { kind, span }) => ["any", kind].includes(error) && (!rule || spansOf(doc, rule).some((vote) => overlaps(vote, span)));
  const found = data.documents.filter((doc) =>
    (!split || doc.split === split) &&
    (doc.text.includes(query) || doc.id.toLowerCase() === query) &&
    (!rule || spansOf(doc, rule).length) &&
    (!error || doc.errors.some((one) => counts(doc, one))));
  const shown = found.slice(page * PAGE, (page + 1) * PAGE);
  const total = data.counts.train + data.counts.dev;
  byId("list").replaceChildren(...shown.map((doc) => drawDocument(doc, rule, query)));
  byId("count").textContent =
    (found.length ? `${page * PAGE + 1}–${page * PAGE + shown.length} of ${count(found.length)}` : "No document matches") +
    (data.documents.length < total ? `, in an even sample of ${count(data.documents.length)} of the ${count(total)}` : "");
  byId("previous", HTMLButtonElement).disabled = page === 0;
  byId("next", HTMLButtonElement).disabled = (page + 1) * PAGE >= found.length;
}

/** @param {number} number */
function turnTo(number) {
  page = number;
  drawList();
}

/**
 * @param {string} id
 * @returns {(value: string) => void}
 */
function filterBy(id) {
  return (value) => {
    for (const other of ["search", "split", "rule", "error"]) filterNamed(other).value = other === id ? value : "";
    turnTo(0);
    byId("documents").scrollIntoView();
  };
}

/** @param {number} value */
const count = (value) => value.toLocaleString("en");
/** @param {number} value */
const percent = (value) => (100 * value).toFixed(1);
/** @param {number} value */
const signed = (value) => (value > 0 ? "+" : "") + percent(value);

for (const doc of data.documents) Object.assign(doc, { text: doc.tokens.join("").toLowerCase(), errors: errorsOf(doc) });
for (const { rule } of data.rules) byId("rule").append(new Option(rule, rule));
filterNamed("error").disabled = !data.documents.some((doc) => doc.gold);
byId("filters").addEventListener("input", () => turnTo(0));
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));

/** @type {Column[]} */
const ruleColumns = [
  ["Rule", "rule"], ["Kind", "kind"], ["Votes", "votes", count], ["Coverage", "coverage", percent],
  ["Overlap", "overlap", percent], ["Conflict", "conflict", percent], ["Followed", "accuracy", percent],
];
if (data.rules.some((row) => row.f1_without !== null))
  ruleColumns.push(["Dev precision", "precision", percent], ["Dev recall", "recall", percent], ["F1 without it", "f1_without", signed]);
sortableTable(byId("rule-table"), ruleColumns, data.rules, filterBy("rule"));
if (data.suggestions)
  sortableTable(byId("phrase-table"), [["Term", "text"], ["Type", "type"], ["Uses", "count", count], ["Score", "score", percent]], data.suggestions, filterBy("search"));
sortableTable(byId("dispute-table"), [["Span", 0], ["Uses", 1, count], ["Votes", 2]], data.disputes, filterBy("search"));
drawList();
