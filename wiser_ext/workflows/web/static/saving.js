// What the views of a document and of a string's uses share: a save becomes one step that can be undone.
import { resume } from "./answering.js";
import { withStep } from "./edits.js";
import { afterwards, notify } from "./page.js";
import { state, update } from "./state.js";

/** Whether answers have changed since the queue's sentence was fetched. */
let isQueueBehind = false;

/**
 * @param {string} name It completes "Taken back: ".
 * @param {string[]} answers The ids of those that were saved.
 * @param {string} status
 */
export function noteSaved(name, answers, status) {
  /** @type {import("./state.js").Step} */
  const step = { kind: "answers", name, requests: [["take-back", { answers }]], question: state.question ?? undefined };
  notify();
  update({ steps: withStep(state.steps, step), status });
  noteChange();
}

export function noteChange() {
  isQueueBehind = true;
}

export const canUndoSave = () => state.steps.at(-1)?.kind === "answers";

addEventListener("hashchange", () => {
  if (!isQueueBehind || location.hash !== "#correct") return;
  isQueueBehind = false;
  afterwards(resume);
});
