// The view of one whole document. Each edit is saved at once, as an answer on its sentence as it is shown.
import { undo } from "./answering.js";
import { withInnerSpans } from "./edits.js";
import { act, afterwards, counted, isOpen, isTooSoon, noteShown, notify, onPress, redraw, report } from "./page.js";
import { areSameSpans, spansOf } from "./passages.js";
import { canUndoSave, noteChange, noteSaved } from "./saving.js";
import { Refusal, api } from "./server.js";
import { Sheet } from "./sheet.js";
import { button, byId, coloured, element } from "./spans.js";
import { activeTypes, offeredDetails, palette, presentName, state, subscribe, typeAfter, typeNames, update } from "./state.js";
import { lengthOf } from "./text.js";
import { openUses, selectedText } from "./uses.js";

/** @import { Keys, View } from "./page.js" */
/** @import { Passage } from "./passages.js" */
/** @import { Row } from "./sheet.js" */
/** @import { Span } from "./spans.js" */

/** @type {Record<string, string>} */
export const STATUSES = {
  finished: "Finished",
  begun: "Begun",
  unchecked: "Not checked for a newer type",
  unsettled: "Colleagues differ",
  new: "Not begun",
};

const PLACE_KEY = "review document";
const PASSAGES_AT_ONCE = 20;
const MILLISECONDS_OF_A_PAUSE = 120;
const MILLISECONDS_FOR_THE_LEARNER = 1000;

const NOTHING = {
  name: "", status: "new", types: /** @type {string[]} */ ([]), details: {}, finishing: /** @type {string[]} */ ([]),
};
/** `types` and `details` are those that the task had when it was fetched. `finishing` are the answers that finished it. */
let opened = NOTHING;
/** Saves go to the server one after another, while the person goes on. */
let saving = Promise.resolve();
/** The changes that are shown and not yet saved, with the latest last. */
let unsaved = /** @type {{row: Row, spans: Span[], before: Passage}[][]} */ ([]);
/** It rises whenever what is shown changes, so that an earlier request's reply is known to be out of date. */
let changeCount = 0;
/** The `changeCount` at which the status was last fetched. */
let statusAt = -1;
let suggestionTimer = 0;
let isSuggesting = false;

const newType = () => typeNames().find((name) => name === presentName(state.type)) ?? typeNames().at(0);
const openRows = () => sheet.rows.filter((row) => !row.passage.isAnswered);

const sheet = new Sheet(byId("sheet"), byId("document-bar"), {
  newType,
  onEdit: (spans) => sheet.active && saveRow(sheet.active, spans, "the edit"),
  onMissingType: () => notify("The task has no type yet. Press E to add one."),
  onEveryUse: showUses,
  join,
});

/**
 * Opens a document at one of its sentences, from any view.
 * @param {string} id
 */
export function openDocument(id) {
  sessionStorage.setItem(PLACE_KEY, id);
  location.hash = "document";
}

/** Keeps the place, for a reload and for coming back from another view. */
function keepPlace() {
  const inView = sheet.rowsInView();
  const row = inView.find((candidate) => candidate === sheet.active) ?? inView[inView.length >> 1];
  if (row) sessionStorage.setItem(PLACE_KEY, row.passage.id);
}

/** @param {string} id Of the sentence that becomes the active one. */
async function load(id) {
  const types = typeNames();
  const details = offeredDetails();
  const { name, status, finishing, passages, place } = await api(`document?${new URLSearchParams({ id })}`);
  changeCount += 1;
  // It was not read with these in mind.
  if (JSON.stringify([types, details]) !== JSON.stringify([opened.types, opened.details])) sheet.show([]);
  opened = { name, status, finishing, types, details };
  sheet.show(passages);
  sheet.activate(sheet.rows[place]);
  draw();
  suggestSoon();
}

async function reload() {
  const top = scrollY;
  if (sheet.active) await load(sheet.active.passage.id);
  scrollTo(0, top);
  sheet.noteWhatIsSeen();
}

