// Finding sentences. While the results are open, the sentence behind them is hidden and cannot be answered.
import { open } from "./answering.js";
import { act, counted, noteShown, redraw, report } from "./page.js";
import { api } from "./server.js";
import { button, byId, element } from "./spans.js";
import { update } from "./state.js";
import { marked } from "./text.js";

/** @import { Range } from "./text.js" */

/** @typedef {{id: string, document: string, text: string, matches: Range[], isCorrected: boolean}} Result */

const input = byId("search", HTMLInputElement);

/** @param {Result[]} earlier The results that are shown already, if the person wants more. */
async function search(earlier = []) {
  const query = input.value;
  if (!query.trim()) return closeResults();
  byId("desk").hidden = true;
  const { count, sentences } = await api(`search?query=${encodeURIComponent(query)}&first=${earlier.length}`);
  if (query !== input.value) return; // The person has typed on.
  /** @type {Result[]} */
  const results = [...earlier, ...sentences];
  const summary = count === 1 ? "1 sentence has that." : `${count ? counted(count) : "No"} sentences have that.`;
  const items = [element("li", "hint", summary), ...results.map(itemOf)];
  if (results.length < count) {
    const label = `Show more of the ${counted(count - results.length)} others`;
    items.push(element("li", "", button(label, () => search(results).catch(report))));
  }
  redraw(byId("results"), ...items);
}

/** @param {Result} result */
function itemOf(result) {
  const opener = button([result.isCorrected ? "✓ " : "", marked(result.text, result.matches)], () => openSentence(result.id));
  return element("li", "", opener, element("span", "hint", "document ", element("bdi", "", result.document)));
}

function closeResults() {
  byId("results").replaceChildren();
  byId("desk").hidden = false;
  update({ shownAt: noteShown() });
}

function endSearch() {
  input.value = "";
  closeResults();
  byId("sentence").focus({ preventScroll: true });
}

/**
 * Opens a sentence for correcting, from any view.
 * @param {string} id
 */
export function openSentence(id) {
  act(async () => {
    await open(id);
    endSearch();
    location.hash = "correct";
  });
}

/**
 * Handles a key while the person searches, and says whether they do.
 * @param {KeyboardEvent} event
 */
export function takeSearchKey(event) {
  if (!byId("desk").hidden && event.target !== input) return false;
  const stops = [input, ...byId("results").querySelectorAll("button")];
  const place = Math.max(stops.findIndex((stop) => stop === event.target), 0);
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: place ? 0 : 1 }[event.key];
  if (event.key === "Escape") endSearch();
  if (step) {
    event.preventDefault();
    stops[place + step]?.focus();
  }
  return true;
}

input.addEventListener("input", () => search().catch(report));
