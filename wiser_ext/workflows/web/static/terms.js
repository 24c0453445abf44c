// Accepting and rejecting suggested terms.
// @ts-nocheck
import { act, isTooSoon, notify, redraw } from "./page.js";
import { api } from "./server.js";
import { button, byId, element, entity } from "./spans.js";
import { palette, state, typeAfter, typeNames } from "./state.js";
import { directionOf } from "./text.js";

let terms = [], termAt = 0, termsMovedAt = 0;

async function loadTerms() {
  byId("terms-file").textContent = `Accepted terms go to ${state.task.terms}.` + (state.task.readsTerms ? "" : ` Your config does not read it yet. Add this to its rules: { type: 'dictionary', name: 'accepted_terms', terms: ${JSON.stringify(state.task.terms)}, uncased: true }`);
  if (!terms.length) byId("term-list").replaceChildren(element("p", "", "Reading the text for terms. The first time, this can take a few minutes."));
  // It may take long, and the other views go on working meanwhile.
  api("terms").then((given) => ((terms = given), drawTerms(), (termsMovedAt = performance.now())), (error) => byId("term-list").replaceChildren(element("p", "", error.message)));
}

function drawTerms() {
  termAt = Math.max(Math.min(termAt, terms.length - 1), 0);
  const cards = terms.map((term, i) => {
    const names = element("select", "", ...typeNames().map((name) => new Option(name, name, false, name === term.type)));
    names.ariaLabel = "Type";
    names.addEventListener("change", () => ((term.type = names.value), (termAt = i), drawTerms()));
    const verdict = (text, name) => button(text, (event) => event.detail < 2 && act(() => judge(term, name)));
    const choices = element("span", "end", names, " ", verdict("Accept", term.type), " ", verdict("Reject", null));
    const examples = term.examples.map((text) => Object.assign(element("p", "context", text), { dir: directionOf(text) }));
    const uses = element("span", "hint", `${term.count} ${term.count === 1 ? "use" : "uses"}`);
    const card = element("div", "card term", element("div", "row", entity(term.type, palette(), element("bdi", "", term.text)), uses, choices), ...examples);
    if (i === termAt) card.setAttribute("aria-current", "true");
    return card;
  });
  redraw(byId("term-list"), ...(cards.length ? cards : [element("p", "", "There are no terms to suggest. They are found beside the spans of the labels, so label again after more answers.")]));
}

async function judge(term, name) {
  if (!term || isTooSoon(termsMovedAt)) return;
  await api("terms", { text: term.text, type: name });
  notify();
  terms = terms.filter((other) => other !== term);
  drawTerms();
  termsMovedAt = performance.now();
  if (!terms.length) await loadTerms();
}

function moveToTerm(step) {
  termAt += step;
  drawTerms();
  byId("term-list").children[termAt].scrollIntoView({ block: "nearest" });
}

function termKeys() {
  const term = terms[termAt];
  return {
    arrowup: () => moveToTerm(-1), arrowdown: () => moveToTerm(1), y: () => judge(term, term?.type), x: () => judge(term, null),
    t: () => term && ((term.type = typeAfter(term.type, 1)), drawTerms()),
  };
}

/** @type {import("./page.js").View} */
export const termsView = { id: "terms", key: "d", show: loadTerms, keys: termKeys };
