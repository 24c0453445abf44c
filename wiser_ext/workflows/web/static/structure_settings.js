// The part of the view of types in which attributes, their choices, relation types and values are changed.
import { afterwards, redraw } from "./page.js";
import { button, byId, coloured, element } from "./spans.js";
import { activeTypes, isFlat, palette, state, structure, subscribe, typeNames } from "./state.js";
import { changeStructure, tidyName } from "./type_changes.js";

/** @import { EntityType, RelationType } from "./state.js" */

const VALUES = ["date", "money", "number", "quantity"];
const WIDEST_WINDOW = 20;
/** @type {[text: string, value: string][]} */
const WINDOWS = Array.from({ length: WIDEST_WINDOW }, (_, i) => [i ? `${i + 1} sentences` : "1 sentence", String(i + 1)]);

/** What was drawn last. While that stays the same, so does whatever is being typed. */
let drawn = "";
let hasBeenOpened = false;

/** @param {string} typed */
const namesIn = (typed) => typed.split(/[,，،、]/).map(tidyName).filter(Boolean);

/**
 * @param {string} content
 * @param {string} label
 * @param {() => unknown} action
 */
const actionButton = (content, label, action) =>
  Object.assign(button(content, (event) => event.detail < 2 && afterwards(action)), { ariaLabel: label, title: label });

/**
 * Makes a field that acts when it is left, or on Enter. It shows its old text again until the change is saved.
 * @param {string} label
 * @param {string} value
 * @param {(typed: string) => Promise<unknown>} action
 */
function field(label, value, action) {
  const input = Object.assign(element("input"), { ariaLabel: label, value, dir: "auto" });
  input.addEventListener("change", () => {
    const typed = tidyName(input.value);
    input.value = value;
    if (typed && typed !== value) afterwards(() => action(typed));
  });
  return input;
}

/**
 * @param {string} label
 * @param {[text: string, value: string][]} options
 * @param {string} value
 * @param {(chosen: string) => Promise<unknown>} action
 */
function menu(label, options, value, action) {
  const select = element("select", "", ...options.map((option) => new Option(...option)));
  select.addEventListener("change", () => {
    const chosen = select.value;
    select.value = value;
    afterwards(() => action(chosen));
  });
  return Object.assign(select, { ariaLabel: label, value });
}

/** @param {string} name */
const typeLabel = (name) => coloured(element("bdi", "related", name), name, palette());

/** @param {string[]} names */
const asOptions = (names) => names.map((name) => /** @type {[string, string]} */ ([name, name]));

/**
 * @param {string[]} call The schema's method, and its arguments before the two names.
 * @param {string} from
 * @param {string} to
 */
const rename = (call, from, to) =>
  changeStructure(`renaming ${from}`, `Renamed ${from} to ${to}`, [...call, from, to], [...call, to, from]);

/**
 * @param {string} name
 * @param {unknown[]} call
 * @param {unknown[]} undoing
 */
const add = (name, call, undoing) => changeStructure(`adding ${name}`, `Added ${name}`, call, undoing);

/**
 * @param {string} name
 * @param {unknown[]} call
 * @param {unknown[]} undoing
 */
const remove = (name, call, undoing) =>
  changeStructure(`removing ${name}`, `Removed ${name}. Add it again to have its answers back.`, call, undoing);

/**
 * @param {EntityType} type
 * @param {string} name
 * @param {string[]} choices
 */
function attributeRow(type, name, choices) {
  const restore = ["add_attribute", type.name, name, choices];
  /** @param {string} choice */
  function checkIsNew(choice) {
    if (choices.includes(choice)) throw new Error(`${name} has the choice '${choice}' already.`);
  }
  const nameField = field(`Name of the attribute ${name}`, name, (to) => rename(["rename_attribute"], name, to));
  nameField.className = "name";
  const choiceFields = choices.map((choice) => {
    const choiceField = field(`The choice ${choice} of ${name}`, choice, async (to) => {
      checkIsNew(to);
      await rename(["rename_choice", name], choice, to);
    });
    const remover = actionButton("×", `Remove the choice ${choice}`, () => remove(choice, ["remove_choice", name, choice], restore));
    return element("span", "pill", choiceField, choices.length > 2 ? remover : "");
  });
  const addField = field(`Another choice for ${name}`, "", async (choice) => {
    checkIsNew(choice);
    await add(choice, ["add_attribute", type.name, name, [choice]], ["remove_choice", name, choice]);
  });
  addField.placeholder = "Another choice";
  const removal = ["remove_attribute", type.name, name];
  const remover = actionButton("Remove", `Remove ${name} from ${type.name}`, () => remove(name, removal, restore));
  remover.className = "end";
  return element("div", "structure-row", element("div", "row", typeLabel(type.name), nameField, ...choiceFields, addField, remover));
}

/** @param {RelationType} relation */
const settingsOf = ({ name, heads, tails, window }) => [name, heads.filter(isActive), tails.filter(isActive), window];

/**
 * @param {RelationType} relation
 * @param {Partial<RelationType>} changes
 */
function changeRelation(relation, changes) {
  const call = ["change_relation", ...settingsOf({ ...relation, ...changes })];
  return changeStructure(`changing ${relation.name}`, `Changed ${relation.name}`, call, ["change_relation", ...settingsOf(relation)]);
}

