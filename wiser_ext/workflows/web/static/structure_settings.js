// The part of the view of types in which attributes, their choices, relation types and values are changed.
import { afterwards, redraw } from "./page.js";
import { button, byId, coloured, element } from "./spans.js";
import { activeTypes, isFlat, palette, state, structure, subscribe, typeNames } from "./state.js";
import { changeStructure, tidyName } from "./type_changes.js";

/** @import { EntityType, RelationType } from "./state.js" */

const VALUES = ["date", "money", "number", "quantity"];
const WIDEST_WINDOW = 20;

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
 * @param {EntityType} type
 * @param {string} name
 * @param {string[]} choices
 */
function attributeRow(type, name, choices) {
  const restore = /** @type {const} */ (["add_attribute", type.name, name, choices]);
  const nameField = field(`Name of the attribute ${name}`, name, (to) =>
    changeStructure(`renaming ${name}`, `Renamed ${name} to ${to}`, ["rename_attribute", name, to], ["rename_attribute", to, name]),
  );
  nameField.className = "name";
  const choiceFields = choices.map((choice) => {
    /** @param {string} to */
    const rename = async (to) => {
      if (choices.includes(to)) throw new Error(`${name} has the choice '${to}' already.`);
      await changeStructure(`renaming ${choice}`, `Renamed ${choice} to ${to}`, ["rename_choice", name, choice, to], ["rename_choice", name, to, choice]);
    };
    const remove = () => changeStructure(`removing ${choice}`, `Removed ${choice}`, ["remove_choice", name, choice], restore);
    const remover = choices.length > 2 ? actionButton("×", `Remove the choice ${choice}`, remove) : "";
    return element("span", "pill", field(`The choice ${choice} of ${name}`, choice, rename), remover);
  });
  const addField = field(`Another choice for ${name}`, "", async (choice) => {
    if (choices.includes(choice)) throw new Error(`${name} has the choice '${choice}' already.`);
    await changeStructure(`adding ${choice}`, `Added the choice ${choice}`, ["add_attribute", type.name, name, [choice]], ["remove_choice", name, choice]);
  });
  addField.placeholder = "Another choice";
  const remove = () => changeStructure(`removing ${name}`, `Removed ${name}. Its answers are kept.`, ["remove_attribute", type.name, name], restore);
  const remover = Object.assign(actionButton("Remove", `Remove ${name} from ${type.name}`, remove), { className: "end" });
  return element("div", "structure-row", element("div", "row", typeLabel(type.name), nameField, ...choiceFields, addField, remover));
}

/** @param {RelationType} relation */
function relationRow(relation) {
  const { name } = relation;
  /** @type {(relation: RelationType) => unknown[]} */
  const settingsOf = ({ heads, tails, window }) => [name, heads.filter(isActive), tails.filter(isActive), window];
  /** @param {Partial<RelationType>} changes */
  const change = (changes) =>
    changeStructure(`changing ${name}`, `Changed ${name}`, ["change_relation", ...settingsOf({ ...relation, ...changes })], ["change_relation", ...settingsOf(relation)]);
  /** @param {"heads" | "tails"} end */
  function endFields(end) {
    const chosen = relation[end].filter(isActive);
    const pills = chosen.map((type) => {
      const others = chosen.filter((other) => other !== type);
      return element("span", "pill", typeLabel(type), actionButton("×", `Take ${type} from the ${end} of ${name}`, () => change({ [end]: others })));
    });
    const options = asOptions(typeNames().filter((type) => !chosen.includes(type)));
    const label = `A type for the ${end} of ${name}`;
    return [...pills, menu(label, [[chosen.length ? "or…" : "any type", ""], ...options], "", (type) => change({ [end]: [...chosen, type] }))];
  }
  const nameField = field(`Name of the relation ${name}`, name, async (to) => {
    if (structure().relations.some((other) => other.name === to)) throw new Error(`There is a relation '${to}' already.`);
    await changeStructure(`renaming ${name}`, `Renamed ${name} to ${to}`, ["rename_relation", name, to], ["rename_relation", to, name]);
  });
  nameField.className = "name";
  const windows = Array.from({ length: WIDEST_WINDOW }, (_, i) => /** @type {[string, string]} */ ([i ? `${i + 1} sentences` : "1 sentence", `${i + 1}`]));
  const windowMenu = menu(`Window of ${name}`, windows, String(relation.window), (chosen) => change({ window: Number(chosen) }));
  const remove = () =>
    changeStructure(`removing ${name}`, `Removed ${name}. Its answers are kept.`, ["remove_relation", name], ["add_relation", ...settingsOf(relation)]);
  const remover = Object.assign(actionButton("Remove", `Remove the relation ${name}`, remove), { className: "end" });
  const ends = ["from", ...endFields("heads"), "to", ...endFields("tails")];
  return element("div", "structure-row", element("div", "row", nameField, ...ends, "within", windowMenu, remover));
}

/** @param {string} name */
const isActive = (name) => typeNames().includes(name);

/** @param {EntityType} type */
function valueMenu({ name, value }) {
  /** @param {string} kind */
  const declare = (kind) =>
    changeStructure(`the value of ${name}`, `${name} is read as ${kind || "words"}`, ["with_value", name, kind || null], ["with_value", name, value]);
  return element("label", "", typeLabel(name), " ", menu(`Value of ${name}`, [["words", ""], ...asOptions(VALUES)], value ?? "", declare));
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
  if (!hasBeenOpened && (!isFlat() || types.some((type) => type.value))) hasBeenOpened = byId("structure", HTMLDetailsElement).open = true;
}

async function addAttribute() {
  const type = byId("attribute-type", HTMLSelectElement).value;
  const [nameInput, choicesInput] = ["attribute-name", "attribute-choices"].map((id) => byId(id, HTMLInputElement));
  const name = tidyName(nameInput.value);
  const having = activeTypes().filter((other) => Object.hasOwn(other.attributes, name));
  if (having.some((other) => other.name === type)) throw new Error(`${type} has the attribute '${name}' already.`);
  const choices = choicesInput.value.trim() ? namesIn(choicesInput.value) : (having.at(0)?.attributes[name] ?? ["no", "yes"]);
  await changeStructure(`adding ${name}`, `Added ${name} to ${type}`, ["add_attribute", type, name, choices], ["remove_attribute", type, name]);
  nameInput.value = "";
  choicesInput.value = "";
}

async function addRelation() {
  const nameInput = byId("relation-name", HTMLInputElement);
  const name = tidyName(nameInput.value);
  if (structure().relations.some((other) => other.name === name)) throw new Error(`There is a relation '${name}' already.`);
  const [heads, tails] = ["relation-head", "relation-tail"].map((id) => [byId(id, HTMLSelectElement).value].filter(Boolean));
  await changeStructure(`adding ${name}`, `Added the relation ${name}`, ["add_relation", name, heads, tails, 1], ["remove_relation", name]);
  nameInput.value = "";
}

subscribe(draw);
for (const [id, add] of Object.entries({ "add-attribute": addAttribute, "add-relation": addRelation })) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    afterwards(add);
  });
}
