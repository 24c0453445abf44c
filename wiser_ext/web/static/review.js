"use strict";
const VIEWS = { c: "correct", q: "quality", d: "terms", l: "finish" };
const ORIGINS = { random: "Drawn at random, to measure quality", disputed: "Disputed", searched: "Found by you" };

const given = location.hash.match(/^#token=(.*)/);
if (given) {
  sessionStorage.setItem("token", given[1]);
  history.replaceState(null, "", "#correct");
}

let task, sentence, spans, type, answered = [];
let selection = null; // [anchor, head], both tokens included
let edits = []; // The spans before each change to this sentence.
let terms = [], termAt = 0;
let queue = Promise.resolve();
const steps = JSON.parse(sessionStorage.getItem("steps") ?? "[]"); // What undo takes back.

async function api(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const reply = await fetch(`api/${path}`, options).catch(() => {
    throw new Error(`${body ? "Not saved: the" : "The"} server does not answer. Start wiser review again, and then try once more.`);
  });
  const content = await reply.json().catch(() => ({ error: `The server failed with status ${reply.status}.` }));
  if (!reply.ok) throw new Error(content.error);
  return content;
}

function notify(...content) {
  byId("notice").hidden = !content.length;
  byId("notice").replaceChildren(...content);
}

// Keys may come faster than answers, so actions take turns. A failure drops those that wait behind it.
let failures = 0;
function act(action) {
  const before = failures;
  queue = queue.then(() => before === failures && action()).catch((error) => {
    failures++;
    if (error.message) notify(error.message);
  });
}

// Correcting

const copy = (value) => JSON.parse(JSON.stringify(value));
const bounds = () => [Math.min(...selection), Math.max(...selection) + 1];
const spanAt = (i) => spans.find(([start, end]) => start <= i && i < end);
const currentSpan = () => selection && selection[0] === selection[1] && spanAt(selection[0]);

async function show(id, chosen) {
  const found = await api(`sentence${id ? `?id=${id}` : ""}`);
  [sentence, answered, selection, edits] = [found.sentence, found.history, null, []];
  if (sentence && chosen && !sentence.answer) sentence.chosen = chosen;
  const draft = JSON.parse(sessionStorage.getItem("draft"));
  spans = !sentence ? [] : draft?.id === sentence.id ? draft.spans : copy(sentence.answer ?? sentence.suggested);
  byId("progress").value = found.corrected;
  byId("count").textContent = `${found.corrected.toLocaleString("en")} of ${found.sentences.toLocaleString("en")} sentences corrected`;
  draw();
}

function draw() {
  byId("types").replaceChildren(...task.types.map((name, i) => {
    const made = coloured(button([name, i < 9 ? element("kbd", "", i + 1) : ""], () => act(() => choose(name))), name, task.types);
    made.setAttribute("aria-pressed", name === type);
    return made;
  }));
  for (const id of ["accept", "skip"]) byId(id).disabled = !sentence;
  byId("undo").disabled = !edits.length && !steps.length;
  byId("back").disabled = !previousId();
  byId("before").textContent = sentence?.before ?? "";
  byId("after").textContent = sentence?.after ?? "";
  byId("origin").textContent = !sentence ? "" : [ORIGINS[sentence.chosen] ?? ORIGINS.searched, `document ${sentence.document}`, ...(sentence.answer ? ["corrected before"] : [])].join(" · ");
  if (!sentence) {
    byId("inspector").replaceChildren();
    return byId("sentence").replaceChildren("Every sentence is corrected or skipped. Press L to label again and train.");
  }
  const [first, last] = selection ? bounds() : [0, 0];
  const words = sentence.tokens.map((text, i) => {
    const word = element("span", first <= i && i < last ? "word selected" : "word", text);
    word.dataset.i = i;
    return [word];
  });
  byId("sentence").replaceChildren(...withSpans(words, sentence.gaps, spans, task.types));
  inspect();
}

function rulesOf([start, end]) {
  const own = sentence.votes.filter(([, first, last]) => first < end && start < last);
  return [...new Set(own.map(([rule, , , label]) => `${rule} (${label ?? "link"})`))].join(", ") || "no rule";
}

function inspect() {
  const text = ([start, end]) => element("bdi", "", sentence.tokens.slice(start, end).map((token, i) => token + sentence.gaps[start + i]).join("").trim());
  const span = currentSpan();
  const lines = (span ? [span] : spans).map((one) => element("p", "hint", entity(one[2], task.types, text(one)), ` from ${rulesOf(one)}`));
  const tools = [["Start earlier", 0, -1], ["Start later", 0, 1], ["End earlier", 1, -1], ["End later", 1, 1]].map(([name, side, step]) => button(name, () => act(() => resize(side, step))));
  byId("inspector").replaceChildren(...lines, span ? element("div", "row", ...tools, button("Remove", () => act(remove))) : "");
}

function change(made) {
  edits.push(spans);
  spans = made.sort((a, b) => a[0] - b[0]);
  sessionStorage.setItem("draft", JSON.stringify({ id: sentence.id, spans }));
  draw();
}

function put(span) {
  selection = [span[1] - 1, span[1] - 1];
  change([...spans.filter(([start, end]) => end <= span[0] || span[1] <= start), span]);
}

function choose(name) {
  type = name;
  if (selection) put([...(currentSpan() || bounds()).slice(0, 2), name]);
  else draw();
}

function remove() {
  if (!selection) return;
  const [first, last] = bounds();
  change(spans.filter(([start, end]) => end <= first || last <= start));
}

function resize(side, step) {
  const span = currentSpan();
  if (!span) return;
  const moved = span.with(side, span[side] + step);
  if (moved[0] < 0 || moved[0] >= moved[1] || moved[1] > sentence.tokens.length) return;
  selection = [moved[side] - side, moved[side] - side];
  change([...spans.filter((other) => other !== span && (other[1] <= moved[0] || moved[1] <= other[0])), moved]);
}

function move(step, selects) {
  if (getComputedStyle(byId("sentence")).direction === "rtl") step = -step;
  if (selects && currentSpan()) return resize(1, step);
  const last = sentence.tokens.length - 1;
  const head = selection ? Math.min(Math.max(selection[1] + step, 0), last) : step > 0 ? 0 : last;
  selection = [selects && selection ? selection[0] : head, head];
  draw();
}

function nextSpan() {
  const span = spans.find(([start]) => !selection || start > selection[1]) ?? spans[0];
  if (span) selection = [span[0], span[0]];
  draw();
}

const typeAfter = (name, step) => task.types.at((task.types.indexOf(name) + step) % task.types.length);

function remember(step) {
  if (step) steps.push(step);
  sessionStorage.setItem("steps", JSON.stringify(steps.slice(-200)));
}

async function save(id, answer, seen, chosen) {
  const { conflict } = await api("answer", { id, spans: answer, seen, chosen: chosen in ORIGINS ? chosen : "searched" });
  if (!conflict) return notify();
  const theirs = conflict.answer && withSpans(conflict.tokens.map((token) => [token]), conflict.gaps, conflict.answer, task.types);
  notify("Not saved: this sentence was changed in another tab", ...(theirs ? [", to: ", element("bdi", "", ...theirs)] : ["."]), element("br"), "Accept again to replace that with yours, or skip to keep it.");
  [sentence, spans, selection] = [{ ...conflict, chosen }, copy(answer ?? conflict.suggested), null];
  draw();
  throw new Error("");
}

async function accept() {
  const { id, answer, chosen } = sentence;
  await save(id, spans, answer, chosen);
  remember({ id, before: answer, after: spans, chosen });
  sessionStorage.removeItem("draft");
  byId("saved").textContent = `Saved to ${task.corrections}`;
  await show();
}

async function skip() {
  if (!sentence.answer) {
    await api("skip", { id: sentence.id, skipped: true });
    remember({ id: sentence.id, chosen: sentence.chosen, isSkip: true });
  }
  sessionStorage.removeItem("draft");
  byId("saved").textContent = "Skipped";
  notify();
  await show();
}

async function undo() {
  if (edits.length) {
    spans = edits.pop();
    sessionStorage.setItem("draft", JSON.stringify({ id: sentence.id, spans }));
    return draw();
  }
  const step = steps.at(-1);
  if (!step) return;
  if (step.isSkip) await api("skip", { id: step.id, skipped: false });
  else await save(step.id, step.before, step.after, step.chosen).catch((error) => {
    if (!error.message) steps.pop(); // Another tab has changed it since, so there is nothing left to take back.
    throw error;
  });
  steps.pop();
  remember();
  if (!step.isSkip) sessionStorage.setItem("draft", JSON.stringify({ id: step.id, spans: step.after }));
  byId("saved").textContent = "Taken back";
  await show(step.id, step.chosen);
}

function previousId() {
  const place = answered.indexOf(sentence?.id);
  return place < 0 ? answered.at(-1) : answered[place - 1];
}

let searched = "";

async function search() {
  const query = byId("search").value;
  if (query === searched) return; // Fast typing queues several calls.
  searched = query;
  const found = query.trim() ? await api(`search?query=${encodeURIComponent(query)}`) : [];
  const items = found.map(({ id, text, isCorrected }) => {
    const open = () => act(async () => (endSearch(), await show(id)));
    return element("li", "", button([isCorrected ? "✓ " : "", element("bdi", "", text)], open));
  });
  const hadFocus = byId("results").contains(document.activeElement);
  byId("results").replaceChildren(...(items.length || !query.trim() ? items : [element("li", "hint", "No sentence has that.")]));
  // Or the next Enter would accept the sentence behind the list.
  if (hadFocus) (byId("results").querySelector("button") ?? byId("search")).focus();
}

function endSearch() {
  byId("search").value = searched = "";
  byId("results").replaceChildren();
  byId("sentence").focus();
}

// Quality

async function drawQuality() {
  const { random, needed, rows, errors } = await api("quality");
  const percent = (value) => Math.round(100 * value);
  const score = (value) => element("td", "number", ...(value ? [`${percent(value[0])} `, element("span", "hint", `${percent(value[1])}–${percent(value[2])}`)] : [element("span", "hint", "too few")]));
  byId("sample").textContent = random < needed
    ? `Too few to tell: ${random} of your corrected sentences were drawn at random, and it takes ${needed}.`
    : `From the ${random} sentences that were drawn at random, which the label model has not learned from. In percent, with 95% intervals. A span counts if it is exactly right.`;
  const head = element("tr", "", element("th", "", "Labels or rule"), ...["Spans", "Precision", "Recall", "F1"].map((name) => element("th", "number", name)));
  byId("scores").replaceChildren(head, ...rows.map((row) =>
    element("tr", "", element("td", "", row.name ?? element("b", "", "The labels")), element("td", "number", row.spans), score(row.precision), score(row.recall), score(row.f1))));
  byId("errors").textContent = Object.entries(errors).sort((a, b) => b[1] - a[1]).map(([kind, count]) => `${count} ${kind}`).join(" · ") || "Nothing yet.";
}

// Terms

async function loadTerms() {
  byId("terms-file").textContent = `Accepted terms go to ${task.terms}.` + (task.readsTerms ? "" : ` Your config does not read it yet. Add this to its rules: { type: 'dictionary', name: 'accepted_terms', terms: ${JSON.stringify(task.terms)}, uncased: true }`);
  if (!terms.length) byId("term-list").replaceChildren(element("p", "", "Reading the text for terms. The first time, this can take a few minutes."));
  // It may take long, and the other views go on working meanwhile.
  api("terms").then((found) => ((terms = found), drawTerms()), (error) => byId("term-list").replaceChildren(element("p", "", error.message)));
}

function drawTerms() {
  termAt = Math.max(Math.min(termAt, terms.length - 1), 0);
  const cards = terms.map((term, i) => {
    const types = element("select", "", ...task.types.map((name) => new Option(name, name, false, name === term.type)));
    types.ariaLabel = "Type";
    types.addEventListener("change", () => ((term.type = types.value), (termAt = i), drawTerms()));
    const choices = element("span", "end", types, " ", button("Accept", () => act(() => judge(term, term.type))), " ", button("Reject", () => act(() => judge(term, null))));
    const examples = term.examples.map((text) => Object.assign(element("p", "context", text), { dir: "auto" }));
    const uses = element("span", "hint", `${term.count} ${term.count === 1 ? "use" : "uses"}`);
    const card = element("div", "card term", element("div", "row", entity(term.type, task.types, element("bdi", "", term.text)), uses, choices), ...examples);
    if (i === termAt) card.setAttribute("aria-current", "true");
    return card;
  });
  byId("term-list").replaceChildren(...(cards.length ? cards : [element("p", "", "There are no more terms to suggest.")]));
  cards[termAt]?.scrollIntoView({ block: "nearest" });
}

async function judge(term, name) {
  await api("terms", { text: term.text, type: name });
  notify();
  terms = terms.filter((other) => other !== term);
  drawTerms();
  if (!terms.length) await loadTerms();
}

// Labelling again

let isLabelling = false;
async function drawLabelling(starts) {
  const { state, log, changes } = await api("labelling", starts && {});
  byId("relabel").disabled = state === "running";
  byId("working").hidden = state !== "running";
  byId("outcome").textContent = { idle: "", running: "Labelling…", done: "Done.", failed: "It failed, and the labels are as they were." }[state];
  byId("changes").replaceChildren(...changes.map((line) => element("li", "", line)));
  Object.assign(byId("log"), { hidden: !log.length, textContent: log.slice(-12).join("\n") });
  byId("training").textContent = task.command ? "This trains on the rules and then on your corrections. Run it again after more, and only the last stage is repeated." : "This folder's config has no tagger. Write one with wiser init, and then run:";
  byId("command").textContent = task.command ?? `wiser train CONFIG -s DIR --corrections ${JSON.stringify(task.corrections)}`;
  if (state === "running") setTimeout(() => act(drawLabelling), 400);
  else if (isLabelling) {
    [task, terms] = [await api("task"), []];
    await show();
  }
  isLabelling = state === "running";
}

// Keys and the mouse

const view = () => (Object.values(VIEWS).includes(location.hash.slice(1)) ? location.hash.slice(1) : "correct");

function route() {
  for (const name of Object.values(VIEWS)) byId(name).hidden = name !== view();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view()}` ? "page" : null;
  scrollTo(0, 0);
  act({ correct: () => byId("sentence").focus({ preventScroll: true }), quality: drawQuality, terms: loadTerms, finish: drawLabelling }[view()]);
}

function actionOf({ key, shiftKey }) {
  const term = () => terms[termAt];
  const onSentence = {
    enter: accept, s: skip, n: nextSpan, backspace: remove, delete: remove,
    arrowleft: () => move(-1, shiftKey), arrowright: () => move(1, shiftKey),
    ",": () => resize(0, -1), ".": () => resize(0, 1), " ": () => choose(type),
    t: () => choose(typeAfter(currentSpan()?.[2] ?? type, shiftKey ? -1 : 1)),
    escape: () => ((selection = null), draw()),
    ...Object.fromEntries(task.types.slice(0, 9).map((name, i) => [i + 1, () => choose(name)])),
  };
  const name = key.toLowerCase();
  return {
    correct: { u: undo, b: () => previousId() && show(previousId()), ...(onSentence[name] && { [name]: () => sentence && onSentence[name]() }) },
    terms: {
      arrowup: () => (termAt--, drawTerms()), arrowdown: () => (termAt++, drawTerms()),
      y: () => term() && judge(term(), term().type), x: () => term() && judge(term(), null),
      t: () => term() && ((term().type = typeAfter(term().type, 1)), drawTerms()),
    },
    finish: { enter: () => drawLabelling(true) },
  }[view()]?.[name];
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!task || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.closest("#search, #results")) {
    const stops = [byId("search"), ...byId("results").querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: target === stops[0] ? 1 : 0 }[key];
    if (key === "Escape") endSearch();
    if (step) (event.preventDefault(), stops[stops.indexOf(target) + step]?.focus());
    return;
  }
  if (target.matches("select") || (target.matches("button, a") && ["Enter", " "].includes(key))) return;
  if (key === "/" && view() === "correct") return event.preventDefault(), byId("search").focus();
  if (Object.hasOwn(VIEWS, key.toLowerCase())) return (location.hash = VIEWS[key.toLowerCase()]);
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) act(action); // A key that is held down accepts nothing.
});

let isDragging = false;
const wordOf = (event) => Number(document.elementFromPoint(event.clientX, event.clientY)?.closest(".word")?.dataset.i ?? NaN);
byId("sentence").addEventListener("pointerdown", (event) => {
  const label = event.target.closest(".type")?.parentElement.querySelector(".word");
  const i = label ? Number(label.dataset.i) : wordOf(event);
  if (Number.isNaN(i) || event.button) return;
  [selection, isDragging] = [[i, i], true];
  draw();
});
document.addEventListener("pointermove", (event) => {
  const i = isDragging ? wordOf(event) : NaN;
  if (!Number.isNaN(i) && i !== selection[1]) ((selection[1] = i), draw());
});
document.addEventListener("pointerup", () => {
  if (isDragging && !currentSpan()) put([...bounds(), type]);
  isDragging = false;
});
// After a click, Enter should accept the sentence and not press that button again.
byId("correct").addEventListener("click", (event) => event.detail && event.target.closest("button") && byId("sentence").focus({ preventScroll: true }));

byId("accept").addEventListener("click", () => act(accept));
byId("skip").addEventListener("click", () => act(skip));
byId("undo").addEventListener("click", () => act(undo));
byId("back").addEventListener("click", () => act(() => show(previousId())));
byId("relabel").addEventListener("click", () => act(() => drawLabelling(true)));
byId("search").addEventListener("input", () => act(search));
window.addEventListener("hashchange", route);

act(async () => {
  task = await api("task");
  type = task.types[0];
  document.title = `${task.name}: wiser review`;
  byId("name").textContent = task.name;
  const draft = JSON.parse(sessionStorage.getItem("draft"));
  await show();
  if (draft && draft.id !== sentence?.id) await show(draft.id).catch(() => sessionStorage.removeItem("draft"));
  route();
});