/**
 * Shows the types that a relation may lead from, or to.
 * @param {RelationType} relation
 * @param {"heads" | "tails"} end
 */
function endFields(relation, end) {
  const chosen = relation[end].filter(isActive);
  const whose = `the ${end} of ${relation.name}`;
  const pills = chosen.map((type) => {
    const take = () => changeRelation(relation, { [end]: chosen.filter((other) => other !== type) });
    return element("span", "pill", typeLabel(type), actionButton("×", `Take ${type} from ${whose}`, take));
  });
  const options = asOptions(typeNames().filter((type) => !chosen.includes(type)));
  options.unshift([chosen.length ? "or…" : "any type", ""]);
  return [...pills, menu(`A type for ${whose}`, options, "", (type) => changeRelation(relation, { [end]: [...chosen, type] }))];
}

/** @param {string} name */
function checkIsNoRelation(name) {
  if (structure().relations.some((other) => other.name === name)) throw new Error(`There is a relation '${name}' already.`);
}

/** @param {RelationType} relation */
function relationRow(relation) {
  const { name } = relation;
  const nameField = field(`Name of the relation ${name}`, name, async (to) => {
    checkIsNoRelation(to);
    await rename(["rename_relation"], name, to);
  });
  nameField.className = "name";
  const windowMenu = menu(`Window of ${name}`, WINDOWS, String(relation.window), (chosen) =>
    changeRelation(relation, { window: Number(chosen) }),
  );
  const restore = ["add_relation", ...settingsOf(relation)];
  const remover = actionButton("Remove", `Remove the relation ${name}`, () => remove(name, ["remove_relation", name], restore));
  remover.className = "end";
  const ends = ["from", ...endFields(relation, "heads"), "to", ...endFields(relation, "tails")];
  return element("div", "structure-row", element("div", "row", nameField, ...ends, "within", windowMenu, remover));
}

/** @param {string} name */
const isActive = (name) => typeNames().includes(name);

/** @param {EntityType} type */
function valueMenu({ name, value }) {
  /** @param {string} kind */
  function declare(kind) {
    const status = `${name} is read as ${kind || "words"}`;
    return changeStructure(`the value of ${name}`, status, ["with_value", name, kind || null], ["with_value", name, value]);
  }
  const kinds = menu(`Value of ${name}`, [["words", ""], ...asOptions(VALUES)], value ?? "", declare);
  return element("label", "", typeLabel(name), " ", kinds);
}

/**
 * Fills a menu of a form with the types, and keeps what was chosen in it.
 * @param {string} id
 * @param {HTMLOptionElement[]} first
 */
function offerTypes(id, ...first) {
  const select = byId(id, HTMLSelectElement);
  const chosen = select.value;
  select.replaceChildren(...first, ...typeNames().map((name) => new Option(name, name)));
  if (isActive(chosen)) select.value = chosen;
}

function draw() {
  const content = JSON.stringify([activeTypes(), state.progress?.relations, isFlat()]);
  if (content === drawn) return;
  drawn = content;
  const types = activeTypes();
  const attributeRows = types.flatMap((type) => Object.entries(type.attributes).map((entry) => attributeRow(type, ...entry)));
  redraw(byId("attribute-list"), ...attributeRows);
  redraw(byId("relation-list"), ...structure().relations.map(relationRow));
  redraw(byId("value-list"), ...types.map(valueMenu));
  offerTypes("attribute-type");
  offerTypes("relation-head", new Option("any type", ""));
  offerTypes("relation-tail", new Option("any type", ""));
  byId("structure").hidden = !types.length;
  if (hasBeenOpened || (isFlat() && !types.some((type) => type.value))) return;
  hasBeenOpened = true;
  byId("structure", HTMLDetailsElement).open = true;
}

async function addAttribute() {
  const type = byId("attribute-type", HTMLSelectElement).value;
  const [nameInput, choicesInput] = ["attribute-name", "attribute-choices"].map((id) => byId(id, HTMLInputElement));
  const name = tidyName(nameInput.value);
  const having = activeTypes().filter((other) => Object.hasOwn(other.attributes, name));
  if (having.some((other) => other.name === type)) throw new Error(`${type} has the attribute '${name}' already.`);
  const choices = choicesInput.value.trim() ? namesIn(choicesInput.value) : (having.at(0)?.attributes[name] ?? ["no", "yes"]);
  await add(name, ["add_attribute", type, name, choices], ["remove_attribute", type, name]);
  nameInput.value = "";
  choicesInput.value = "";
}

async function addRelation() {
  const nameInput = byId("relation-name", HTMLInputElement);
  const name = tidyName(nameInput.value);
  checkIsNoRelation(name);
  const [heads, tails] = ["relation-head", "relation-tail"].map((id) => [byId(id, HTMLSelectElement).value].filter(Boolean));
  await add(name, ["add_relation", name, heads, tails, 1], ["remove_relation", name]);
  nameInput.value = "";
}

subscribe(draw);
for (const [id, action] of Object.entries({ "add-attribute": addAttribute, "add-relation": addRelation })) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    afterwards(action);
  });
}
