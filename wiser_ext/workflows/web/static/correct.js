// The view in which sentences are corrected. It draws the state, and ties keys and buttons to the steps.
import { namesOf } from "./annotator.js";
import { accept, askForAllTypes, back, edit, join, previousId, refreshQuietly, skip, undo } from "./answering.js";
import { openDocument } from "./document.js";
import { isSameSpan } from "./edits.js";
import { drawChoices, drawFewWords, keysForFewWords } from "./few_words.js";
import { Marker } from "./marker.js";
import { act, afterwards, noteShown, notify, onPress, redraw } from "./page.js";
import { drawProgress } from "./progress.js";
import { takeSearchKey } from "./search.js";
import { button, byId, coloured, element, entity } from "./spans.js";
import {
  activeTypes, draftInView, isFlat, isRecheck, newerTypes, offeredTypes, palette, presentReasons, spansInView, state,
  structure, subscribe, typeAfter, typeForNewSpans, update,
} from "./state.js";
import { toggleSurroundings } from "./surroundings.js";
import { lengthOf, partOf } from "./text.js";
import { ensureType, tidyName } from "./type_changes.js";
import { openUses, selectedText } from "./uses.js";

/** @import { Keys, View } from "./page.js" */
/** @import { EntityType } from "./state.js" */

export { openSentence } from "./search.js";

/** @type {Record<string, string>} */
const ORIGINS = {
  random: "Drawn at random, to measure quality",
  disputed: "Chosen, since there is much to learn from it",
  shared: "Everyone gets this one, to measure agreement",
  searched: "Found by you",
  phrase: "Chosen for a phrase in doubt",
  "rare type": "Chosen, since it may have a type with few answers",
  "every use": "A string that comes up often",
  rechecked: "Answered before a type was added",
};

const typeField = byId("new-type", HTMLInputElement);
const focusSentence = () => byId("sentence").focus({ preventScroll: true });

const marker = new Marker(
  { card: byId("card"), before: byId("before"), text: byId("sentence"), after: byId("after") },
  {
    onEdit: edit,
    onSelect: drawSelected,
    onMissingType: () => typeField.focus(),
    onFixed: (span) => notify(`The span of ${span[2]} stays as you answered it. Press “Edit all types” to change it.`),
    onEveryUse: showUses,
    join,
  },
);

// Drawing

const offered = () => activeTypes().filter((type) => offeredTypes().includes(type.name));

function draw() {
  if (!state.progress) return;
  drawProgress();
  drawTypes();
  drawQuestion();
  drawFewWords();
  drawSentence();
  drawSelected();
  drawKeys();
  byId("accept", HTMLButtonElement).disabled = !state.sentence;
  byId("skip", HTMLButtonElement).disabled = !state.sentence;
  byId("undo", HTMLButtonElement).disabled = !state.steps.length;
  byId("back", HTMLButtonElement).disabled = !previousId();
  byId("saved").textContent = state.status;
}

/** @param {EntityType} type */
function typeButton({ name, key, description }) {
  const node = button([name, key ? element("kbd", "", key) : ""], () => act(() => chooseType(name)));
  node.ariaPressed = String(name === typeForNewSpans());
  node.title = description;
  return coloured(node, name, palette());
}

function drawTypes() {
  const types = offered();
  const invitation = element("span", "hint", "Select a name in the sentence, and say what type it is:");
  redraw(byId("types"), ...(types.length ? types.map(typeButton) : [invitation]));
  byId("type-names").replaceChildren(...types.map(({ name }) => new Option(name)));
  const described = types.filter((type) => type.description);
  byId("descriptions").replaceChildren(
    ...described.map(({ name, description }) => element("p", "hint", element("b", "", name), ": ", element("bdi", "", description))),
  );
}

function drawKeys() {
  const { attributes, relations } = structure();
  byId("nesting-keys").hidden = isFlat();
  byId("attribute-keys").hidden = !attributes.size;
  byId("relation-keys").hidden = !relations.length;
}

