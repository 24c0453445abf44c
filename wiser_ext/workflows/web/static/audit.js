// Going through the likeliest errors in the labels, one at a time.
import { act, afterwards, counted, isOpen, isTooSoon, noteShown, notify, percent, report } from "./page.js";
import { relationList } from "./relations.js";
import { api } from "./server.js";
import { button, byId, element } from "./spans.js";
import { palette } from "./state.js";
import { directionOf, marked, partOf } from "./text.js";

/** @import { Span } from "./spans.js" */

/**
 * @typedef {object} Suspect
 * @property {number} number Its place in the audit's list.
 * @property {string} document
 * @property {string} kind
 * @property {number} score
 * @property {string} text
 * @property {[number, number]} place The characters that the suggestion changes.
 * @property {Span[]} given
 * @property {Span[]} suggested
 */

/** @typedef {{audit: string | null, number: number}} Position */
/** @typedef {Position & {id: string, version: string, status: string}} Decision All that it takes to undo one. */

const MILLISECONDS_BETWEEN_LOOKS = 500;
const STORAGE_KEY = "audit";

/** @type {Record<string, string>} */
const DOUBTS = {
  missed: "A mention may be missing",
  spurious: "This may be no mention",
  "wrong type": "The type may be wrong",
  "too short": "The span may be too short",
  "too long": "The span may be too long",
  "wrong span": "The span may be wrong",
};

const view = {
  /** @type {Position} */
  position: { audit: null, number: 0 },
  /** @type {Suspect | null} */
  suspect: null,
  /** @type {Decision[]} This tab's, in order. They outlast a reload. */
  decisions: JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]"),
  shownAt: 0,
  /** Counts the looks at the server, so that a slow reply does not replace a later one. */
  looks: 0,
};

/** @type {(text: string, key: string, action: () => unknown, run?: typeof act) => HTMLButtonElement} */
const control = (text, key, action, run = act) => button([text, element("kbd", "", key)], (event) => event.detail < 2 && run(action));

const card = element("div", "card");
const status = Object.assign(element("span", "hint"), { role: "status" });
const takeButton = control("Take the suggestion", "Y", () => decide(true));
const keepButton = control("Keep the label", "K", () => decide(false));
const skipButton = control("Skip", "S", skip);
const undoButton = control("Undo", "U", undo, afterwards);
const againButton = control("Look again", "R", () => look(true));
takeButton.className = "primary";
againButton.className = "end";

async function show() {
  byId("audit").replaceChildren(
    element("h2", "", "Labels that may be wrong"),
    element("p", "hint", "Each sentence is judged by a model that has not seen it. The likeliest errors come first."),
    card,
    element("div", "row", takeButton, keepButton, skipButton, undoButton, againButton),
    status,
  );
  await look();
}

/** @param {boolean} again Whether to start a new audit, of the answers as they are now. */
async function look(again = false) {
  const turn = ++view.looks;
  /** @type {{audit: string, problem: string | null, count: number | null, suspect: Suspect | null}} */
  const { audit, problem, count, suspect } = await api("audit", { ...view.position, again });
  if (turn !== view.looks) return;
  const earlierNumber = audit === view.position.audit ? view.position.number : 0;
  view.position = { audit: problem ? null : audit, number: suspect?.number ?? earlierNumber };
  view.suspect = suspect;
  view.shownAt = noteShown();

  if (suspect) card.replaceChildren(...contentOf(suspect, count ?? 0));
  else card.replaceChildren(element("p", "", problem ?? whyEmpty(count)));
  for (const control of [takeButton, keepButton, skipButton]) control.disabled = !suspect;
  undoButton.disabled = !view.decisions.length;
  if (count === null && problem === null) setTimeout(() => lookIfWaiting(turn), MILLISECONDS_BETWEEN_LOOKS);
}

/** @param {number} turn */
function lookIfWaiting(turn) {
  if (isOpen("audit") && turn === view.looks) look().catch(report);
}

/** @param {number | null} count */
function whyEmpty(count) {
  if (count === null) return "Reading the labels. This can take some minutes, and you can go on answering meanwhile.";
  return count ? "You have been through the list. Look again to learn from your changes." : "No label looks wrong.";
}

/**
 * @param {Suspect} suspect
 * @param {number} count
 */
function contentOf(suspect, count) {
  const heading = element(
    "p",
    "row",
    element("b", "", `${DOUBTS[suspect.kind]} (${percent(suspect.score)}%)`),
    element("span", "hint end", element("bdi", "", suspect.document), ` · ${counted(suspect.number + 1)} of ${counted(count)}`),
  );
  return [
    heading,
    element("p", "hint", "As labelled"),
    labelled(suspect, suspect.given),
    element("p", "hint", "Suggested"),
    labelled(suspect, suspect.suggested),
  ];
}

/**
 * Draws the text with these spans, and outlines the place in question.
 * @param {Suspect} suspect
 * @param {Span[]} spans
 */
function labelled({ text, place }, spans) {
  /** @param {import("./text.js").Range} range */
  const isAtPlace = ([start, end]) => start < place[1] && place[0] < end;
  const ranges = spans.some(isAtPlace) ? spans : [...spans, place];
  const content = marked(text, ranges, palette(), (box, number) => isAtPlace(ranges[number]) && box.classList.add("word", "selected"));
  content.append(...relationList(text, spans, palette()));
  return Object.assign(element("p", "text", content), { dir: directionOf(text) });
}

/** @param {boolean} takesSuggestion */
async function decide(takesSuggestion) {
  const { suspect, position } = view;
  if (!suspect || isTooSoon(view.shownAt)) return;
  const { saved } = await api("audit/decide", { ...position, takes_suggestion: takesSuggestion });
  if (saved) {
    const done = `${takesSuggestion ? "Took the suggestion" : "Kept the label"} at “${partOf(suspect.text, suspect.place)}”.`;
    remember([...view.decisions, { ...position, ...saved, status: done }], done);
  } else notify("Not saved: this label, or the audit, has changed elsewhere in the meantime.");
  await look();
}

async function skip() {
  if (!view.suspect) return;
  view.position = { ...view.position, number: view.suspect.number + 1 };
  await look();
}

async function undo() {
  const last = view.decisions.at(-1);
  if (!last) return;
  const { conflict } = await api("answer", { id: last.id, seen: last.version, spans: null, suggested: [], chosen: "searched" });
  remember(view.decisions.slice(0, -1), conflict ? "" : `Taken back: ${last.status}`);
  if (conflict) notify("That sentence has been answered again since, so it is left as it is.");
  else view.position = { audit: last.audit, number: last.number };
  await look();
}

/**
 * @param {Decision[]} decisions
 * @param {string} message
 */
function remember(decisions, message) {
  view.decisions = decisions;
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(decisions));
  status.textContent = message;
  notify();
}

/** @type {import("./page.js").Keys} */
const KEYS = { y: () => decide(true), k: () => decide(false), s: skip, u: undo, r: () => look(true) };

/** @type {import("./page.js").View} */
export const auditView = { id: "audit", key: "i", show, keys: () => KEYS };
