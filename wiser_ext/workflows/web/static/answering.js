// The steps that a person takes from sentence to sentence. Only what they could see is answered, no edit is lost,
// and each step records how it is undone.
import { withDrafts, withInnerSpans, withStep } from "./edits.js";
import { isTooSoon, noteShown, notify } from "./page.js";
import { markedInFull } from "./passages.js";
import { Refusal, api } from "./server.js";
import { draftInView, isRecheck, offeredDetails, offeredTypes, presentSpans, spansInView, state, update } from "./state.js";
import { lengthOf } from "./text.js";

/** @import { Span } from "./spans.js" */
/** @import { Draft, Progress, Question, Sentence, State, Step } from "./state.js" */

/** @typedef {Progress & {sentence: (Sentence & {shift: number}) | null}} Reply */

const otherTabs = new BroadcastChannel(`wiser review ${location.pathname}`);

/** @type {(sentence: Question) => Question} */
const questionOf = ({ id, chosen, types, details, version, phrase, uses, guess, sought }) => ({
  id, chosen, types, details, version, phrase, uses, guess, sought,
});

/**
 * @param {Record<string, string>} query
 * @returns {Promise<Reply>}
 */
const fetchSentence = (query) => api(`sentence?${new URLSearchParams(query)}`);

/**
 * Shows a sentence. It is asked as it was `earlier`, unless it has been answered since.
 * @param {Reply} reply
 * @param {Question} [earlier]
 * @param {Partial<State>} [changes] Others, to make at the same time.
 */
function display({ sentence, ...progress }, earlier, changes = {}) {
  let question = sentence && questionOf(sentence);
  if (earlier && earlier.id === sentence?.id && earlier.version === sentence.version) question = earlier;
  // Uses that are opened again would otherwise come with what is suggested for the first alone.
  if (question?.guess && sentence && !sentence.answer) sentence = { ...sentence, suggested: question.guess };
  // A draft replaces only the answer that it was begun from, so it keeps that version.
  const draft = sentence && (changes.drafts ?? state.drafts)[sentence.id];
  const type = question?.sought ?? state.type;
  update({ progress, sentence, type, question: draft?.question ?? question, shownAt: noteShown(), ...changes });
}

/**
 * @param {string} id
 * @param {Question} [earlier]
 */
export async function open(id, earlier) {
  display(await fetchSentence({ id }), earlier, { status: "" });
}

/** Shows what the queue gave last if that still waits, and else what it gives now. */
async function showNext() {
  const { pending } = state;
  if (pending && pending.id !== state.question?.id) {
    const reply = await fetchSentence({ id: pending.id }).catch(() => null);
    if (reply?.sentence?.version === pending.version) return display(reply, pending);
  }
  let reply = await fetchSentence({ rechecks: String(state.rechecksOnly), kind: state.kind });
  if (!reply.sentence && state.rechecksOnly) {
    update({ rechecksOnly: false, status: "No earlier sentence waits any more" });
    reply = await fetchSentence({ kind: state.kind });
  }
  display(reply, undefined, { pending: reply.sentence && questionOf(reply.sentence) });
}

/** Shows what this tab showed before a reload. */
export async function resume() {
  const { question } = state;
  await (question ? open(question.id, question).catch(showNext) : showNext());
}

/** Fetches the types and the counts, which another tab or a command may have changed. */
export async function refresh() {
  const before = state.progress;
  const { sentence, ...progress } = await fetchSentence(state.question ? { id: state.question.id } : {});
  if (state.progress !== before) return; // Something newer has come meanwhile.
  // A type that comes back brings the spans that it has in a saved answer.
  const isSameAnswer = sentence?.version && sentence.version === state.sentence?.version;
  const changes = { progress, sentence: isSameAnswer ? sentence : state.sentence };
  // A needless redraw would take the button away from under a click that has just given the window its focus.
  if (JSON.stringify(changes) !== JSON.stringify({ progress: before, sentence: state.sentence })) update(changes);
}

/** Hides a failure, since the person has asked for nothing. They hear of a stopped server at their next step. */
export function refreshQuietly() {
  if (state.progress) refresh().catch(() => {});
}

/** Brings every tab up to date, after this one has changed what they all show. */
export async function announceChange() {
  otherTabs.postMessage("changed");
  update({ progress: state.progress && { ...state.progress } }); // A refresh that is under way is out of date.
  await refresh();
}

otherTabs.addEventListener("message", refreshQuietly);
addEventListener("focus", refreshQuietly);

/**
 * Gives the marks in view as a draft, even if they are still the suggested ones.
 * @returns {Draft}
 */
function marksInView() {
  const { question, sentence } = state;
  if (!question || !sentence) throw new Error("There is no sentence in view.");
  return draftInView() ?? { question, spans: sentence.suggested, suggested: sentence.suggested };
}