async function show() {
  const id = sessionStorage.getItem(PLACE_KEY);
  if (!id) return location.replace("#documents");
  const content = byId("document-content");
  content.hidden = true; // Until it has come, an earlier document must be neither seen nor edited.
  await saving;
  await load(id);
  notify();
  content.hidden = false;
  sheet.goTo(sheet.active, "center");
  sheet.card.focus({ preventScroll: true });
}

// Saving

/**
 * Shows these rows as answered, and saves them when their turn has come.
 * @param {Map<Row, Span[]>} spansByRow
 * @param {"read" | "finished"} chosen
 * @param {string} name What the step is called.
 */
function save(spansByRow, chosen, name) {
  const { types, details } = opened;
  const changes = [...spansByRow].map(([row, spans]) => ({ row, spans, before: row.passage }));
  changeCount += 1;
  for (const { row, spans } of changes) sheet.replace(row, { ...row.passage, marks: spans, guesses: [], isAnswered: true });
  update({ status: "Saving…" });
  unsaved.push(changes);
  saving = saving.then(async () => {
    if (!unsaved.includes(changes)) return;
    const passages = changes.map(({ row, spans, before }) => ({
      id: before.id, spans, suggested: spansOf(before), seen: row.passage.version,
    }));
    try {
      const { answers, versions } = await api("document/answers", { passages, chosen, types, details });
      changes.forEach(({ row }, i) => (row.passage.version = versions[i]));
      if (chosen === "finished") opened.finishing.push(...answers);
      unsaved.shift();
      noteSaved(name, answers, unsaved.length ? "Saving…" : "Saved");
    } catch (error) {
      // Later edits may rest on this one, so the page goes back to what is on disk.
      for (const { row, before } of unsaved.flat().reverse()) sheet.replace(row, { ...before, version: row.passage.version });
      unsaved = [];
      report(/** @type {Error} */ (error));
      if (error instanceof Refusal) afterwards(reload);
      draw();
    }
    changeCount += 1;
    suggestSoon();
  });
}

/**
 * @param {Row} row
 * @param {Span[]} spans
 * @param {string} name
 */
const saveRow = (row, spans, name) => save(new Map([[row, spans]]), "read", name);

function acceptAndGoOn() {
  const row = sheet.active;
  if (!row || isTooSoon(sheet.changedAt)) return;
  if (!sheet.rowsInView().includes(row)) return sheet.goTo(row, "center");
  if (!row.passage.isAnswered) saveRow(row, spansOf(row.passage), "accepting the sentence");
  move(1);
}

/** Only what the person has had before them can become an answer. */
async function finish() {
  if (isTooSoon(sheet.changedAt)) return;
  sheet.noteWhatIsSeen();
  const rows = openRows();
  const unseen = rows.filter((row) => !row.wasSeen);
  if (unseen.length) {
    const count = unseen.length === 1 ? "1 sentence has" : `${counted(unseen.length)} sentences have`;
    notify(`Not finished: ${count} not been on your screen. Here is the first.`);
    return sheet.goTo(unseen[0], "center");
  }
  if (!rows.length) return;
  save(new Map(rows.map((row) => [row, spansOf(row.passage)])), "finished", `finishing ${opened.name}`);
  await saving;
  await fetchSuggestions();
}

async function takeBackFinishing() {
  await saving;
  await api("take-back", { answers: opened.finishing });
  noteChange();
  const isThatStep = state.steps.at(-1)?.name === `finishing ${opened.name}`;
  update({ steps: isThatStep ? state.steps.slice(0, -1) : state.steps, status: "It is open again, with your edits" });
  await reload();
}

async function undoSave() {
  await saving;
  if (!canUndoSave()) return;
  const versions = new Map(sheet.rows.map(({ passage }) => [passage.id, passage.version]));
  await undo();
  // Any suggestion may have come from what was taken back, also one that the person has passed.
  changeCount += 1;
  for (const row of sheet.rows) row.suggestedAt = -1;
  await reload();
  const changed = sheet.rows.filter(({ passage }) => versions.get(passage.id) !== passage.version);
  if (changed.length === 1) sheet.goTo(changed[0]);
}

