// Accepting and rejecting suggested terms.
import { act, afterwards, isOpen, isTooSoon, noteShown, notify, redraw } from "./page.js";
import { api } from "./server.js";
import { button, byId, element, entity } from "./spans.js";
import { palette, state } from "./state.js";
import { directionOf } from "./text.js";

/** @typedef {{text: string, type: string, count: number, examples: string[]}} Term */
/** @typedef {string | null} Verdict The type that a term was accepted as, or null for a rejection. */

const MILLISECONDS_BETWEEN_LOOKS = 2000;

const list = {
  /** @type {Term[]} As they were loaded. The judged ones stay, so that an undo puts a card back in its place. */
  terms: [],
  /** @type {Map<string, Verdict>} By a term's text, as the server last gave them. */
  verdicts: new Map(),
  /** @type {Term[]} Those that were judged in this tab, in order. */
  history: [],
  /** @type {string[]} */
  types: [],
  /** The position of the card that the keys act on. */
  current: 0,
  /** When the cards last moved by themselves. */
  movedAt: 0,
  /** Counts this tab's changes, so that a look at the server that began before one is dropped. */
  changes: 0,
  isLoading: false,
};

const waitingTerms = () => list.terms.filter((term) => !list.verdicts.has(term.text));
const lastJudged = () => list.history.findLast((term) => list.verdicts.has(term.text));
const cards = () => [...byId("term-list").querySelectorAll(".term")];

const lastStep = element("span");
lastStep.role = "status";
const undoButton = button(["Undo", element("kbd", "", "U")], (event) => event.detail < 2 && afterwards(undo));
const undoBar = element("div", "row", undoButton, lastStep);
undoBar.id = "term-undo";
undoBar.hidden = true;

async function show() {
  const { terms: file, readsTerms } = state.task;
  const rule = `{ type: 'dictionary', name: 'accepted_terms', terms: ${JSON.stringify(file)}, uncased: true }`;
  const advice = readsTerms ? "" : ` Your config does not read it yet. Add this to its rules: ${rule}`;
  byId("terms-file").textContent = `Accepted terms go to ${file}.${advice}`;
  byId("term-list").after(undoBar);
  load();
}

/** It may take minutes, so nothing waits for it, and the other views go on working. */
async function load() {
  if (list.isLoading) return;
  list.isLoading = true;
  if (!waitingTerms().length) say("Reading the text for terms. The first time, this can take a few minutes.");
  try {
    const terms = await api("terms");
    await lookAtVerdicts(terms);
    list.terms = terms;
    list.isLoading = false;
    draw();
  } catch (error) {
    list.isLoading = false;
    say(error instanceof Error ? error.message : String(error));
  }
}

/** @param {string} message It stands in place of the cards. */
function say(message) {
  byId("term-list").replaceChildren(element("p", "", message));
}

/**
 * Asks what has become of these terms and of this tab's own, and says whether anything has changed.
 * @param {Term[]} terms
 */
async function lookAtVerdicts(terms) {
  const changes = list.changes;
  const texts = [...terms, ...list.history].map((term) => term.text);
  /** @type {{judged: {text: string, type: Verdict}[], types: string[]}} */
  const { judged, types } = await api("terms/verdicts", { texts });
  const summary = () => JSON.stringify([[...list.verdicts].sort(), list.types]);
  const before = summary();
  list.types = types;
  if (changes === list.changes) list.verdicts = new Map(judged.map(({ text, type }) => [text, type]));
  return summary() !== before;
}

async function followOtherTabs() {
  if (!isOpen("terms") || document.hidden || list.isLoading || !list.terms.length) return;
  const currentTerm = waitingTerms()[list.current];
  // A server that is down is reported when the person next acts.
  if (!(await lookAtVerdicts(list.terms).catch(() => false))) return;
  if (waitingTerms().includes(currentTerm)) list.current = waitingTerms().indexOf(currentTerm);
  draw();
  if (waitingTerms().some((term) => !list.types.includes(term.type))) load();
}

function draw() {
  const terms = waitingTerms();
  if (terms.length) redraw(byId("term-list"), ...terms.map(cardOf));
  else say("There are no terms to suggest. They come from your answers and the rules' spans, so look again after more answers.");
  makeCurrent(list.current);
  list.movedAt = noteShown();

  const judged = lastJudged();
  undoBar.hidden = !judged;
  if (judged) lastStep.replaceChildren(element("bdi", "", judged.text), ` is ${inWords(list.verdicts.get(judged.text))}.`);
}

