// What the view for correcting adds for a question about a phrase, or about some uses of a string.
import { edit, showWholeSentence, toggleUse } from "./answering.js";
import { isSameSpan, overlap, without } from "./edits.js";
import { act, onPress, redraw } from "./page.js";
import { button, byId, coloured, element, inReadingOrder } from "./spans.js";
import { draftInView, palette, presentName, presentSpans, spansInView, state, typeNames } from "./state.js";
import { directionOf, partOf } from "./text.js";
import { lineOf } from "./uses.js";

/** @import { Keys } from "./page.js" */
/** @import { Alternative } from "./state.js" */

// These letters have no other use in such a question.
const KEYS_OF_ALTERNATIVES = ["f", "k", "y"];
const KEYS_OF_USES = ["f", "h", "j", "k", "r", "x", "y", "z"];

/** Gives the alternatives whose types the task still has. */
function alternatives() {
  const all = state.question?.phrase?.alternatives ?? [];
  return all.filter(({ added }) => presentSpans(added).length === added.length);
}

/**
 * What the person has changed on other words stays.
 * @param {Alternative} alternative
 */
function pick(alternative) {
  const added = presentSpans(alternative.added);
  const kept = without(spansInView(), presentSpans(alternative.removed)).filter((span) => !added.some((other) => overlap(other, span)));
  edit([...kept, ...added].sort(inReadingOrder));
}

/** Gives the span that Backspace removes while nothing is selected: the nearest to what the learner doubts. */
function spanInDoubt() {
  const focus = state.question?.phrase?.focus ?? 0;
  /** @param {import("./spans.js").Span} span */
  const distance = ([start, end]) => Math.max(start - focus, focus - end, 0);
  return spansInView().toSorted((a, b) => distance(a) - distance(b)).at(0);
}

function removeSpanInDoubt() {
  const span = spanInDoubt();
  if (span) edit(without(spansInView(), [span]));
}

/**
 * @param {boolean} hasSelection
 * @returns {Keys}
 */
export function keysForFewWords(hasSelection) {
  const { phrase, uses } = state.question ?? {};
  if (!phrase && !uses) return {};
  /** @type {Keys} */
  const actions = hasSelection ? {} : { backspace: removeSpanInDoubt, delete: removeSpanInDoubt };
  if (phrase) actions.r = showWholeSentence;
  alternatives().forEach((alternative, i) => (actions[KEYS_OF_ALTERNATIVES[i]] = () => pick(alternative)));
  uses?.forEach((use, i) => (actions[KEYS_OF_USES[i]] = () => toggleUse(use.id)));
  return actions;
}

// Drawing

/** @param {string | undefined} key */
const keyCap = (key) => (key ? element("kbd", "", key.toUpperCase()) : "");

function instruction() {
  const { phrase, uses, sought } = state.question ?? {};
  const isSought = sought && typeNames().includes(presentName(sought));
  const search = isSought ? [element("b", "", `Looking for “${presentName(sought)}”. `)] : [];
  const onMisfits = "Leave out any that it does not fit. If they are only part of a name, skip them.";
  if (uses) return ["One answer is saved for these uses, on the bold words alone. ", onMisfits];
  if (!phrase) return search;
  const onTheEdge = phrase.before || phrase.after ? " The grey edge is not saved, unless you mark it." : "";
  return [...search, "Check every name in the shaded words.", onTheEdge];
}

/** @param {boolean} hasSelection */
export function drawChoices(hasSelection) {
  const { phrase, uses } = state.question ?? {};
  const spans = spansInView();
  const buttons = alternatives().map((alternative, i) => {
    const added = presentSpans(alternative.added);
    const node = button([element("bdi", "", alternative.caption), keyCap(KEYS_OF_ALTERNATIVES[i])], () => act(() => pick(alternative)));
    node.ariaPressed = String(added.every((span) => spans.some((other) => isSameSpan(other, span))));
    return added.length ? coloured(node, added[0][2], palette()) : node;
  });
  redraw(byId("alternatives"), ...(buttons.length ? [element("span", "hint", "Or:"), ...buttons] : []));
  const removable = hasSelection ? undefined : spanInDoubt();
  byId("choices").hidden = !phrase && !uses;
  byId("remove-doubted").hidden = !removable;
  byId("doubted-words").textContent = removable ? partOf(state.sentence?.text ?? "", removable) : "";
  byId("whole-sentence").hidden = !phrase;
}

function drawUses() {
  const leftOut = draftInView()?.leftOut ?? [];
  const items = (state.question?.uses ?? []).map((use, i) => {
    const tick = element("input");
    tick.type = "checkbox";
    tick.checked = !leftOut.includes(use.id);
    tick.addEventListener("change", () => {
      act(() => toggleUse(use.id));
      drawUses(); // The tick goes back if the page was too busy to take it.
    });
    const line = lineOf({ ...use, text: state.sentence?.text ?? "" }, tick.checked ? spansInView() : []);
    return element("li", "", element("label", "", tick, keyCap(KEYS_OF_USES[i]), line));
  });
  redraw(byId("asked-uses"), ...items);
}

export function drawFewWords() {
  const { phrase, uses } = state.question ?? {};
  const passage = byId("passage");
  byId("card").dataset.kind = phrase ? "phrase" : uses ? "uses" : "sentence";
  passage.dir = phrase ? directionOf(phrase.before + state.sentence?.text + phrase.after) : "";
  passage.classList.toggle("starts-late", Boolean(phrase?.startsLate));
  passage.classList.toggle("ends-early", Boolean(phrase?.endsEarly));
  byId("instruction").replaceChildren(...instruction());
  drawUses();
}

onPress("remove-doubted", () => act(removeSpanInDoubt));
onPress("whole-sentence", () => act(showWholeSentence));
