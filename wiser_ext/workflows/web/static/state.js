// The page's one state.

/**
 * What `GET /api/task` gives.
 * @typedef {{name: string, corrections: string, terms: string, readsTerms: boolean, command: string | null}} Task
 */

export const state = {
  /** @type {Task} */
  task: { name: "", corrections: "", terms: "", readsTerms: false, command: null },
  /** @type {string[]} */
  types: [],
};

/** Gives the names of the types that are in use. */
export const typeNames = () => state.types;

/** Gives the types' names, each at the place of its colour. */
export const palette = () => state.types;

/**
 * @param {string} name
 * @param {number} step
 */
export const typeAfter = (name, step) => typeNames().at((typeNames().indexOf(name) + step) % typeNames().length) ?? name;