/**
 * Takes in the passage before (-1) or after (1), so that a span can run into it.
 * @param {number} step
 */
async function join(step) {
  const neighbour = sheet.rows[sheet.activeNumber + step];
  if (!sheet.active || !neighbour) return null;
  await saving;
  const [first, last] = (step > 0 ? [sheet.active, neighbour] : [neighbour, sheet.active]).map((row) => row.passage);
  /** @type {Passage} */
  const joined = await api(`document/joined?${new URLSearchParams({ first: first.id, last: last.id })}`);
  const shift = lengthOf(joined.text) - lengthOf(last.text);
  /** @param {"marks" | "guesses"} kind */
  const ofBoth = (kind) => withInnerSpans(first[kind], [shift, Infinity], last[kind]);
  const isSameAnswer = areSameSpans(joined.marks, ofBoth("marks"));
  changeCount += 1;
  sheet.join(neighbour, isSameAnswer ? { ...joined, guesses: ofBoth("guesses") } : joined);
  return step > 0 ? 0 : shift;
}

// Suggestions. A document opens with quick ones, and the learner is asked about what comes into view.

/** What the person has read and passed stays as it was, and so does what they are working on. */
function rowsDueForSuggestions() {
  const isAtWork = sheet.marker.selection !== null || sheet.card.matches(":active");
  const passed = new Set(sheet.rows.slice(0, sheet.activeNumber));
  return sheet.rowsInView(1).filter((row) => {
    if (row.passage.isAnswered || row.suggestedAt === changeCount) return false;
    return row === sheet.active ? !isAtWork && row.suggestedAt < 0 : row.suggestedAt < 0 || !passed.has(row);
  });
}

/** @param {number} milliseconds */
function suggestSoon(milliseconds = MILLISECONDS_OF_A_PAUSE) {
  clearTimeout(suggestionTimer);
  // It fails quietly: the person has asked for nothing, and hears of a stopped server at their next edit.
  suggestionTimer = setTimeout(() => fetchSuggestions().catch(() => {}), milliseconds);
}

async function fetchSuggestions() {
  await saving;
  if (!isOpen("document") || !sheet.active) return;
  if (isSuggesting) return suggestSoon();
  const askedAt = changeCount;
  const rows = rowsDueForSuggestions().slice(0, PASSAGES_AT_ONCE);
  if (!rows.length && statusAt === askedAt) return;
  const request = { document: sheet.active.passage.id, ids: rows.map((row) => row.passage.id) };
  isSuggesting = true;
  const { passages, status, areProvisional } = await api("document/suggestions", request).finally(() => (isSuggesting = false));
  if (askedAt !== changeCount) return suggestSoon();
  const stillDue = rowsDueForSuggestions();
  const inView = sheet.rowsInView();
  rows.forEach((row, i) => {
    if (!stillDue.includes(row)) return;
    if (inView.includes(row) && !areSameSpans(spansOf(row.passage), spansOf(passages[i]))) sheet.changedAt = noteShown();
    sheet.replace(row, passages[i]);
    if (!areProvisional) row.suggestedAt = askedAt;
  });
  sheet.noteWhatIsSeen();
  opened.status = status;
  statusAt = askedAt;
  draw();
  suggestSoon(areProvisional ? MILLISECONDS_FOR_THE_LEARNER : 0);
}

// Drawing

function draw() {
  if (!isOpen("document") || !opened.name) return;
  const open = openRows().length;
  const total = sheet.rows.length;
  byId("document-name").textContent = opened.name;
  byId("document-status").textContent = STATUSES[opened.status];
  byId("document-status").dataset.status = opened.status;
  byId("document-count").textContent = `${counted(total - open)} of ${counted(total)} sentences checked`;
  byId("document-saved").textContent = state.status.startsWith("Saved to") ? "" : state.status;
  byId("document-undo", HTMLButtonElement).disabled = !canUndoSave();
  byId("finish-document").hidden = !open;
  byId("reopen-document").hidden = !opened.finishing.length;
  byId("finishing").textContent = finishingNote(open);
  const typeButtons = activeTypes().map(({ name, key, description }) => {
    const node = button([name, key ? element("kbd", "", key) : ""], () => act(() => chooseType(name)));
    node.ariaPressed = String(name === newType());
    node.title = description;
    return coloured(node, name, palette());
  });
  const content = JSON.stringify([activeTypes(), newType()]);
  // A button that is replaced while it is pressed loses its click.
  if (byId("document-types").dataset.content !== content) redraw(byId("document-types"), ...typeButtons);
  byId("document-types").dataset.content = content;
}