/** @param {Span[]} spans */
export const edit = (spans) => changeDraft({ spans });

/**
 * Leaves one of a string's uses out of the answer, or takes it in again.
 * @param {string} id
 */
export function toggleUse(id) {
  const { leftOut = [] } = marksInView();
  changeDraft({ leftOut: leftOut.includes(id) ? leftOut.filter((other) => other !== id) : [...leftOut, id] });
}

/** @param {Partial<Draft>} changes */
function changeDraft(changes) {
  const draft = { ...marksInView(), ...changes };
  const { question } = draft;
  /** @type {Step} */
  const step = { kind: "edit", name: "the edit", question, drafts: { [question.id]: draftInView() } };
  const drafts = withDrafts(state.drafts, { [question.id]: draft });
  update({ drafts, steps: withStep(state.steps, step), status: "", shownAt: 0 });
}

/** Turns a recheck into a question about all types. */
export function askForAllTypes() {
  const earlier = marksInView().question;
  const draft = draftInView();
  const question = { ...earlier, types: null };
  /** @type {Step} */
  const step = { kind: "edit", name: "editing all types", question: earlier, drafts: { [question.id]: draft } };
  const drafts = withDrafts(state.drafts, { [question.id]: draft && { ...draft, question } });
  notify();
  update({ question, drafts, steps: withStep(state.steps, step) });
}

/**
 * Takes in the sentence before (-1) or after (1), or that edge of a phrase. Gives by how many characters the text has
 * moved, if it could.
 * @param {number} direction
 */
export async function join(direction) {
  if (isRecheck()) throw new Error("Press “Edit all types” before you join sentences.");
  const { phrase, uses } = marksInView().question;
  if (uses) return null;
  return widen(phrase ? { wider: phrase.wider[direction < 0 ? "before" : "after"] } : { join: String(direction) });
}

/** Turns a question about a phrase into one about its sentence. */
export async function showWholeSentence() {
  const phrase = state.question?.phrase;
  if (phrase) await widen({ wider: phrase.wider.sentence });
}

/** @param {Record<string, string>} query It tells the server what to take in. */
async function widen(query) {
  const { question, spans, suggested } = marksInView();
  const reply = await fetchSentence({ id: question.id, ...query });
  const joined = reply.sentence;
  if (!joined || joined.id === question.id) return null;
  /** @type {[number, number]} */
  const place = [joined.shift, joined.shift + lengthOf(state.sentence?.text ?? "")];
  /** @type {Draft} */
  const draft = {
    question: { ...questionOf(joined), chosen: joined.answer ? joined.chosen : question.chosen, sought: question.sought },
    spans: withInnerSpans(joined.suggested, place, spans),
    suggested: withInnerSpans(joined.suggested, place, suggested),
  };
  const earlierDrafts = { [question.id]: draftInView(), [joined.id]: state.drafts[joined.id] ?? null };
  display(reply, undefined, {
    drafts: withDrafts(state.drafts, { [question.id]: null, [joined.id]: draft }),
    steps: withStep(state.steps, { kind: "join", name: question.phrase ? "the widening" : "the join", question, drafts: earlierDrafts }),
    pending: state.pending?.id === question.id ? draft.question : state.pending,
    status: "",
    shownAt: 0,
  });
  return joined.shift;
}

export async function accept() {
  if (!state.sentence || isTooSoon(state.shownAt)) return;
  const draft = marksInView();
  const { id, chosen, version } = draft.question;
  const types = offeredTypes();
  const spans = spansInView().filter((span) => types.includes(span[2]));
  const suggested = presentSpans(draft.suggested).filter((span) => types.includes(span[2]));
  update({ status: "Saving…" });
  const { leftOut = [] } = draft;
  const answer = { id, spans, suggested, seen: version, chosen, types, details: offeredDetails(), left_out: leftOut };
  const reply = await api("answer", answer).finally(() => update({ status: "" }));
  if (reply.conflict) return showConflict(draft, reply.conflict);
  notify();
  // Undoing a first answer brings its marks back for more editing. Undoing a second shows the first, as the file has it.
  const isSecond = state.sentence.answer !== null && !isRecheck();
  /** @param {Step} step */
  const ledToIt = (step) => step.kind === "edit" && step.question?.id === id && step.question.version === version;
  /** @type {Step["requests"]} */
  const requests = reply.answers
    ? [["take-back", { answers: reply.answers }]]
    : [["answer", { id, spans: null, suggested: [], seen: reply.version, chosen }]];
  for (const use of leftOut) requests.push(["skip", { id: use, skipped: false }]);
  const steps = withStep(isSecond ? state.steps.filter((step) => !ledToIt(step)) : state.steps, {
    kind: "answer",
    name: "the answer",
    requests,
    question: draft.question,
    drafts: { [id]: isSecond ? null : draft },
  });
  // The sentence stays in view if the next one cannot be fetched.
  const saved = spansInView();
  update({
    steps,
    drafts: withDrafts(state.drafts, { [id]: null }),
    question: { ...draft.question, version: reply.version },
    sentence: { ...state.sentence, version: reply.version, answer: saved, suggested: saved },
    status: reply.answers?.length === 0 ? "Skipped" : `Saved to ${state.task.corrections}`,
  });
  await showNext();
}

