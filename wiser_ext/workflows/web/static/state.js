// The page's one state. `update` is the only way to change it, and whatever shows it is drawn again then.
import { changedSpans, linksOf, withDetails, withoutLooseLinks } from "./edits.js";

/** @import { Link, Span } from "./spans.js" */

/**
 * What `GET /api/task` gives.
 * @typedef {object} Task
 * @property {string} name
 * @property {string} corrections
 * @property {string} terms
 * @property {boolean} readsTerms
 * @property {string | null} command
 * @property {string | null} annotator The name that the server was started with.
 * @property {string[]} annotators Those who have answered.
 * @property {boolean} isShared Whether others can reach the server.
 */

/**
 * @typedef {object} EntityType
 * @property {string} name
 * @property {string} description
 * @property {number} colour
 * @property {string | null} key
 * @property {boolean} is_removed
 * @property {Record<string, string[]>} attributes The choices for each, with the usual one first.
 * @property {string | null} value What its spans are read as.
 */

/** @typedef {{name: string, description: string, heads: string[], tails: string[], window: number}} RelationType */

/**
 * What the task says of spans beyond their types. `attributes` are by entity type.
 * @typedef {{isNested: boolean, attributes: Map<string, Record<string, string[]>>, relations: RelationType[]}} Structure
 */

/** @typedef {Record<string, string>} NewNames The present name for each earlier one. */

/**
 * What the server tells with every sentence.
 * @typedef {object} Progress
 * @property {number} corrected
 * @property {number} own How many of those this person has answered.
 * @property {number} phrases How many are answered in the other sentences.
 * @property {number} ownPhrases
 * @property {boolean} hasColleagues
 * @property {number} sentences
 * @property {number} elsewhere How many answers have no place in the text.
 * @property {boolean} isWhole Whether all of the text has been read.
 * @property {number} skipped
 * @property {number} rechecks How many answered sentences wait to be checked for a newer type.
 * @property {string[]} history The ids of the answered sentences and phrases, with the latest last.
 * @property {EntityType[]} schema
 * @property {Record<string, string>} renamed
 * @property {RelationType[]} relations
 * @property {{attributes: NewNames, choices: Record<string, NewNames>, relations: NewNames}} renamedDetails
 * @property {boolean} isNested Whether any answer has a span inside another.
 * @property {number[] | null} f1 The estimate, and the ends of its interval.
 * @property {number | null} gain What ten more minutes are likely to add to it.
 * @property {string | null} problem
 */

/** @typedef {[start: number, end: number, type: string, reason: string]} Reason */

/** @typedef {{caption: string, added: Span[], removed: Span[]}} Alternative How it differs from what is suggested. */

/**
 * What is shown with the words of a phrase.
 * @typedef {object} Phrase
 * @property {string} before The edge, which is not answered.
 * @property {string} after
 * @property {boolean} startsLate Whether the sentence goes on beyond that edge.
 * @property {boolean} endsEarly
 * @property {{before: string, after: string, sentence: string}} wider The ids of what it can be widened to.
 * @property {Alternative[]} alternatives
 * @property {number} focus A character of the words that the learner doubts.
 */

/**
 * Which sentence the person is asked about, and how. A phrase and a string's uses stand in for a sentence.
 * @typedef {object} Question
 * @property {string} id
 * @property {string} chosen Why it is asked.
 * @property {string[] | null} types Those that a recheck asks for. Any other question asks for all.
 * @property {string[]} [details] The attributes and the relations that a recheck asks for.
 * @property {string | null} version Of the answer that the sentence had when it was shown.
 * @property {Phrase | null} [phrase]
 * @property {{id: string, before: string, after: string}[]} [uses] The places at which its text is asked about.
 * @property {Span[]} [guess] What was suggested for all those uses.
 * @property {string | null} [sought] The rare type that it may have.
 */

/**
 * @typedef {object} Content
 * @property {string} document
 * @property {string} text
 * @property {[number, number][]} offsets Of its tokens.
 * @property {string | null} before
 * @property {string | null} after
 * @property {Span[]} suggested They include the spans in force.
 * @property {Span[] | null} answer
 * @property {Reason[]} [reasons]
 * @property {Reason[]} [absent] Why spans that rules voted for are not suggested.
 * @property {{answered: string[], settled: string[]}} colleagues
 */

/** @typedef {Question & Content} Sentence */

/**
 * Marks that are not saved. They keep the types' names of their time, and are renamed when they are read.
 * @typedef {{question: Question, spans: Span[], suggested: Span[], leftOut?: string[]}} Draft
 */

/**
 * Something that the person did, with all that it takes to undo it.
 * @typedef {object} Step
 * @property {"edit" | "join" | "answer" | "answers" | "skip" | "return" | "types"} kind
 * @property {string} name It completes "Taken back: ".
 * @property {[path: string, body: object][]} [requests] They take it back on the server.
 * @property {Question} [question] The one to show again.
 * @property {Record<string, Draft | null>} [drafts] As they were, by sentence.
 */

/** The part of the state that outlasts a reload. Each tab has its own. */
const LASTING = {
  /** The question in view. */
  question: /** @type {Question | null} */ (null),
  /** The question that the queue gave last, which comes back after a detour. */
  pending: /** @type {Question | null} */ (null),
  drafts: /** @type {Record<string, Draft>} */ ({}),
  steps: /** @type {Step[]} */ ([]),
  rechecksOnly: false,
  /** The kind of question that the person has chosen. */
  kind: "mixed",
};