/** @param {number} open How many passages wait for this person. */
function finishingNote(open) {
  if (open) return `This saves ${open === 1 ? "the unchecked sentence as it is" : `the ${counted(open)} unchecked sentences as they are`} shown.`;
  if (opened.status === "finished") return "This document is finished, so wiser convert writes it as gold.";
  return opened.status === "unsettled" ? "It is finished once the differences between colleagues are settled." : "";
}

// Keys

/** @param {string} name */
function chooseType(name) {
  update({ type: name });
  if (sheet.active) sheet.activate(sheet.active);
  sheet.marker.markSelection(name);
}

function chooseNextType() {
  const current = sheet.marker.selectedSpan?.[2] ?? newType();
  if (current) chooseType(typeAfter(current, 1));
}

/** @param {number} step */
function move(step) {
  const inView = sheet.rowsInView();
  const isActiveInView = inView.some((row) => row === sheet.active);
  sheet.goTo(isActiveInView ? sheet.rows[sheet.activeNumber + step] : inView.at(step > 0 ? 0 : -1));
  keepPlace();
}

/**
 * Goes to the next or the previous span, in whichever passage that is.
 * @param {number} step
 */
function moveToSpan(step) {
  const { marker, rows, activeNumber } = sheet;
  if (!marker.spanAfter(step) && !marker.detailer.head) {
    const further = step > 0 ? rows.slice(activeNumber + 1) : rows.slice(0, activeNumber).reverse();
    const row = further.find(({ passage }) => spansOf(passage).length);
    if (!row) return;
    sheet.goTo(row);
  }
  marker.keys(false)[step > 0 ? "n" : "p"]();
}

function showUses() {
  keepPlace();
  openUses(selectedText(sheet.marker), saving);
}

/**
 * @param {boolean} shift
 * @returns {Keys}
 */
function keys(shift) {
  if (byId("document-content").hidden) return {};
  const actions = sheet.marker.keys(shift);
  for (const { name, key } of activeTypes()) {
    if (key) actions[key] = () => chooseType(name);
  }
  const bySentence = { arrowup: () => move(-1), arrowdown: () => move(1) };
  const bySpan = { n: () => moveToSpan(1), p: () => moveToSpan(-1) };
  const others = { enter: acceptAndGoOn, t: chooseNextType, m: showUses, f: finish, u: undoSave };
  return { ...actions, ...(!shift && bySentence), ...bySpan, ...others, ...sheet.marker.firstKeys(shift) };
}

let drawnSchema = "";

subscribe(() => {
  const schema = JSON.stringify([state.progress?.schema, state.progress?.relations]);
  // Another tab has changed the types.
  if (schema !== drawnSchema && isOpen("document")) afterwards(() => saving.then(reload));
  drawnSchema = schema;
  draw();
});
onPress("finish-document", () => act(finish));
onPress("reopen-document", () => act(takeBackFinishing));
onPress("document-undo", () => afterwards(undoSave));
onPress("document-uses", () => act(showUses));
// After a click, Enter should accept the sentence and not press that button again.
byId("document").addEventListener("click", (event) => {
  if (event.detail && !(event.target instanceof HTMLSelectElement)) sheet.card.focus({ preventScroll: true });
});
addEventListener("scroll", () => {
  if (!isOpen("document")) return;
  sheet.noteWhatIsSeen();
  keepPlace();
  suggestSoon();
});
addEventListener("beforeunload", (event) => unsaved.length && event.preventDefault());

/** @type {View} */
export const documentView = { id: "document", key: "", show, keys };
