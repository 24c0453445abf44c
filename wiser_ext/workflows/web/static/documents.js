// The list of the task's documents, which says which are finished.
import { STATUSES, openDocument } from "./document.js";
import { counted, redraw, report } from "./page.js";
import { api } from "./server.js";
import { button, byId, element } from "./spans.js";

/** @import { View } from "./page.js" */

/** @typedef {{id: string, name: string, opening: string, sentences: number, answered: number, status: string}} Summary */

const nameField = byId("document-filter", HTMLInputElement);
const statusMenu = byId("status-filter", HTMLSelectElement);

const filters = () => new URLSearchParams({ name: nameField.value.trim(), status: statusMenu.value }).toString();

/** @param {Summary[]} earlier Those that are shown already, if the person wants more. */
async function list(earlier = []) {
  const query = filters();
  const { documents, count, counts, isWhole } = await api(`documents?${query}&first=${earlier.length}`);
  if (query !== filters()) return; // The person has typed on.
  /** @type {Summary[]} */
  const summaries = [...earlier, ...documents];
  const total = Object.values(counts).reduce((sum, number) => sum + number, 0);
  const finished = `${counted(counts.finished ?? 0)} of ${counted(total)} finished.`;
  byId("documents-count").textContent = isWhole ? finished : `${finished} The rest of the text is being read.`;
  const items = count ? summaries.map(itemOf) : [element("li", "hint", "No document is like that.")];
  if (summaries.length < count) {
    const label = `Show more of the ${counted(count - summaries.length)} others`;
    items.push(element("li", "", button(label, () => list(summaries).catch(report))));
  }
  redraw(byId("document-list"), ...items);
}

/** @param {Summary} summary */
function itemOf({ id, name, opening, sentences, answered, status }) {
  const badge = element("span", "status", STATUSES[status]);
  badge.dataset.status = status;
  const size = `${counted(sentences)} ${sentences === 1 ? "sentence" : "sentences"}`;
  const count = element("span", "hint end", status === "begun" ? `${counted(answered)} of ${size}` : size);
  const firstWords = element("span", "hint opening", opening);
  firstWords.dir = "auto";
  const heading = element("span", "row", element("b", "", element("bdi", "", name)), count, badge);
  return element("li", "", button([heading, firstWords], () => openDocument(id)));
}

/** @param {number} step */
function moveFocus(step) {
  const buttons = [...byId("document-list").querySelectorAll("button")];
  const place = buttons.findIndex((node) => node === document.activeElement);
  buttons[Math.max(place + step, 0)]?.focus();
}

statusMenu.append(...Object.entries(STATUSES).map(([status, label]) => new Option(label, status)));
for (const field of [nameField, statusMenu]) field.addEventListener("input", () => list().catch(report));

/** @type {View} */
export const documentsView = {
  id: "documents",
  key: "o",
  show: () => list(),
  keys: () => ({ arrowdown: () => moveFocus(1), arrowup: () => moveFocus(-1), "/": () => nameField.focus() }),
};