function isInPlaceOfChosenKind() {
  const { kind, question, pending } = state;
  const isFromQueue = question?.id === pending?.id && ["random", "disputed"].includes(question?.chosen ?? "");
  return isFlat() && isFromQueue && ["phrase", "rare type", "every use"].includes(kind);
}

function drawQuestion() {
  const { question, sentence } = state;
  const notes = [];
  if (question && sentence) notes.push(question.details?.length ? "Answered earlier" : ORIGINS[question.chosen]);
  if (sentence && !question?.uses) notes.push(`document ${sentence.document}`);
  if (isInPlaceOfChosenKind()) {
    const isRare = state.kind === "rare type";
    notes.push(isRare ? "no phrase seems to have a rare type" : "no question of the kind that you chose is ready");
  }
  if (sentence?.answer && !isRecheck()) notes.push("corrected before");
  const { answered = [], settled = [] } = sentence?.colleagues ?? {};
  if (answered.length) notes.push(`answered by ${namesOf(answered)}, whose answer stays beside yours`);
  if (settled.length) notes.push(`settled by ${namesOf(settled)}, which outranks other answers`);
  if (draftInView()) notes.push("edited, and not yet saved");
  byId("origin").textContent = notes.join(" · ");
  const newer = [...newerTypes(), ...(question?.details ?? [])];
  const names = new Intl.ListFormat("en").format(newer);
  byId("recheck").hidden = !newer.length;
  byId("all-types").hidden = !isRecheck();
  byId("recheck-question").textContent = isRecheck()
    ? `Mark only ${names} here. Your other spans stay as they are.`
    : `Check this sentence for ${names}.`;
}

function drawSentence() {
  const { sentence } = state;
  if (!sentence) {
    marker.show();
    const ways = ["corrected", state.progress?.skipped && "skipped", state.progress?.hasColleagues && "with a colleague"];
    byId("sentence").textContent = `Every sentence is ${ways.filter(Boolean).join(" or ")}. Press L to train.`;
    byId("inspector").replaceChildren();
    return;
  }
  const spans = spansInView();
  // A reason explains a suggestion, and says nothing of a span that the person has changed.
  const reasons = presentReasons(sentence.reasons ?? []).filter(
    (reason) => offeredTypes().includes(reason[2]) && spans.some((span) => isSameSpan(span, reason)),
  );
  const offers = { types: offeredTypes(), newType: typeForNewSpans(), palette: palette(), structure: structure() };
  const { phrase, uses } = state.question ?? {};
  const { before, after } = phrase ?? sentence;
  marker.show({ ...sentence, ...offers, before, after, spans, reasons, hasArrows: true, isPhrase: Boolean(phrase) });
  // A question about a few words is to be read at a glance. A span that is clicked still gives its reason.
  if (phrase || uses) return byId("inspector").replaceChildren();
  const lines = reasons.map(([start, end, type, reason]) => {
    const words = element("bdi", "", partOf(sentence.text, [start, end]));
    return element("p", "hint", entity(type, palette(), words), " ", reason);
  });
  for (const [start, end, type, reason] of presentReasons(sentence.absent ?? [])) {
    if (spans.some((span) => span[0] < end && start < span[1])) continue;
    const words = element("bdi", "", partOf(sentence.text, [start, end]));
    lines.push(element("p", "hint", words, ` is not marked as ${type}. ${reason}`));
  }
  byId("inspector").replaceChildren(...lines);
}

const hasSelection = () => Boolean(marker.selection ?? marker.pointedAt);

function drawSelected() {
  drawNaming();
  drawChoices(hasSelection());
}

/** Says so while letters name a type, and are no shortcuts. */
function drawNaming() {
  const range = marker.pointedAt;
  typeField.placeholder = range ? "Name its type" : "Add or find a type  A";
  byId("naming").replaceChildren();
  if (!range) return;
  const words = element("bdi", "", partOf(marker.passage.text, range));
  byId("naming").append("Type a name to give “", words, "” that type. Esc brings the letter keys back.");
}

// Choosing a type

/**
 * Gives a type to what is selected, and to the spans that are marked next.
 * @param {string} name
 */