const FRESH = {
  task: /** @type {Task} */ ({
    name: "", corrections: "", terms: "", readsTerms: false, command: null, annotator: null, annotators: [], isShared: false,
  }),
  progress: /** @type {Progress | null} */ (null),
  sentence: /** @type {Sentence | null} */ (null),
  /** When the sentence came into view, unless the person has worked on it since. */
  shownAt: 0,
  /** The type that the person chose last. */
  type: "",
  /** What the last step did. */
  status: "",
};

/** @typedef {typeof LASTING & typeof FRESH} State */

const STORAGE_KEY = "review";

/** @type {State} */
export const state = { ...FRESH, ...LASTING, ...JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}") };

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener It is called after each update. */
export function subscribe(listener) {
  listeners.push(listener);
}

/** @param {Partial<State>} changes */
export function update(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
  const lasting = Object.entries(state).filter(([name]) => name in LASTING);
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(Object.fromEntries(lasting)));
}

/** Drops what this tab has done so far, which another person must neither save nor undo. */
export const forgetSteps = () => update({ question: null, pending: null, drafts: {}, steps: [], rechecksOnly: false });

/** Gives the types that are in use, in the order of their keys. */
export function activeTypes() {
  const types = state.progress?.schema.filter((type) => !type.is_removed) ?? [];
  return types.toSorted((a, b) => Number(a.key ?? 10) - Number(b.key ?? 10));
}

/** Gives the names of the types that are in use. */
export const typeNames = () => activeTypes().map((type) => type.name);

/** Gives the types' names, each at the place of its colour. */
export function palette() {
  /** @type {string[]} */
  const names = [];
  for (const type of state.progress?.schema ?? []) names[type.colour] = type.name;
  return names;
}

/**
 * @param {string} name
 * @param {number} step
 * @param {string[]} names
 */
export function typeAfter(name, step, names = typeNames()) {
  return names.at((names.indexOf(name) + step) % names.length) ?? name;
}

/**
 * Gives what a type is called now.
 * @param {string} name
 * @returns {string}
 */
export function presentName(name) {
  const renamed = state.progress?.renamed ?? {};
  return Object.hasOwn(renamed, name) ? presentName(renamed[name]) : name;
}

/** @returns {Structure} */
export function structure() {
  const withAttributes = activeTypes().filter((type) => Object.keys(type.attributes).length);
  return {
    isNested: state.progress?.isNested ?? false,
    attributes: new Map(withAttributes.map((type) => [type.name, type.attributes])),
    relations: state.progress?.relations ?? [],
  };
}

export function isFlat() {
  const { isNested, attributes, relations } = structure();
  return !isNested && !attributes.size && !relations.length;
}

/** Gives the attributes and the relations that the page offers. An answer has checked these, and no others. */
export function offeredDetails() {
  const { attributes, relations } = structure();
  return { attributes: Object.fromEntries(attributes), relations: relations.map(({ name }) => name) };
}

/**
 * Gives spans under their types' present names, and without what has been removed from the task.
 * @param {Span[]} spans
 */
export function presentSpans(spans) {
  const names = typeNames();
  const renamed = changedSpans(spans, ([start, end, type]) => (names.includes(presentName(type)) ? [start, end, presentName(type)] : null));
  return renamed.some((span) => span[3]) ? withoutLooseLinks(renamed.map(withPresentDetails)) : renamed;
}

/**
 * Looks up a user's name, which may be one that every object has, such as "constructor".
 * @template Value
 * @param {Record<string, Value> | undefined} record
 * @param {string} name
 */
const entryOf = (record, name) => (record && Object.hasOwn(record, name) ? record[name] : undefined);

/** @param {Span} span */
function withPresentDetails(span) {
  const { attributes, relations } = structure();
  const renamed = state.progress?.renamedDetails;
  const choices = attributes.get(span[2]);
  const chosen = Object.entries(span[3]?.attributes ?? {}).flatMap(([earlierName, earlierChoice]) => {
    const name = entryOf(renamed?.attributes, earlierName) ?? earlierName;
    const choice = entryOf(entryOf(renamed?.choices, name), earlierChoice) ?? earlierChoice;
    return (entryOf(choices, name)?.indexOf(choice) ?? 0) > 0 ? [[name, choice]] : [];
  });
  const links = linksOf(span)
    .map((link) => /** @type {Link} */ (link.with(3, entryOf(renamed?.relations, link[3]) ?? link[3])))
    .filter((link) => relations.some(({ name }) => name === link[3]));
  return withDetails(span, { attributes: Object.fromEntries(chosen), links });
}

/** @param {Reason[]} reasons */
export function presentReasons(reasons) {
  const renamed = reasons.map((reason) => /** @type {Reason} */ (reason.with(2, presentName(reason[2]))));
  return renamed.filter((reason) => typeNames().includes(reason[2]));
}

/** Gives the types that have been added since the sentence in view was answered, if it is asked for that reason. */
export function newerTypes() {
  const names = state.question?.types?.map(presentName) ?? [];
  return typeNames().filter((name) => names.includes(name));
}

/** Gives the types that a recheck is limited to. Unless the task is flat, a new span bears on the others. */
const recheckedTypes = () => (isFlat() ? newerTypes() : []);

export const isRecheck = () => recheckedTypes().length > 0;

/** Gives the types that the page offers for the sentence in view. */
export const offeredTypes = () => (isRecheck() ? recheckedTypes() : typeNames());

/** Gives the type that a new span gets, unless the task has no type yet. */
export const typeForNewSpans = () => offeredTypes().find((name) => name === presentName(state.type)) ?? offeredTypes().at(0);

export const draftInView = () => (state.question && state.drafts[state.question.id]) ?? null;

export const spansInView = () => presentSpans(draftInView()?.spans ?? state.sentence?.suggested ?? []);