/**
 * Shows another tab's answer beside the person's marks. Accepting again replaces it.
 * @param {Draft} draft
 * @param {Sentence} sentence As it is now.
 */
function showConflict(draft, sentence) {
  const question = { ...draft.question, version: sentence.version };
  const drafts = withDrafts(state.drafts, { [question.id]: { ...draft, question } });
  update({ sentence, question, drafts, shownAt: noteShown() });
  notify(
    "Not saved: this sentence was changed in another tab. Accept again to replace that with yours, or skip to keep it. ",
    sentence.answer ? markedInFull(sentence.text, sentence.answer) : "",
  );
}

export async function skip() {
  const { question, sentence } = state;
  if (!question || !sentence || isTooSoon(state.shownAt)) return;
  const { id } = question;
  const draft = draftInView();
  const isInQueue = !sentence.answer || question.chosen === "rechecked";
  if (isInQueue) await api("skip", { id, skipped: true });
  /** @type {Step} */
  const step = { kind: "skip", name: "the skip", question, drafts: { [id]: draft } };
  if (isInQueue) step.requests = [["skip", { id, skipped: false }]];
  notify();
  update({
    steps: isInQueue || draft ? withStep(state.steps, step) : state.steps,
    drafts: withDrafts(state.drafts, { [id]: null }),
    status: sentence.answer ? "Its saved answer stays as it is" : "Skipped",
  });
  await showNext();
}

export async function bringBackSkipped() {
  await api("skip", { id: null, skipped: false });
  // The server tells no ids of skipped sentences, so an undo can skip again only those that this tab remembers.
  const skips = state.steps.filter((step) => step.kind === "skip" && step.requests);
  const ids = skips.map((step) => step.question?.id ?? "").filter((id) => !state.progress?.history.includes(id));
  /** @type {Step} */
  const step = { kind: "return", name: "the return of skipped sentences" };
  step.requests = ids.map((id) => ["skip", { id, skipped: true }]);
  if (ids.length) update({ steps: withStep(state.steps, step) });
  await (state.sentence ? refresh() : showNext());
  update({ status: "The skipped sentences are in the queue again" });
}

export async function toggleRechecks() {
  update({ rechecksOnly: !state.rechecksOnly, pending: null, status: "" });
  await showNext();
}

/** @param {string} kind */
export async function chooseKind(kind) {
  update({ kind, pending: null, status: "" });
  await showNext();
}

/** Gives the id of the sentence that was answered before the one in view. */
export function previousId() {
  const history = state.progress?.history ?? [];
  const place = history.indexOf(state.question?.id ?? "");
  return place < 0 ? history.at(-1) : history[place - 1];
}

export async function back() {
  const id = previousId();
  if (id) await open(id);
}

/** Takes the last step back. An edit of the sentence in view needs no server, and so gives no promise. */
export function undo() {
  const step = state.steps.at(-1);
  if (!step) return;
  const changes = {
    steps: state.steps.slice(0, -1),
    drafts: withDrafts(state.drafts, step.drafts ?? {}),
    status: `Taken back: ${step.name}`,
    shownAt: 0,
  };
  const isEditInView = step.kind === "edit" && step.question?.id === state.question?.id;
  if (!isEditInView) return undoWithServer(step, changes);
  notify();
  update({ ...changes, question: step.question });
}

/**
 * @param {Step} step
 * @param {Partial<State>} changes What undoing it does to the state.
 */
async function undoWithServer(step, changes) {
  try {
    for (const [path, body] of step.requests ?? []) {
      const reply = await api(path, body);
      if (reply.conflict) throw new Refusal("This sentence has been changed in another tab since.");
    }
    notify();
    if (!step.question) {
      update(changes);
      return await announceChange();
    }
    const wasPending = step.kind === "join" && state.pending && state.pending.id in (step.drafts ?? {});
    const pending = wasPending ? step.question : state.pending;
    display(await fetchSentence({ id: step.question.id }), step.question, { ...changes, pending });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    update({ steps: changes.steps }); // It would be refused again, and keep the steps before it out of reach.
    notify(`Not taken back: ${step.name}. ${error.message}`);
  }
}
