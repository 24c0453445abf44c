// Going from sentence to sentence. Only what the person could see is answered, and no edit is lost.
"use strict";
const ORIGINS = { random: "Drawn at random, to measure quality", disputed: "Chosen, since there is much to learn from it", searched: "Found by you" };

let answered = [], shownAt = 0, shownProblem = null;
// It outlasts a reload. `drafts` has the edits that are not saved, by sentence. `steps` is what undo takes back.
// `inView` is the sentence in view, and `pending` the one that the queue gave last.
const tab = { drafts: {}, steps: [], ...JSON.parse(sessionStorage.getItem("tab")) };
const keep = () => sessionStorage.setItem("tab", JSON.stringify({ ...tab, steps: tab.steps.slice(-200) }));
const focusSentence = () => byId("sentence").focus({ preventScroll: true });
const say = (message) => (byId("saved").textContent = message);
const counted = (number) => number.toLocaleString("en");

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
  const state = [sentence?.answer && "corrected before", tab.drafts[sentence?.id] && "edited, and not yet saved"];
  byId("origin").textContent = !sentence ? "" : [ORIGINS[sentence.chosen] ?? ORIGINS.searched, `document ${sentence.document}`, ...state.filter(Boolean)].join(" · ");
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
  say(`Saved to ${task.corrections}`);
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