function chooseType(name) {
  update({ type: name });
  markWith(name);
}

/**
 * With nothing selected in a question about uses, the type is for the whole string.
 * @param {string} name
 */
function markWith(name) {
  if (state.question?.uses && !hasSelection()) marker.mark([0, lengthOf(marker.passage.text)], name);
  else marker.markSelection(name);
}

function chooseNextType() {
  const current = marker.selectedSpan?.[2] ?? typeForNewSpans();
  if (current) chooseType(typeAfter(current, 1, offeredTypes()));
}

/** A name that is typed is also for the span that has just been clicked. */
async function chooseTypedName() {
  const typed = tidyName(typeField.value);
  if (typed) {
    const name = await ensureType(typed);
    if (!offeredTypes().includes(name)) askForAllTypes();
    notify();
    update({ type: name });
    if (marker.pointedAt) marker.mark(marker.pointedAt, name);
    else markWith(name);
  }
  leaveTypeField();
  update({ shownAt: noteShown() }); // Enter has just been pressed, and for something else.
}

function leaveTypeField() {
  typeField.value = "";
  focusSentence();
}

function showUses() {
  openUses(selectedText(marker) || (state.question?.uses ? marker.passage.text : ""));
}

const showDocument = () => state.sentence && openDocument(state.sentence.id);

// Keys

/**
 * @param {boolean} shift
 * @returns {Keys}
 */
function keys(shift) {
  /** @type {Keys} */
  const actions = { u: undo, b: back, a: () => typeField.focus(), "/": () => byId("search").focus() };
  if (!state.sentence) return actions;
  for (const { name, key } of offered()) {
    if (key) actions[key] = () => chooseType(name);
  }
  const around = { v: toggleSurroundings, w: showDocument, m: showUses };
  const steps = { enter: accept, s: skip, t: chooseNextType };
  return { ...actions, ...marker.keys(shift), ...around, ...steps, ...keysForFewWords(hasSelection()), ...marker.firstKeys(shift) };
}

/**
 * Says whether a key begins a type's name. A capital always does, and so does any letter after a click.
 * @param {KeyboardEvent} event
 */
function beginsName(event) {
  const isLetter = /^\p{L}$/u.test(event.key) || ["Dead", "Process"].includes(event.key);
  if (!isLetter) return false;
  const isCapital = /^\p{Lu}$/u.test(event.key);
  return isCapital || marker.pointedAt !== null;
}

/**
 * Takes the keys that are typing, before any can be a shortcut. Says whether it has taken this one.
 * @param {KeyboardEvent} event
 */
function takeKey(event) {
  if (takeSearchKey(event)) return true;
  if (event.target === typeField) {
    if (event.key === "Enter" && !event.repeat) afterwards(chooseTypedName);
    if (event.key === "Escape") {
      leaveTypeField();
      marker.setSelection(marker.selection);
    }
    return true;
  }
  if (event.target instanceof HTMLSelectElement || !beginsName(event)) return false;
  typeField.value = "";
  typeField.focus({ preventScroll: true }); // The browser then puts the letter there.
  typeField.scrollIntoView({ block: "nearest" });
  return true;
}

async function show() {
  focusSentence();
  refreshQuietly();
}

subscribe(draw);
onPress("accept", () => act(accept));
onPress("skip", () => act(skip));
onPress("undo", () => afterwards(undo));
onPress("back", () => afterwards(back));
onPress("open-document", () => act(showDocument));
onPress("open-uses", () => act(showUses));
onPress("all-types", () => act(askForAllTypes));
// After a click, Enter should accept the sentence and not press that button again.
byId("correct").addEventListener("click", (event) => {
  const isOnButton = event.composedPath().some((node) => node instanceof HTMLButtonElement);
  if (event.detail && isOnButton && !byId("desk").hidden) focusSentence();
});
addEventListener("beforeunload", (event) => Object.keys(state.drafts).length && event.preventDefault());

/** @type {View} */
export const correctView = { id: "correct", key: "c", show, keys, takeKey };
