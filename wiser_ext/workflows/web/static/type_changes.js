// Changes of the task's types. Each records the changes that undo it.
import { announceChange, refresh } from "./answering.js";
import { withStep } from "./edits.js";
import { notify } from "./page.js";
import { api } from "./server.js";
import { presentName, state, update } from "./state.js";

/** @import { EntityType, Step } from "./state.js" */

/** @typedef {{text: string, action: "add" | "remove" | "rename" | "describe" | "separate", to?: string}} Change */

/** @param {string} typed */
export const tidyName = (typed) => typed.trim().replace(/\s+/g, " ");

/**
 * Finds a type by its name in any case. It may be a removed one.
 * @param {string} name
 */
export function typeNamed(name) {
  const types = state.progress?.schema ?? [];
  return types.find((type) => type.name === name) ?? types.find((type) => type.name.toLowerCase() === name.toLowerCase());
}

/**
 * @param {string} name What the step is called.
 * @param {string} status
 * @param {Change} change
 * @param {Change[]} undoing
 */
async function apply(name, status, change, ...undoing) {
  await api("types", change);
  await noteApplied(name, status, undoing.map((body) => ["types", body]));
}

/**
 * Changes an attribute, a relation type or a value. A call is a method of the server's schema with its arguments.
 * @param {string} name What the step is called.
 * @param {string} status
 * @param {readonly unknown[]} call
 * @param {readonly unknown[]} undoing
 */
export async function changeStructure(name, status, call, undoing) {
  const [change, back] = [call, undoing].map(([action, ...rest]) => ({ action, arguments: rest }));
  await api("structure", change);
  await noteApplied(name, status, [["structure", back]]);
}

/**
 * @param {string} name
 * @param {string} status
 * @param {Step["requests"]} requests They undo it.
 */
async function noteApplied(name, status, requests) {
  notify();
  update({ steps: withStep(state.steps, { kind: "types", name, requests }), status });
  await announceChange();
}

/**
 * Adds a type, or brings it back, unless it is there already. Gives its name as the task spells it.
 * @param {string} name
 */
export async function ensureType(name) {
  if (!typeNamed(name)) await refresh(); // Another tab may have added it.
  const known = typeNamed(name);
  if (known && !known.is_removed) return known.name;
  const text = known?.name ?? name;
  const status = known ? `${text} is back, with its spans` : `Added the type ${text}`;
  await apply(`adding ${text}`, status, { text, action: "add" }, { text, action: "remove" });
  return text;
}

/** @param {EntityType} type */
export function removeType({ name: text }) {
  return apply(`removing ${text}`, `Removed ${text}`, { text, action: "remove" }, { text, action: "add" });
}

/**
 * @param {EntityType} type
 * @param {string} to
 */
export function describeType({ name: text, description }, to) {
  const action = "describe";
  return apply(`describing ${text}`, `Described ${text}`, { text, action, to }, { text, action, to: description });
}

/**
 * Renames a type. If another has that name, the two are merged, once the person agrees.
 * @param {EntityType} type
 * @param {string} newName
 */
export async function renameType({ name: text, description }, newName) {
  await refresh(); // Another tab may have added a type of that name, and a merge must not come unasked.
  const other = typeNamed(newName);
  const action = "rename";
  if (!other || other.name === text || other.is_removed) {
    const status = `Renamed ${text} to ${newName}`;
    return apply(`renaming ${text}`, status, { text, action, to: newName }, { text: newName, action, to: text });
  }
  const to = other.name;
  if (!confirm(`Merge ${text} into ${to}? Every span of ${text} becomes ${to}, in answers, terms and rules.`)) return;
  /** @type {Change[]} */
  const undoing = [{ text, action: "separate" }, { text, action: "describe", to: description }];
  await apply(`merging ${text}`, `Merged ${text} into ${to}`, { text, action, to }, ...undoing);
}

/** @param {string} text An earlier name, which becomes a type of its own. */
export function separateType(text) {
  const to = presentName(text);
  return apply(`separating ${text}`, `Separated ${text} from ${to}`, { text, action: "separate" }, { text, action: "rename", to });
}
