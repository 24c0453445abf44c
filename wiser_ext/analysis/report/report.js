// @ts-nocheck
import { button, byId, element, withSpans } from "./spans.js";

const PAGE = 20;
const data = JSON.parse(byId("data").textContent);
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

// Each column is [heading, key, format]. One without a format holds text.
function sortableTable(table, columns, rows, onPick) {
  let sorted = null;
  let direction = 1;
  function sortBy(key, isNumber) {
    direction = sorted === key ? -direction : isNumber ? -1 : 1;
    sorted = key;
    rows.sort((a, b) => (a[key] === null) - (b[key] === null) || direction * (a[key] > b[key] ? 1 : a[key] < b[key] ? -1 : 0));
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

const overlaps = (a, b) => a[0] < b[1] && b[0] < a[1];
const sameBounds = (a, b) => a[0] === b[0] && a[1] === b[1];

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

// A link counts as the span of its two tokens.
function spansOf(doc, rule) {
  return own(doc.tags, rule) ?? (own(doc.links, rule) ?? []).flat().map((i) => [i - 1, i + 1]);
}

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

function drawDocument(doc, rule, query) {
  const details = element("p", "hint votes");
  const tokens = doc.tokens.map((text, i) => {
    const token = element("span", "token", text.trimEnd());
    token.style.setProperty("--entity", doc.entity[i]);
    token.addEventListener("mouseenter", () => (token.title = votesAt(doc, i).join("\n")));
    token.addEventListener("click", () => (details.textContent = `${text.trim()}: ${votesAt(doc, i).join(" · ")}`));
    return token;
  });
  const after = doc.tokens.map(() => []);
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
  const [split, rule, error] = ["split", "rule", "error"].map((id) => byId(id).value);
  const query = byId("search").value.trim().toLowerCase();
  // With both a rule and a kind of error, the rule must have voted on the error.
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
  byId("previous").disabled = page === 0;
  byId("next").disabled = (page + 1) * PAGE >= found.length;
}

function turnTo(number) {
  page = number;
  drawList();
}

function filterBy(id) {
  return (value) => {
    for (const other of ["search", "split", "rule", "error"]) byId(other).value = other === id ? value : "";
    turnTo(0);
    byId("documents").scrollIntoView();
  };
}

const count = (value) => value.toLocaleString("en");
const percent = (value) => (100 * value).toFixed(1);
const signed = (value) => (value > 0 ? "+" : "") + percent(value);

for (const doc of data.documents) Object.assign(doc, { text: doc.tokens.join("").toLowerCase(), errors: errorsOf(doc) });
for (const { rule } of data.rules) byId("rule").append(new Option(rule, rule));
byId("error").disabled = !data.documents.some((doc) => doc.gold);
byId("filters").addEventListener("input", () => turnTo(0));
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));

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
