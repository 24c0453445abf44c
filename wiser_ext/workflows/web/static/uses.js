// The view of every use of a string. One action marks, retypes or removes those that are shown and ticked.
import { undo } from "./answering.js";
import { act, afterwards, counted, isOpen, isTooSoon, noteShown, notify, onPress, redraw, report } from "./page.js";
import { markedInFull } from "./passages.js";
import { canUndoSave, noteSaved } from "./saving.js";
import { api } from "./server.js";
import { button, byId, coloured, element } from "./spans.js";
import { activeTypes, palette, state, subscribe, typeNames, update } from "./state.js";
import { directionOf, lengthOf, partOf } from "./text.js";

/** @import { Marker } from "./marker.js" */
/** @import { Keys, View } from "./page.js" */
/** @import { Span } from "./spans.js" */

/** @typedef {[start: number, end: number, type: string, text: string]} Touching It counts from the use's start. */

/**
 * @typedef {object} Use
 * @property {string} id
 * @property {string} document
 * @property {string} before
 * @property {string} text
 * @property {string} after
 * @property {Touching[]} marks The spans in force that touch it.
 * @property {Touching[]} guesses
 */

const textField = byId("uses-text", HTMLInputElement);
const anyCase = byId("uses-any-case", HTMLInputElement);

/** The uses on the page, what they were found for, and how many there are in all. */
let shown = { query: "", uses: /** @type {Use[]} */ ([]), count: 0, isWhole: true, at: 0 };
/** Whether each use is ticked. It is decided when the use is first shown, and then only by the person. */
const ticks = /** @type {Map<string, boolean>} */ (new Map());
let earlierView = "correct";
let earlierSaves = Promise.resolve();

const presentQuery = () => new URLSearchParams({ text: textField.value.trim(), any_case: String(anyCase.checked) }).toString();

/**
 * @param {Use} use
 * @param {Touching[]} spans
 */
const longerSpan = (use, spans) => spans.find(([start, end]) => start < 0 || end > lengthOf(use.text));

const tickedUses = () => shown.uses.filter((use) => ticks.get(use.id) && !longerSpan(use, use.marks));

/** @param {Marker} marker */
export function selectedText(marker) {
  const range = marker.selectedSpan ?? marker.selectedRange ?? marker.pointedAt;
  return range ? partOf(marker.passage.text, range) : "";
}

/**
 * @param {string} text
 * @param {Promise<void>} [saves] Those that are under way, and that the list must show.
 */
export function openUses(text, saves = Promise.resolve()) {
  textField.value = text.replace(/\s+/g, " ");
  earlierView = location.hash.slice(1) || "correct";
  earlierSaves = saves;
  location.hash = "uses";
}

/** @param {number} wanted So many are fetched, if there are that many. */
async function find(wanted = 1) {
  const query = presentQuery();
  /** @type {Use[]} */
  const uses = [];
  let reply;
  do {
    reply = await api(`uses?${query}&first=${uses.length}`);
    uses.push(...reply.uses);
  } while (uses.length < Math.min(wanted, reply.count));
  if (query !== presentQuery()) return; // The person has typed on.
  for (const use of uses) {
    if (!ticks.has(use.id)) ticks.set(use.id, !longerSpan(use, use.guesses));
  }
  shown = { query, uses, count: reply.count, isWhole: reply.isWhole, at: noteShown() };
  drawList();
}

async function show() {
  ticks.clear();
  shown = { ...shown, query: "", uses: [], count: 0 };
  update({ status: "" });
  drawList();
  (textField.value ? byId("use-list") : textField).focus({ preventScroll: true });
  await earlierSaves;
  await find();
}

/** @param {string | null} type Null removes their spans. */
async function answer(type) {
  const uses = tickedUses();
  if (!uses.length || shown.query !== presentQuery() || isTooSoon(shown.at)) return;
  update({ status: "Saving…" });
  const { answers } = await api("uses", { ids: uses.map((use) => use.id), type, types: typeNames() });
  const what = `${counted(answers.length)} ${answers.length === 1 ? "use" : "uses"} of “${textField.value.trim()}”`;
  if (answers.length) noteSaved(`the change of ${what}`, answers, type ? `Marked ${what} as ${type}` : `Saved ${what} as no entity`);
  const left = uses.length - answers.length;
  if (left) notify(`Left as they are, since they have relations: ${counted(left)} of the uses. Change those in their sentences.`);
  await find(shown.uses.length);
}

async function undoSave() {
  if (!canUndoSave()) return;
  await undo();
  await find(shown.uses.length);
}

// Drawing

