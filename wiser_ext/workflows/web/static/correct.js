// @ts-nocheck
import { act, afterwards, counted, isBusy, isTooSoon, notify, percent, redraw, report } from "./page.js";
import { api } from "./server.js";
import { button, byId, coloured, element, entity, withSpans } from "./spans.js";
import { state } from "./state.js";

// Marking spans in the sentence in view. Spans and the selection count its characters.
let sentence, spans = [], types = [], type;
let words = []; // [start, end] of its tokens, cut further where a span or the person has cut them
let opened = []; // The words that are shown letter by letter.
let selection = null; // [anchor, head], each a character of a word
let isJustMarked = false;

const textOf = ([start, end], text = sentence.text) => [...text].slice(start, end).join("");
const lengthOf = (text) => [...text].length;
const wordAt = (character) => words.findLastIndex(([start]) => start <= character);
const bounds = () => [words[wordAt(Math.min(...selection))][0], words[wordAt(Math.max(...selection))][1]];
const overlapping = ([first, last]) => spans.filter(([start, end]) => start < last && first < end);
const currentSpan = () => selection && wordAt(selection[0]) === wordAt(selection[1]) && overlapping(bounds())[0];
const typeAfter = (name, step) => types.at((types.indexOf(name) + step) % types.length);

// By most of its letters, since it may well start with a number or a Latin name.
function directionOf(text) {
  const backwards = text.match(/[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/gu)?.length ?? 0;
  return 3 * backwards > (text.match(/\p{L}/gu)?.length ?? 0) ? "rtl" : "ltr";
}

function segmentsOf(text, granularity, first = 0) {
  return [...new Intl.Segmenter(undefined, { granularity }).segment(text)].map(({ segment }) => [first, (first += lengthOf(segment))]);
}

const lettersOf = (word) => segmentsOf(textOf(word), "grapheme", word[0]).filter((letter) => textOf(letter).trim());

function marked(text, ranges) {
  const letters = [...text];
  const part = (start, end) => letters.slice(start, end).join("");
  const nodes = ranges.flatMap(([start, end, label], i) => [
    part(ranges[i - 1]?.[1] ?? 0, start),
    label ? entity(label, types, part(start, end)) : element("mark", "", part(start, end)),
  ]);
  return Object.assign(element("bdi", "", ...nodes, part(ranges.at(-1)?.[1] ?? 0)), { dir: directionOf(text) });
}

function drawSentence() {
  const letters = [...sentence.text];
  const edges = [...new Set(spans.flatMap(([start, end]) => [start, end]))].sort((a, b) => a - b);
  words = sentence.offsets.flatMap(([start, end]) => {
    if (opened.includes(start)) return lettersOf([start, end]);
    const cuts = [start, ...edges.filter((edge) => start < edge && edge < end), end];
    return cuts.slice(1).map((last, i) => [cuts[i], last]);
  });
  const pieces = words.map(([start, end]) => [placed(element("span", "word", letters.slice(start, end).join("")), start)]);
  const gaps = words.map(([, end], i) => letters.slice(end, words[i + 1]?.[0]).join(""));
  const inWords = spans.map(([start, end, label]) => [wordAt(start), wordAt(end - 1) + 1, label]);
  byId("sentence").replaceChildren(...withSpans(pieces, gaps, inWords, types));
  for (const side of ["before", "after"]) {
    const text = sentence[side] ?? "";
    byId(side).replaceChildren(...segmentsOf(text, "word").map((range) => placed(element("span", "", textOf(range, text)), range[0])));
  }
  for (const id of ["before", "sentence", "after"]) byId(id).dir = directionOf(sentence[id] ?? sentence.text);
  drawSelection();
}

function placed(node, start) {
  node.dataset.start = start;
  return node;
}

function drawSelection() {
  const [first, last] = selection ? bounds() : [0, 0];
  byId("sentence").querySelectorAll(".word").forEach((node, i) => node.classList.toggle("selected", first <= words[i][0] && words[i][0] < last));
  const span = currentSpan();
  const tools = [["Start earlier", 0, -1], ["Start later", 0, 1], ["End earlier", 1, -1], ["End later", 1, 1]].map(([name, side, step]) => button(name, () => act(() => resize(side, step))));
  const lines = (span ? [span] : spans).filter(rulesOf).map((one) => element("p", "hint", entity(one[2], types, element("bdi", "", textOf(one))), ` from ${rulesOf(one)}`));
  redraw(byId("inspector"), span ? element("div", "row", ...tools, button("Remove", () => act(remove))) : "", ...lines);
}

function rulesOf([start, end]) {
  const own = sentence.votes.filter(([, first, last]) => first < end && start < last);
  return [...new Set(own.map(([rule, , , label]) => `${rule} (${label || "link"})`))].join(", ");
}

const headNode = () => byId("sentence").querySelectorAll(".word")[wordAt(selection[1])];

function select(anchor, head = anchor) {
  [selection, isJustMarked] = [[anchor, head], false];
  drawSelection();
  headNode().scrollIntoView({ block: "nearest" });
}

function put(span) {
  const others = spans.filter((other) => !overlapping(span).includes(other));
  selection = [span[1] - 1, span[1] - 1];
  change([...others, span]);
}

// A selection that widens or narrows one span leaves it its type.
function mark(range, name) {
  const met = overlapping(range);
  name ??= met.length === 1 ? met[0][2] : type;
  if (!name) return askForType();
  put([...range, name]);
  isJustMarked = true;
}

function choose(name, keepsLastSpan = false) {
  type = name;
  if (selection && !(keepsLastSpan && isJustMarked)) mark((currentSpan() || bounds()).slice(0, 2), name);
  drawTypes();
}

function remove() {
  const gone = selection ? overlapping(bounds()) : [];
  if (gone.length) change(spans.filter((span) => !gone.includes(span)));
}

function resize(side, step) {
  const span = currentSpan();
  if (!span) return;
  const edge = words[wordAt(span[side] - side) + step]?.[side];
  if (edge === undefined && step === 2 * side - 1 && sentence[side ? "after" : "before"]) return join(step).then(() => resize(side, step));
  const moved = span.with(side, edge);
  if (!(moved[0] < moved[1])) return;
  selection = [moved[side] - side, moved[side] - side];
  change([...spans.filter((other) => other !== span && !overlapping(moved).includes(other)), moved]);
  headNode().scrollIntoView({ block: "nearest" });
}

function move(step, selects) {
  if (byId("sentence").dir === "rtl") step = -step;
  if (selects && currentSpan()) return resize(1, step);
  const head = (selection ? words[wordAt(selection[1]) + step] : words.at(Math.min(step, 0)))?.[0] ?? selection[1];
  select(selects && selection ? selection[0] : head, head);
}

function moveByLine(step, selects) {
  if (!selection) return select(words.at(Math.min(step, 0))[0]);
  const from = headNode().getBoundingClientRect();
  const boxes = [...byId("sentence").querySelectorAll(".word")].map((node, i) => [node.getBoundingClientRect(), words[i][0]]);
  const distance = ([box]) => 1000 * Math.round(Math.abs(box.top - from.top) / 10) + Math.abs(box.left - from.left);
  const [nearest] = boxes.filter(([box]) => step * (box.top - from.top) > from.height / 2).sort((a, b) => distance(a) - distance(b));
  if (nearest) select(selects ? selection[0] : nearest[1], nearest[1]);
}

function toSpan(step) {
  const here = currentSpan()?.[0] ?? selection?.[1];
  const ordered = step > 0 ? spans : spans.toReversed();
  const span = ordered.find(([start]) => here === undefined || step * (start - here) > 0) ?? ordered[0];
  if (span) select(span[0]);
}

function split() {
  if (!selection) return;
  const [start] = sentence.offsets.findLast(([first]) => first <= selection[1]);
  opened = opened.includes(start) ? [] : [start];
  selection = [start, start];
  drawSentence();
}

// The mouse and fingers

let drag = null;

function placeOf({ clientX, clientY }) {
  const target = document.elementFromPoint(clientX, clientY);
  const node = target?.closest(".type")?.parentElement.querySelector(".word") ?? target?.closest("[data-start]");
  return node && { zone: node.closest("p").id, start: Number(node.dataset.start), node, x: clientX, y: clientY };
}

// People start and end a drag in the space beside a word. It counts for the word on the drag's side.
function placeNear(point, other) {
  const isRightward = Math.abs(other.y - point.y) < 16 ? other.x > point.x : other.y > point.y === (byId("sentence").dir === "ltr");
  const step = isRightward ? 1 : -1;
  return [2, 6, 10, 14].map((gap) => placeOf({ clientX: point.x + step * gap, clientY: point.y })).find(Boolean);
}

// The letters between two points of one word, if three or more of its letters clearly lie outside.
function partOfWord(from, to) {
  const word = words[wordAt(from.start)];
  const letters = lettersOf(word);
  const isCovered = letters.map(([start, end]) => {
    const range = document.createRange();
    range.setStart(from.node.firstChild, textOf([word[0], start]).length);
    range.setEnd(from.node.firstChild, textOf([word[0], end]).length);
    const { left, right } = range.getBoundingClientRect();
    return Math.min(from.x, to.x) <= (left + right) / 2 && (left + right) / 2 <= Math.max(from.x, to.x);
  });
  const [first, last] = [isCovered.indexOf(true), isCovered.lastIndexOf(true)];
  if (last - first < 2) return null;
  const part = [first > 2 ? letters[first][0] : word[0], last < letters.length - 3 ? letters[last][1] : word[1]];
  return part[1] - part[0] < word[1] - word[0] ? part : null;
}

async function markIntoContext(inside, outside) {
  const [context, own] = [sentence[outside.zone], sentence.text];
  const shift = await join(outside.zone === "after" ? 1 : -1);
  const found = outside.zone === "after" ? sentence.text.indexOf(context, own.length) : textOf([0, shift]).lastIndexOf(context);
  selection = [inside.start + shift, lengthOf(sentence.text.slice(0, found)) + outside.start];
  markByPointer(bounds());
}

// The selection goes, so that the next type that is chosen is for the next span.
function markByPointer(range) {
  mark(range);
  if (!type) return;
  selection = null;
  drawSelection();
}

function follow(event) {
  if (!drag) return;
  const here = { x: event.clientX, y: event.clientY };
  drag.hasMoved ||= Math.hypot(here.x - drag.origin.x, here.y - drag.origin.y) > 6;
  if (!drag.hasMoved) return (drag.to = drag.from);
  drag.from ||= placeNear(drag.origin, here);
  if (!drag.from) return;
  const to = (drag.to = placeNear(here, drag.origin) ?? drag.to ?? drag.from);
  if (drag.from.zone === "sentence" && to.zone === "sentence" && to.start !== drag.from.start) select(drag.from.start, to.start);
}

byId("card").addEventListener("pointerdown", (event) => {
  const origin = { x: event.clientX, y: event.clientY };
  drag = sentence && !isBusy() && !event.button ? { origin, from: placeOf(event), before: selection } : null;
});
document.addEventListener("pointermove", follow);
document.addEventListener("pointercancel", () => {
  if (drag) ((selection = drag.before), drawSelection()); // The finger scrolls.
  drag = null;
});
document.addEventListener("pointerup", (event) => {
  follow(event);
  const { from, to } = drag ?? {};
  const inside = from && [from, to].filter((place) => place.zone === "sentence");
  drag = null;
  if (inside?.length === 1) return act(() => markIntoContext(inside[0], inside[0] === from ? to : from));
  if (!inside?.length) return;
  const part = from.start === to.start && partOfWord(from, to);
  select(from.start, to.start);
  if (part || !currentSpan()) markByPointer(part || bounds());
});
byId("sentence").addEventListener("contextmenu", (event) => {
  const place = !isBusy() && event.pointerType !== "touch" && placeOf(event);
  const [span] = place ? overlapping([place.start, place.start + 1]) : [];
  if (!span) return;
  event.preventDefault();
  selection = null;
  change(spans.filter((other) => other !== span));
});
// Going from sentence to sentence. Only what the person could see is answered, and no edit is lost.
const ORIGINS = { random: "Drawn at random, to measure quality", disputed: "Chosen, since there is much to learn from it", searched: "Found by you" };

let answered = [], shownAt = 0, shownProblem = null;
// It outlasts a reload. `drafts` has the edits that are not saved, by sentence. `steps` is what undo takes back.
// `inView` is the sentence in view, and `pending` the one that the queue gave last.
const tab = { drafts: {}, steps: [], ...JSON.parse(sessionStorage.getItem("tab")) };
const keep = () => sessionStorage.setItem("tab", JSON.stringify({ ...tab, steps: tab.steps.slice(-200) }));
const focusSentence = () => byId("sentence").focus({ preventScroll: true });
const say = (message) => (byId("saved").textContent = message);

function display(found, chosen) {
  [sentence, answered, types, selection, opened] = [found.sentence, found.history, found.types, null, []];
  type = types.includes(type) ? type : types[0];
  if (sentence && chosen && !sentence.answer) sentence.chosen = chosen;
  const draft = tab.drafts[sentence?.id];
  // A draft replaces only the answer that it was begun from.
  if (draft) Object.assign(sentence, { version: draft.version, suggested: draft.suggested });
  spans = draft?.spans ?? sentence?.answer ?? sentence?.suggested ?? [];
  tab.inView = sentence && { id: sentence.id, chosen: sentence.chosen };
  keep();
  drawProgress(found);
  draw();
  shownAt = performance.now();
}

async function show(place) {
  display(await api(`sentence${place ? `?id=${place.id}` : ""}`), place?.chosen);
  if (byId("card").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

async function showNext() {
  if (tab.pending?.id === sentence?.id) tab.pending = null;
  if (tab.pending) await show(tab.pending).catch(() => (tab.pending = null));
  if (!tab.pending || sentence.answer) await show();
  tab.pending = tab.inView;
  keep();
}

const resume = () => (tab.inView ? show(tab.inView).catch(showNext) : showNext());

function drawProgress({ corrected, sentences, elsewhere, isWhole, skipped, f1, problem }) {
  byId("progress").value = corrected + elsewhere;
  byId("count").textContent = !isWhole ? `${counted(corrected + elsewhere)} corrected. The rest of the text is being read.` : `${counted(corrected)} of ${counted(sentences)} sentences corrected${elsewhere ? `, and ${counted(elsewhere)} from elsewhere` : ""}`;
  byId("estimate").textContent = f1 ? `F1 ${percent(f1[0])} (${percent(f1[1])}–${percent(f1[2])})` : "";
  Object.assign(byId("skipped"), { hidden: !skipped, textContent: `Bring back ${counted(skipped)} skipped` });
  if (problem && problem !== shownProblem) notify((shownProblem = problem));
}

function drawTypes() {
  state.types = types;
  redraw(byId("types"), ...types.map((name, i) => {
    const made = coloured(button([name, i < 9 ? element("kbd", "", i + 1) : ""], () => act(() => choose(name, true))), name, types);
    made.setAttribute("aria-pressed", name === type);
    return made;
  }));
  byId("type-names").replaceChildren(...types.map((name) => new Option(name)));
  if (!types.length) byId("types").replaceChildren(element("span", "hint", "Select a name in the sentence, and say what type it is:"));
}

function draw() {
  drawTypes();
  for (const id of ["accept", "skip"]) byId(id).disabled = !sentence;
  byId("undo").disabled = !tab.drafts[sentence?.id]?.edits.length && !tab.steps.length;
  byId("back").disabled = !previousId();
  const notes = [sentence?.answer && "corrected before", tab.drafts[sentence?.id] && "edited, and not yet saved"];
  byId("origin").textContent = !sentence ? "" : [ORIGINS[sentence.chosen] ?? ORIGINS.searched, `document ${sentence.document}`, ...notes.filter(Boolean)].join(" · ");
  if (sentence) return drawSentence();
  for (const id of ["before", "after", "inspector"]) byId(id).replaceChildren();
  byId("sentence").replaceChildren(`Every sentence is corrected${byId("skipped").hidden ? "" : " or skipped"}. Press L to train.`);
}

function change(made) {
  const { version, suggested } = sentence;
  const edits = [...(tab.drafts[sentence.id]?.edits ?? []), spans];
  spans = made.toSorted((a, b) => a[0] - b[0]);
  tab.drafts[sentence.id] = { spans, edits, version, suggested };
  keep();
  say("");
  draw();
}

// Gives by how many characters the text has moved.
async function join(step) {
  const found = await api(`sentence?id=${sentence.id}&join=${step}`);
  const [{ id, chosen, text, suggested }, own, selected, { shift }] = [sentence, spans, selection, found.sentence];
  if (found.sentence.id === id) return 0;
  const withOthers = (ranges) => [
    ...found.sentence.suggested.filter(([start, end]) => end <= shift || start >= shift + lengthOf(text)),
    ...ranges.map(([start, end, label]) => [start + shift, end + shift, label]),
  ];
  found.sentence.suggested = withOthers(suggested);
  delete tab.drafts[id];
  if (tab.pending?.id === id) tab.pending = { id: found.sentence.id, chosen };
  display(found, chosen);
  selection = selected?.map((character) => character + shift);
  change(withOthers(own));
  return shift;
}

// Gives the answer's version.
async function save({ id, suggested, version, chosen }, answer) {
  const reply = await api("answer", { id, spans: answer, suggested, seen: version, chosen: chosen in ORIGINS ? chosen : "searched" });
  if (!reply.conflict) return notify(), reply.version;
  const theirs = reply.conflict.answer && marked(reply.conflict.text, reply.conflict.answer);
  notify("Not saved: this sentence was changed in another tab. Accept again to replace that with yours, or skip to keep it. ", theirs ?? "");
  [sentence, selection] = [{ ...reply.conflict, chosen }, null];
  spans = answer ?? sentence.suggested;
  tab.drafts[id] = { spans, edits: [], version: sentence.version, suggested };
  keep();
  draw();
  shownAt = performance.now();
  throw new Error("");
}

async function accept() {
  if (isTooSoon(shownAt) && !tab.drafts[sentence.id]?.edits.length) return;
  say("Saving…");
  const { id, suggested, chosen, answer } = sentence;
  const version = await save(sentence, spans);
  tab.steps.push({ id, suggested, chosen, version, before: answer, after: spans });
  Object.assign(sentence, { version, answer: spans });
  delete tab.drafts[id];
  keep();
  say(`Saved to ${state.task.corrections}`);
  await showNext();
}

async function skip() {
  if (isTooSoon(shownAt)) return;
  const { id, chosen, answer } = sentence;
  if (!answer) {
    await api("skip", { id, skipped: true });
    tab.steps.push({ id, chosen, isSkip: true });
  }
  delete tab.drafts[id];
  notify();
  say(answer ? "Its saved answer stays as it is" : "Skipped");
  await showNext();
}

async function undo() {
  const draft = tab.drafts[sentence?.id];
  if (draft?.edits.length) {
    spans = draft.spans = draft.edits.pop();
    if (JSON.stringify(spans) === JSON.stringify(sentence.answer ?? sentence.suggested) && !draft.edits.length) delete tab.drafts[sentence.id];
    keep();
    return draw();
  }
  const step = tab.steps.at(-1);
  if (!step) return;
  if (step.isSkip) await api("skip", { id: step.id, skipped: false });
  else await save(step, step.before).catch((error) => {
    if (!error.message) tab.steps.pop(); // Another tab has changed it since, so there is nothing left to take back.
    throw error;
  });
  tab.steps.pop();
  // A first answer comes back for more editing. After a second, the page shows the first, as the file does.
  if (!step.isSkip && !step.before) tab.drafts[step.id] = { spans: step.after, edits: [], version: null, suggested: step.suggested };
  say("Taken back");
  await show(step);
}

function previousId() {
  const place = answered.indexOf(sentence?.id);
  return place < 0 ? answered.at(-1) : answered[place - 1];
}

const back = () => previousId() && (say(""), show({ id: previousId() }));

const askForType = () => byId("new-type").focus();

async function useType() {
  const name = byId("new-type").value.trim().replace(/\s+/g, " ");
  const known = types.find((other) => other.toLowerCase() === name.toLowerCase());
  if (name && !known) types = await api("types", { text: name });
  notify();
  byId("new-type").value = "";
  focusSentence();
  if (name) choose(known ?? name, true);
  shownAt = performance.now(); // Enter has just been pressed, and for something else.
}

function correctKeys(shift) {
  const step = shift ? -1 : 1;
  const onSentence = {
    enter: accept, s: skip, n: () => toSpan(step), backspace: remove, delete: remove, x: split, j: () => join(step),
    arrowleft: () => move(-1, shift), arrowright: () => move(1, shift), arrowup: () => moveByLine(-1, shift), arrowdown: () => moveByLine(1, shift),
    ",": () => resize(0, -1), ".": () => resize(0, 1), " ": () => selection && (currentSpan() ? choose(type) : mark(bounds())),
    t: () => type && choose(typeAfter(currentSpan()?.[2] ?? type, step)),
    escape: () => ((selection = null), drawSelection()),
    ...Object.fromEntries(types.slice(0, 9).map((name, i) => [i + 1, () => choose(name)])),
  };
  return { u: undo, b: back, a: askForType, "/": () => byId("search").focus(), ...(sentence && onSentence) };
}

byId("new-type").addEventListener("keydown", (event) => {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.stopPropagation();
  if (event.key === "Enter") act(useType);
  else focusSentence();
});
// After a click, Enter should accept the sentence and not press that button again.
byId("desk").addEventListener("click", (event) => event.detail && event.composedPath().some((node) => node.tagName === "BUTTON") && focusSentence());
byId("accept").addEventListener("click", (event) => event.detail < 2 && act(accept));
byId("skip").addEventListener("click", (event) => event.detail < 2 && act(skip));
byId("undo").addEventListener("click", () => afterwards(undo));
byId("back").addEventListener("click", () => afterwards(back));
byId("skipped").addEventListener("click", () => act(async () => {
  await api("skip", { id: null, skipped: false });
  await (sentence ? show(tab.inView) : showNext());
  say("The skipped sentences are in the queue again");
  focusSentence();
}));
window.addEventListener("beforeunload", (event) => Object.keys(tab.drafts).length && event.preventDefault());
// Finding sentences. While the results are open, the sentence behind them is hidden and cannot be answered.
let found = [];

const isSearching = () => byId("desk").hidden;

async function search(wantsMore) {
  const query = byId("search").value;
  if (!query.trim()) return closeResults();
  byId("desk").hidden = true;
  const { count, sentences } = await api(`search?query=${encodeURIComponent(query)}&first=${wantsMore ? found.length : 0}`);
  if (query !== byId("search").value) return; // The person has typed on.
  found = [...(wantsMore ? found : []), ...sentences];
  const items = found.map(({ id, text, matches, isCorrected }) => element("li", "", button([isCorrected ? "✓ " : "", marked(text, matches)], () => openSentence(id))));
  const more = found.length < count ? element("li", "", button(`Show more of the ${counted(count - found.length)} others`, () => search(true).catch(report))) : "";
  redraw(byId("results"), element("li", "hint", count === 1 ? "1 sentence has that." : `${count ? counted(count) : "No"} sentences have that.`), ...items, more);
}

function closeResults() {
  byId("results").replaceChildren();
  byId("desk").hidden = false;
  shownAt = performance.now();
}

function endSearch() {
  byId("search").value = "";
  closeResults();
  focusSentence();
}

export function openSentence(id) {
  act(async () => {
    await show({ id });
    say("");
    endSearch();
    location.hash = "correct";
  });
}

function searchKey(event) {
  const stops = [byId("search"), ...byId("results").querySelectorAll("button")];
  const place = Math.max(stops.indexOf(event.target), 0);
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: place ? 0 : 1 }[event.key];
  if (event.key === "Escape") endSearch();
  if (step) (event.preventDefault(), stops[place + step]?.focus());
}

byId("search").addEventListener("input", () => search(false).catch(report));
export { resume, isSearching, searchKey };

/** @type {import("./page.js").View} */
export const correctView = { id: "correct", key: "c", show: async () => focusSentence(), keys: correctKeys };
