// What all views of the review page share: the notice, taking turns, and redrawing.
import { byId } from "./spans.js";
import { state, update } from "./state.js";

/** @import { Child } from "./spans.js" */

/** @typedef {Record<string, () => unknown>} Keys What each key does, by its name in lower case. */

/**
 * One view of the page. Its section and its link in review.html have its id, and review.js lists it.
 * @typedef {object} View
 * @property {string} id
 * @property {string} key The key that opens it.
 * @property {() => boolean} [isOffered] Whether the task has any use for it now.
 * @property {() => Promise<unknown>} show Is called each time that it is opened.
 * @property {(shift: boolean) => Keys} [keys]
 * @property {(event: KeyboardEvent) => boolean} [takeKey] It sees each key first, and says if that is no shortcut.
 */

const BOUNCE_MILLISECONDS = 300;

/** @type {Promise<unknown> | null} */
let runningAction = null;
let lastShownAt = 0;

/**
 * Shows a problem at the top of the page. With no content, it hides the last one.
 * @param {Child[]} content
 */
export function notify(...content) {
  byId("notice").hidden = !content.length;
  byId("notice").replaceChildren(...content);
  if (content.length && state.status) update({ status: "" });
}

/** @param {Error} error */
export function report(error) {
  if (error.message) notify(error.message);
}

export const isBusy = () => runningAction !== null;

/**
 * Runs what the person asked for, and shows its error. While an earlier action waits for the server, the person
 * cannot see what this one would act on, so it is dropped.
 * @param {() => unknown} action
 */
export function act(action) {
  if (runningAction) return;
  const result = action();
  if (result instanceof Promise) runningAction = result.catch(report).finally(() => (runningAction = null));
}

/**
 * Runs an action that is never dropped, such as an undo, once its turn has come.
 * @param {() => unknown} action
 */
export async function afterwards(action) {
  while (runningAction) await runningAction;
  act(action);
}

/** Notes that something new comes into view, and gives the time. */
export function noteShown() {
  lastShownAt = performance.now();
  return lastShownAt;
}

/**
 * Says whether a press comes so soon after `since` that it is half of a double click, or a key that bounces.
 * @param {number} since A time from `noteShown()`. The default is the last one, of any view.
 */
export const isTooSoon = (since = lastShownAt) => performance.now() - since < BOUNCE_MILLISECONDS;

/**
 * Makes a button do something once, even if it is double-clicked.
 * @param {string} id
 * @param {() => unknown} action
 */
export function onPress(id, action) {
  byId(id).addEventListener("click", (event) => event.detail < 2 && action());
}

/** @param {string} id A view's. */
export const isOpen = (id) => !byId(id).hidden;

/**
 * Replaces a node's children. A control that had the focus hands it to the one in its place.
 * @param {HTMLElement} node
 * @param {Child[]} children
 */
export function redraw(node, ...children) {
  const isUnchanged = children.length === node.childNodes.length && children.every((child, i) => child === node.childNodes[i]);
  if (isUnchanged) return;
  const controls = () => /** @type {HTMLElement[]} */ ([...node.querySelectorAll("button, select, input")]);
  const place = controls().findIndex((control) => control === document.activeElement);
  node.replaceChildren(...children);
  if (place >= 0) (controls()[place] ?? controls().at(-1) ?? byId("sentence")).focus({ preventScroll: true });
}

/** @param {number} share */
export const percent = (share) => Math.round(100 * share);

/** @param {number} count */
export const counted = (count) => count.toLocaleString("en");
