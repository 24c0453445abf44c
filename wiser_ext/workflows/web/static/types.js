// The view in which types are added, described, renamed, merged and removed.
import { refresh, undo } from "./answering.js";
import { afterwards, onPress, redraw } from "./page.js";
import { button, byId, coloured, element } from "./spans.js";
import { activeTypes, palette, presentName, state, subscribe, typeNames } from "./state.js";
import "./structure_settings.js";
import { describeType, ensureType, removeType, renameType, separateType, tidyName, typeNamed } from "./type_changes.js";

/** @import { View } from "./page.js" */
/** @import { EntityType } from "./state.js" */

/** The rows by what they show. One that is unchanged is kept, with whatever is being typed in it. */
let rows = /** @type {Map<string, HTMLElement>} */ (new Map());

/**
 * @param {string} label
 * @param {() => unknown} action
 */
const actionButton = (label, action) => button(label, (event) => event.detail < 2 && afterwards(action));

/**
 * @param {string} className
 * @param {string} label
 * @param {string} value
 */
function field(className, label, value) {
  const input = element("input", className);
  input.ariaLabel = label;
  input.value = value;
  input.dir = "auto";
  return input;
}

/** @param {EntityType} type */
function earlierNamesOf(type) {
  return Object.keys(state.progress?.renamed ?? {}).filter((name) => presentName(name) === type.name);
}

/** @param {EntityType} type */
function mergeMenu(type) {
  const others = typeNames().filter((name) => name !== type.name);
  const menu = element("select", "", new Option("Merge into…", ""), ...others.map((name) => new Option(name, name)));
  menu.ariaLabel = `Merge ${type.name} into`;
  menu.disabled = !others.length;
  menu.addEventListener("change", () => {
    const target = menu.value;
    menu.value = "";
    afterwards(() => renameType(type, target));
  });
  return menu;
}

/** @param {EntityType} type */
function rowOf(type) {
  const name = coloured(field("type-name", `Name of ${type.name}`, type.name), type.name, palette());
  const description = field("grows", `Description of ${type.name}`, type.description);
  description.placeholder = "What counts, and what does not";
  const save = element("button", "", "Save");
  save.disabled = true;
  const key = element("kbd", type.key ? "" : "unseen", type.key ?? "0");
  const controls = element("div", "row", key, name, description, save, mergeMenu(type), actionButton("Remove", () => removeType(type)));
  const earlierNames = earlierNamesOf(type).map((earlier) =>
    element("p", "hint", `${earlier} now means ${type.name}. `, actionButton(`Separate ${earlier}`, () => separateType(earlier))),
  );
  const form = element("form", "type-row", controls, ...earlierNames);
  form.addEventListener("input", () => (save.disabled = name.value === type.name && description.value === type.description));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    afterwards(async () => {
      const described = { ...type, description: description.value.trim() };
      if (described.description !== type.description) await describeType(type, described.description);
      if (tidyName(name.value) !== type.name) await renameType(described, tidyName(name.value));
    });
  });
  return form;
}

function draw() {
  const earlierRows = rows;
  rows = new Map();
  for (const type of activeTypes()) {
    const content = JSON.stringify([type, typeNames(), earlierNamesOf(type)]);
    rows.set(content, earlierRows.get(content) ?? rowOf(type));
  }
  redraw(byId("type-list"), ...rows.values());

  const removed = state.progress?.schema.filter((type) => type.is_removed) ?? [];
  byId("removed").hidden = !removed.length;
  redraw(byId("removed-list"), ...removed.map(({ name }) => actionButton(`Bring back ${name}`, () => ensureType(name))));

  const canUndo = state.steps.at(-1)?.kind === "types";
  byId("undo-types", HTMLButtonElement).disabled = !canUndo;
  byId("types-status").textContent = state.status.startsWith("Saved to") ? "" : state.status;
}

async function add() {
  const input = byId("added-type", HTMLInputElement);
  const name = tidyName(input.value);
  const known = typeNamed(name);
  if (known && !known.is_removed) throw new Error(`There is a type '${known.name}' already.`);
  if (name) await ensureType(name);
  input.value = "";
}

const undoTypeChange = () => state.steps.at(-1)?.kind === "types" && undo();

subscribe(draw);
onPress("undo-types", () => afterwards(undoTypeChange));
byId("add-type").addEventListener("submit", (event) => {
  event.preventDefault();
  afterwards(add);
});

/** @type {View} */
export const typesView = { id: "schema", key: "e", show: refresh, keys: () => ({ u: undoTypeChange }) };
