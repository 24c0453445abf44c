// Starts the review page, switches between its views, and hands each key to the view that is open.
// To add a view, write a module that exports a `View`, give it a section and a link in review.html, and list it here.
import { agreementView } from "./agreement.js";
import { identify, isAskingForName } from "./annotator.js";
import { resume } from "./answering.js";
import { auditView } from "./audit.js";
import { correctView } from "./correct.js";
import { documentView } from "./document.js";
import { documentsView } from "./documents.js";
import { finishView } from "./finish.js";
import { act, afterwards, report } from "./page.js";
import { qualityView } from "./quality.js";
import { api, keepToken } from "./server.js";
import { byId } from "./spans.js";
import { state, update } from "./state.js";
import { termsView } from "./terms.js";
import { typesView } from "./types.js";
import { usesView } from "./uses.js";

const VIEWS = [
  correctView,
  documentsView,
  documentView,
  usesView,
  typesView,
  qualityView,
  agreementView,
  auditView,
  termsView,
  finishView,
];

/** Undo and Back wait for their turn, where other keys are dropped while the page is busy. */
const PATIENT_KEYS = ["u", "b"];

/** @type {Record<string, string>} */
const PUNCTUATION = { Comma: ",", Period: ".", Slash: "/", Minus: "-", Equal: "=" };

const openView = () => VIEWS.find((view) => location.hash === `#${view.id}`) ?? correctView;

function route() {
  const view = openView();
  for (const other of VIEWS) byId(other.id).hidden = other !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${view.id}` ? "page" : null;
  }
  scrollTo(0, 0);
  view.show().catch(report);
}

/**
 * Names a key in lower case. Under the layout of another script, a key counts by its place.
 * @param {KeyboardEvent} event
 */
function nameOf({ key, code }) {
  if (/^[a-z\d,./]$/i.test(key)) return key.toLowerCase();
  if (/^(Key|Digit)/.test(code)) return code.slice(-1).toLowerCase();
  if (["-", "+", "="].includes(key)) return key;
  return PUNCTUATION[code] ?? key.toLowerCase();
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const { target } = event;
  if (!state.task.name || isAskingForName() || event.altKey || event.isComposing || !(target instanceof Element)) return;
  const view = openView();
  const isInField = target.matches("input:not([type=checkbox]), textarea, select");
  let name = nameOf(event);
  if (event.ctrlKey || event.metaKey) {
    if (name !== "z" || event.shiftKey) return;
    name = "u";
  } else if (view.takeKey?.(event)) return;
  const pressesControl = target.matches("button, a") && ["enter", " "].includes(name);
  if (isInField || pressesControl) return;

  const wantedView = VIEWS.find((other) => other.key === name && (other.isOffered?.() ?? true));
  if (wantedView) {
    location.hash = wantedView.id;
    return;
  }
  const actions = view.keys?.(event.shiftKey) ?? {};
  if (!Object.hasOwn(actions, name)) return;
  event.preventDefault();
  if (event.repeat && !name.startsWith("arrow")) return; // A key that is held down accepts nothing.
  if (PATIENT_KEYS.includes(name)) afterwards(actions[name]);
  else act(actions[name]);
}

async function start() {
  update({ task: await api("task") });
  document.title = `${state.task.name}: wiser review`;
  byId("name").textContent = state.task.name;
  await identify();
  await resume();
  route();
}

keepToken();
document.addEventListener("keydown", handleKey);
// A server that was started again has a new token, and its address may be opened in the same tab.
addEventListener("hashchange", () => (location.hash.startsWith("#token=") ? location.reload() : route()));
act(start);
