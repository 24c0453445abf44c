// The lines above the sentence: how far the person has come, and what waits.
import { bringBackSkipped, chooseKind, open, toggleRechecks } from "./answering.js";
import { withDrafts } from "./edits.js";
import { act, afterwards, counted, notify, onPress, percent } from "./page.js";
import { Refusal } from "./server.js";
import { byId } from "./spans.js";
import { isFlat, state, update } from "./state.js";

// A phrase takes about this part of the time that a sentence does.
const SENTENCES_FOR_A_PHRASE = 1 / 3;

const kindField = byId("kind", HTMLSelectElement);

/** @type {string | null} */
let shownProblem = null;

/**
 * @param {number} count
 * @param {string} singular
 * @param {string} plural
 */
const countOf = (count, singular, plural) => `${counted(count)} ${count === 1 ? singular : plural}`;

/** Gives the unsaved edits of the sentences that are not in view. */
const waitingDrafts = () => Object.values(state.drafts).filter((draft) => draft.question.id !== state.question?.id);

/**
 * @param {string} id
 * @param {unknown} isShown
 * @param {string} text
 */
function showText(id, isShown, text) {
  byId(id).hidden = !isShown;
  byId(id).textContent = isShown ? text : "";
}

export function drawProgress() {
  if (!state.progress) return;
  const { corrected, own, hasColleagues, sentences, elsewhere, isWhole, skipped, rechecks, f1, problem } = state.progress;
  const { phrases, ownPhrases, gain } = state.progress;
  /** @param {number} count */
  const byYou = (count) => (hasColleagues ? `, ${counted(count)} by you` : "");
  const andPhrases = phrases ? `, and ${countOf(phrases, "phrase", "phrases")}${byYou(ownPhrases)}` : "";
  byId("progress", HTMLProgressElement).value = corrected + elsewhere + SENTENCES_FOR_A_PHRASE * phrases;
  byId("count").textContent = isWhole
    ? `${counted(corrected)} of ${counted(sentences)} sentences corrected${byYou(own)}${andPhrases}`
    : `${counted(corrected + elsewhere)} corrected${andPhrases}. The rest of the text is being read.`;
  kindField.hidden = !isFlat();
  kindField.value = state.kind;
  byId("estimate").textContent = f1 ? `F1 ${percent(f1[0])} (${percent(f1[1])}–${percent(f1[2])})` : "";
  const points = gain !== null && gain < 0.005 ? "less than a point" : `about ${countOf(percent(gain ?? 0), "point", "points")}`;
  showText("gain", gain !== null, `Ten more minutes: ${points}`);
  showText("skipped", skipped, `Bring back ${counted(skipped)} skipped`);

  const lost = countOf(elsewhere, "answer has", "answers have");
  showText("elsewhere", isWhole && elsewhere, `${lost} no place in the text as it is now, and will still be learned from.`);

  byId("rechecks").hidden = !rechecks && !state.rechecksOnly;
  const awaited = isFlat() ? "a new type" : "what was added since";
  byId("recheck-count").textContent = `${countOf(rechecks, "earlier sentence waits", "earlier sentences wait")} for ${awaited}.`;
  byId("only-rechecks").textContent = state.rechecksOnly ? "Go on with new sentences" : "Check just those";

  const waiting = waitingDrafts().length;
  byId("unsaved").hidden = !waiting;
  const edited = waitingDrafts().some(({ question }) => question.phrase || question.uses) ? "edited answer" : "edited sentence";
  byId("unsaved-count").textContent = `${countOf(waiting, `${edited} waits`, `${edited}s wait`)} to be saved.`;

  if (problem && problem !== shownProblem) notify(problem);
  shownProblem = problem;
}

async function openWaitingDraft() {
  const [{ question }] = waitingDrafts();
  try {
    await open(question.id);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    update({ drafts: withDrafts(state.drafts, { [question.id]: null }) });
    notify("The text no longer has the sentence that you edited.");
  }
}

kindField.addEventListener("change", () => {
  const kind = kindField.value;
  byId("sentence").focus({ preventScroll: true });
  afterwards(() => chooseKind(kind));
});
onPress("skipped", () => act(bringBackSkipped));
onPress("only-rechecks", () => act(toggleRechecks));
onPress("open-unsaved", () => act(openWaitingDraft));