/** @param {Verdict | undefined} verdict */
const inWords = (verdict) => (verdict === null ? "rejected" : `accepted as ${verdict}`);

/**
 * @param {Term} term
 * @param {number} position
 */
function cardOf(term, position) {
  const types = element("select", "", ...list.types.map((name) => new Option(name, name, false, name === term.type)));
  types.ariaLabel = "Type";
  types.addEventListener("change", () => setType(position, types.value));
  /** @type {(text: string, verdict: Verdict) => HTMLElement} */
  const verdictButton = (text, verdict) => button(text, (event) => event.detail < 2 && act(() => judge(term, verdict)));
  const head = element(
    "div",
    "row",
    entity(term.type, palette(), element("bdi", "", term.text)),
    element("span", "hint", `${term.count} ${term.count === 1 ? "use" : "uses"}`),
    element("span", "end", types, " ", verdictButton("Accept", term.type), " ", verdictButton("Reject", null)),
  );
  const examples = term.examples.map((text) => Object.assign(element("p", "context", text), { dir: directionOf(text) }));
  return element("div", "card term", head, ...examples);
}

/**
 * @param {number} position
 * @param {string} type
 */
function setType(position, type) {
  const terms = waitingTerms();
  terms[position].type = type;
  redraw(byId("term-list"), ...terms.map(cardOf));
  makeCurrent(position);
}

/** @param {number} position */
function makeCurrent(position) {
  const all = cards();
  list.current = Math.max(Math.min(position, all.length - 1), 0);
  for (const card of all) card.ariaCurrent = card === all[list.current] ? "true" : null;
}

/** A key must never act on a term that has been scrolled out of sight. This says whether any is in sight. */
function keepCurrentInView() {
  if (!isOpen("terms")) return false;
  const bottom = undoBar.hidden ? innerHeight : Math.min(undoBar.getBoundingClientRect().top, innerHeight);
  const inView = cards().flatMap((card, position) => {
    const head = card.children[0].getBoundingClientRect();
    return head.top >= 0 && head.bottom <= bottom ? [position] : [];
  });
  if (inView.length && !inView.includes(list.current)) makeCurrent(inView[0]);
  return inView.length > 0;
}

/** @param {number} position */
function moveTo(position) {
  makeCurrent(position);
  cards()[list.current]?.scrollIntoView({ block: "nearest" });
}

/**
 * @param {Term} term
 * @param {Verdict} verdict
 */
async function judge(term, verdict) {
  if (isTooSoon(list.movedAt)) return;
  const position = waitingTerms().indexOf(term);
  /** @type {{type: Verdict}} */
  const { type: standing } = await api("terms", { text: term.text, type: verdict });
  list.changes += 1;
  list.verdicts.set(term.text, standing);
  list.history.push(term);
  list.current = position;
  if (standing === verdict) notify();
  else notify(element("bdi", "", term.text), ` was already ${inWords(standing)} elsewhere. Undo that to change it.`);
  draw();
  if (!waitingTerms().length) load();
}

async function undo() {
  const term = lastJudged();
  if (!term) return;
  await api("terms/undo", { text: term.text });
  list.changes += 1;
  list.verdicts.delete(term.text);
  list.history = list.history.filter((other) => other.text !== term.text);
  if (!list.terms.some((other) => other.text === term.text)) list.terms.unshift(term);
  notify();
  draw();
  moveTo(waitingTerms().findIndex((other) => other.text === term.text));
}

/**
 * Gives a key's action on the current card. With no term in sight, the key only brings that card into view.
 * @param {(term: Term) => unknown} action
 */
function onCurrent(action) {
  return () => (keepCurrentInView() ? action(waitingTerms()[list.current]) : moveTo(list.current));
}

/** @type {import("./page.js").Keys} */
const KEYS = {
  arrowup: () => moveTo(list.current - 1),
  arrowdown: () => moveTo(list.current + 1),
  y: onCurrent((term) => judge(term, term.type)),
  x: onCurrent((term) => judge(term, null)),
  t: onCurrent((term) => setType(list.current, list.types[(list.types.indexOf(term.type) + 1) % list.types.length])),
  u: undo,
};

addEventListener("scroll", keepCurrentInView, { passive: true });
document.addEventListener("visibilitychange", followOtherTabs);
setInterval(followOtherTabs, MILLISECONDS_BETWEEN_LOOKS);

/** @type {import("./page.js").View} */
export const termsView = { id: "terms", key: "d", show, keys: () => KEYS };