/**
 * Draws a use in its context.
 * @param {{before: string, text: string, after: string}} use
 * @param {Span[]} spans
 * @param {Span[]} [guesses] Those of them that are only suggested.
 */
export function lineOf({ before, text, after }, spans, guesses) {
  const line = element("span", "use", before, element("b", "", markedInFull(text, spans, guesses)), after);
  line.dir = directionOf(before + text + after);
  return line;
}

/** @param {Use} use */
function itemOf(use) {
  const longerMark = longerSpan(use, use.marks);
  const longer = longerMark ?? longerSpan(use, use.guesses);
  const tick = element("input");
  tick.type = "checkbox";
  tick.disabled = Boolean(longerMark);
  tick.checked = Boolean(ticks.get(use.id)) && !longerMark;
  tick.addEventListener("change", () => {
    ticks.set(use.id, tick.checked);
    drawBar();
  });
  /** @type {(spans: Touching[]) => Span[]} */
  const inside = (spans) => (longer ? [] : spans.map(([start, end, type]) => [start, end, type]));
  const spans = inside([...use.marks, ...use.guesses]).sort((a, b) => a[0] - b[0]);
  const line = lineOf(use, spans, inside(use.guesses));
  const notes = element("span", "hint", element("bdi", "", use.document));
  if (longer) notes.prepend(element("b", "", "Part of “", element("bdi", "", longer[3]), `”, ${longerMark ? "marked" : "suggested"} as ${longer[2]}`));
  return element("li", "", element("label", "", tick, line, notes));
}

function drawList() {
  const { uses, count } = shown;
  const items = uses.map(itemOf);
  if (uses.length < count) {
    const label = `Show more of the ${counted(count - uses.length)} others`;
    items.push(element("li", "", button(label, () => act(() => find(uses.length + 1)))));
  }
  redraw(byId("use-list"), ...items);
  drawBar();
}

function summary() {
  const { uses, count, query, isWhole } = shown;
  const rest = isWhole ? "" : " The rest of the text is still being read.";
  if (!textField.value.trim()) return "Type a word or a phrase.";
  if (!query) return "Looking…";
  if (!count) return `The text does not have that as whole words.${rest}`;
  const others = uses.length < count ? ` The ${counted(count - uses.length)} that are not shown stay as they are.` : "";
  return `${counted(tickedUses().length)} of ${counted(count)} ticked.${others}${rest}`;
}

function drawBar() {
  if (!isOpen("uses")) return;
  const hasTicks = tickedUses().length > 0;
  const typeButtons = activeTypes().map(({ name, key }) => {
    const node = button([name, key ? element("kbd", "", key) : ""], (event) => event.detail < 2 && act(() => answer(name)));
    node.disabled = !hasTicks;
    return coloured(node, name, palette());
  });
  redraw(byId("uses-types"), ...typeButtons);
  byId("remove-uses", HTMLButtonElement).disabled = !hasTicks;
  byId("uses-undo", HTMLButtonElement).disabled = !canUndoSave();
  byId("tick-all").textContent = hasTicks ? "Untick all" : "Tick all";
  byId("uses-count").textContent = summary();
  byId("uses-saved").textContent = state.status;
}

// Keys

function toggleAllTicks() {
  const isTicked = !tickedUses().length;
  for (const use of shown.uses) ticks.set(use.id, isTicked);
  drawList();
}

/** @param {number} step */
function moveFocus(step) {
  const stops = /** @type {HTMLElement[]} */ ([...byId("use-list").querySelectorAll("input:enabled, button")]);
  stops[Math.max(stops.findIndex((stop) => stop === document.activeElement) + step, 0)]?.focus();
}

function goBack() {
  location.hash = earlierView;
}

/** @returns {Keys} */
function keys() {
  /** @type {Keys} */
  const actions = { 0: () => answer(null), u: undoSave, escape: goBack, "/": () => textField.focus() };
  for (const { name, key } of activeTypes()) {
    if (key) actions[key] = () => answer(name);
  }
  return { ...actions, arrowdown: () => moveFocus(1), arrowup: () => moveFocus(-1) };
}

/** @param {KeyboardEvent} event */
function takeKey(event) {
  if (event.target !== textField) return false;
  if (["Enter", "Escape", "ArrowDown"].includes(event.key)) byId("use-list").focus({ preventScroll: true });
  return true;
}

subscribe(drawBar);
onPress("remove-uses", () => act(() => answer(null)));
onPress("uses-undo", () => afterwards(undoSave));
onPress("tick-all", toggleAllTicks);
onPress("uses-back", goBack);
for (const field of [textField, anyCase]) field.addEventListener("input", () => find().catch(report));

/** @type {View} */
export const usesView = { id: "uses", key: "", show, keys, takeKey };
