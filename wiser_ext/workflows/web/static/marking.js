// Marking spans in the sentence in view. Spans and the selection count its characters.
"use strict";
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
  drag = sentence && !waiting && !event.button ? { origin, from: placeOf(event), before: selection } : null;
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
  const place = !waiting && event.pointerType !== "touch" && placeOf(event);
  const [span] = place ? overlapping([place.start, place.start + 1]) : [];
  if (!span) return;
  event.preventDefault();
  selection = null;
  change(spans.filter((other) => other !== span));
});
