// A document's passages on the page. One of them is active, and holds the marker. It knows nothing of the server.
import { Marker } from "./marker.js";
import { isBusy } from "./page.js";
import { areSameSpans, forReading, spansOf } from "./passages.js";
import { element } from "./spans.js";
import { palette, structure, typeNames } from "./state.js";
import { directionOf } from "./text.js";

/** @import { Owner } from "./marker.js" */
/** @import { Passage } from "./passages.js" */

/**
 * @typedef {object} Row
 * @property {Passage} passage
 * @property {HTMLElement} node
 * @property {boolean} wasSeen Whether it has been on the screen with the spans that it has now.
 * @property {number} suggestedAt After how many changes its suggestions were fetched, or -1 if they never were.
 */

export class Sheet {
  /** @type {Row[]} */
  rows = [];
  /** @type {Row | undefined} */
  active;
  /** When a passage on the screen last changed without the person's doing. */
  changedAt = 0;
  #list = element("div");
  #text = element("div");

  /**
   * @param {HTMLElement} card
   * @param {HTMLElement} bar It hides what is scrolled under it.
   * @param {Owner & {newType: () => string | undefined}} owner
   */
  constructor(card, bar, owner) {
    this.card = card;
    this.bar = bar;
    this.owner = owner;
    card.append(this.#list);
    this.#text.tabIndex = -1;
    // The neighbours are on the page already, so the marker's own context is left off it.
    this.marker = new Marker({ card, before: element("p"), text: this.#text, after: element("p") }, owner);
    // This comes before the marker's listener, which then finds its own words under the pointer.
    card.addEventListener("pointerdown", (event) => this.#activateUnder(event), { capture: true });
  }

  /**
   * Shows these passages. What was read and suggested stays so, where no answer has changed.
   * @param {Passage[]} passages
   */
  show(passages) {
    const earlier = new Map(this.rows.map((row) => [row.passage.id, row]));
    this.active = undefined;
    this.marker.show();
    this.rows = passages.map((passage) => {
      const known = earlier.get(passage.id);
      const isSame = known?.passage.version === passage.version && areSameSpans(known.passage.marks, passage.marks);
      const keepsGuesses = isSame && !passage.isAnswered && known.suggestedAt >= 0;
      const shown = keepsGuesses ? { ...passage, guesses: known.passage.guesses } : passage;
      const wasSeen = Boolean(known?.wasSeen && areSameSpans(spansOf(known.passage), spansOf(shown)));
      return { passage: shown, node: element("div", "passage"), wasSeen, suggestedAt: keepsGuesses ? known.suggestedAt : -1 };
    });
    const fragment = new DocumentFragment();
    for (const row of this.rows) {
      this.#draw(row);
      fragment.append(row.node);
    }
    this.#list.replaceChildren(fragment);
  }

  get activeNumber() {
    return this.active ? this.rows.indexOf(this.active) : -1;
  }

  /** @param {Row} row */
  activate(row) {
    const earlier = this.active;
    this.active = row;
    if (earlier && earlier !== row) this.#draw(earlier);
    this.#draw(row);
  }

  /**
   * @param {Row | undefined} row
   * @param {ScrollLogicalPosition} block
   */
  goTo(row, block = "nearest") {
    if (!row) return;
    this.activate(row);
    row.node.scrollIntoView({ block });
    this.noteWhatIsSeen();
  }

  /**
   * @param {Row} row
   * @param {Passage} passage
   */
  replace(row, passage) {
    const hasOtherSpans = !areSameSpans(spansOf(row.passage), spansOf(passage));
    const looksSame = !hasOtherSpans && row.passage.isAnswered === passage.isAnswered && row.passage.id === passage.id;
    row.passage = passage;
    if (hasOtherSpans) row.wasSeen = false;
    if (!looksSame) this.#draw(row);
  }

  /**
   * Puts one passage in the place of the active one and its neighbour.
   * @param {Row} neighbour
   * @param {Passage} joined
   */
  join(neighbour, joined) {
    this.rows = this.rows.filter((row) => row !== neighbour);
    neighbour.node.remove();
    if (this.active) this.replace(this.active, joined);
  }

  /** @param {number} screensAhead So many screens below this one count too. */
  rowsInView(screensAhead = 0) {
    if (!this.card.offsetParent) return [];
    const top = this.bar.getBoundingClientRect().bottom;
    const first = this.#countWhile((box) => box.bottom <= top);
    return this.rows.slice(first, this.#countWhile((box) => box.top < innerHeight * (1 + screensAhead)));
  }

  noteWhatIsSeen() {
    for (const row of this.rowsInView()) row.wasSeen = true;
  }

  /** @param {(box: DOMRect) => boolean} holds It holds for the first rows, and for none after them. */
  #countWhile(holds) {
    let low = 0;
    let high = this.rows.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (holds(this.rows[middle].node.getBoundingClientRect())) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {PointerEvent} event */
  #activateUnder({ target }) {
    const node = target instanceof Element && target.closest(".passage");
    const row = this.rows.find((candidate) => candidate.node === node);
    if (row && row !== this.active && !isBusy()) this.activate(row);
  }

  /** @param {Row} row */
  #draw(row) {
    const { node, passage } = row;
    node.dir = directionOf(passage.text);
    node.classList.toggle("answered", passage.isAnswered);
    node.classList.toggle("paragraph", passage.startsParagraph);
    node.ariaCurrent = row === this.active ? "true" : null;
    if (row !== this.active) return node.replaceChildren(forReading(passage));
    if (this.#text.parentNode !== node) node.replaceChildren(this.#text);
    const number = this.activeNumber;
    this.marker.show({
      ...passage,
      spans: spansOf(passage),
      before: this.rows[number - 1]?.passage.text ?? null,
      after: this.rows[number + 1]?.passage.text ?? null,
      reasons: [],
      types: typeNames(),
      newType: this.owner.newType(),
      palette: palette(),
      structure: structure(),
    });
  }
}
