// The widget for marking spans in a text. It knows nothing of the server or of the page's state: its owner gives
// it a passage to show, and is told of each edit. Spans and the selection count the text's characters.
import { Detailer } from "./detailer.js";
import { haveOverlap, isSameSpan, replacedBy, sizeOf, spansOn, withSpan, without } from "./edits.js";
import { act, redraw } from "./page.js";
import { followPointer } from "./pointer.js";
import { button, element, withSpans } from "./spans.js";
import { directionOf, lengthOf, partOf, segmentsOf } from "./text.js";
import { wordsOf } from "./words.js";

/** @import { Keys } from "./page.js" */
/** @import { Span } from "./spans.js" */
/** @import { Reason, Structure } from "./state.js" */
/** @import { Range } from "./text.js" */

/**
 * @typedef {object} Passage
 * @property {string} id The selection lasts for as long as this is the same.
 * @property {string} text
 * @property {Range[]} offsets Of its tokens.
 * @property {string | null} before Context, which is shown and cannot be marked.
 * @property {string | null} after
 * @property {Span[]} spans
 * @property {Span[]} [guesses] Those of the spans that are drawn as only suggested.
 * @property {Reason[]} reasons
 * @property {string[]} types Those that can be marked. A span of any other is fixed.
 * @property {string | undefined} newType That of a new span.
 * @property {string[]} palette
 * @property {Structure} structure
 * @property {boolean} [hasArrows] Whether its lines may be moved apart, for arrows between related spans.
 * @property {boolean} [isPhrase] Whether its context is a word on each side, which a click takes in and marks.
 */

/**
 * @typedef {object} Owner
 * @property {(spans: Span[]) => void} onEdit It keeps the spans, and shows the passage with them.
 * @property {() => void} [onSelect]
 * @property {() => void} [onMissingType] Words were marked while there is no type.
 * @property {(span: Span) => void} [onFixed] An edit was refused, since it touched this fixed span.
 * @property {() => void} [onEveryUse] The person wants to see all uses of the selected span's words.
 * @property {(step: number) => Promise<number | null>} [join] It shows the passage with the context before (-1) or
 *     after (1) taken in, and gives by how many characters the text has moved. Null is a refusal.
 */

/** @typedef {{card: HTMLElement, before: HTMLElement, text: HTMLElement, after: HTMLElement}} Elements */
/** @typedef {0 | 1} Side A span's start or its end. */

const START = 0;
const END = 1;
const PIXELS_THAT_ARE_NEAR = 90;
const PIXELS_THAT_ARE_NEAR_WITH_ARROWS = 220;
const HOW_TO_NEST = "Drag over the new span, or select it and press Space or a type's number. The others stay. Esc cancels.";

/** @type {Passage} */
const NOTHING = {
  id: "", text: "", offsets: [], before: null, after: null, spans: [], reasons: [], types: [], newType: undefined, palette: [],
  structure: { isNested: false, attributes: new Map(), relations: [] },
};

export class Marker {
  passage = NOTHING;
  /** @type {Range[]} */
  words = [];
  /** @type {HTMLElement[]} */
  wordNodes = [];
  /** @type {[anchor: number, head: number] | null} Each is a character of a word. */
  selection = null;
  /** @type {Range | null} What was last clicked or dragged over, until the keys take over. */
  pointedAt = null;
  /** @type {number | null} A character of the word that is shown letter by letter. */
  #spelledOut = null;
  /** Whether the next span goes inside or around those that it touches, and replaces none. */
  isNesting = false;
  /** @type {Range | null} Which of the spans on the selected word is meant, if not the innermost. */
  #meant = null;
  /** @type {HTMLElement[][]} The boxes of each span. */
  #boxes = [];
  #tools = element("div", "span-tools");

  /**
   * @param {Elements} elements The card holds the other three.
   * @param {Owner} owner
   */
  constructor(elements, owner) {
    this.elements = elements;
    this.owner = owner;
    this.detailer = new Detailer(this);
    elements.card.classList.add("marker");
    elements.card.append(this.#tools);
    followPointer(this);
    addEventListener("resize", () => this.#placeTools());
  }

  /** @param {Passage} passage */
  show(passage = NOTHING) {
    if (passage.id !== this.passage.id) {
      this.selection = null;
      this.pointedAt = null;
      this.#spelledOut = null;
      this.#meant = null;
      this.isNesting = false;
      this.detailer.head = null;
    }
    this.passage = passage;
    this.#draw();
  }

  /**
   * @param {boolean} shift
   * @returns {Keys}
   */
  keys(shift) {
    return {
      arrowleft: () => this.#move(-1, shift),
      arrowright: () => this.#move(1, shift),
      arrowup: () => this.#moveByLine(-1, shift),
      arrowdown: () => this.#moveByLine(1, shift),
      n: () => this.#moveToSpan(1),
      p: () => this.#moveToSpan(-1),
      ",": () => this.#resize(START, -1),
      ".": () => this.#resize(START, 1),
      " ": () => this.markSelection(this.selectedSpan && this.passage.newType),
      "+": () => this.beginNesting(),
      "=": () => this.beginNesting(),
      backspace: () => this.#removeSelected(),
      delete: () => this.#removeSelected(),
      x: () => this.#spellOut(),
      j: () => this.join(1),
      h: () => this.join(-1),
      escape: () => this.cancel(),
    };
  }

  /**
   * Gives the keys for attributes and relations, which come before those of the view.
   * @param {boolean} shift
   */
  firstKeys(shift) {
    return this.detailer.keys(shift);
  }

  // The selection

  /** @param {number} character */
  wordAt(character) {
    return Math.max(this.words.findLastIndex(([start]) => start <= character), 0);
  }

  /** @returns {Range | null} */
  get selectedRange() {
    if (!this.selection) return null;
    const first = this.words[this.wordAt(Math.min(...this.selection))];
    const last = this.words[this.wordAt(Math.max(...this.selection))];
    return [first[0], last[1]];
  }

  /** A span is selected when just one word is, and that lies in it. */
  get selectedSpan() {
    if (!this.selection || this.isNesting) return undefined;
    const [anchor, head] = this.selection.map((character) => this.wordAt(character));
    const spans = anchor === head ? this.spansAt(this.words[head][0]) : [];
    return spans.find((span) => this.#meant && isSameSpan(span, this.#meant)) ?? spans.at(0);
  }

  /**
   * Gives the spans on a character, from the innermost outward.
   * @param {number} character
   */
  spansAt(character) {
    return spansOn(this.passage.spans, [character, character + 1]).reverse().sort((a, b) => sizeOf(a) - sizeOf(b));
  }

  /**
   * @param {Range} span
   * @param {Range | null} pointedAt
   */
  selectSpan(span, pointedAt = null, character = span[START]) {
    this.#meant = span;
    this.setSelection([character, character], pointedAt);
  }

  /** Drops the selection, and a span or a relation that was begun. */
  cancel() {
    this.isNesting = false;
    this.detailer.head = null;
    this.setSelection(null);
  }

  beginNesting() {
    this.isNesting = true;
    this.detailer.head = null;
    if (this.selection) this.setSelection(this.selection);
    else this.#enter(1);
  }

  /**
   * @param {[anchor: number, head: number] | null} selection
   * @param {Range | null} pointedAt
   */
  setSelection(selection, pointedAt = null) {
    this.selection = selection;
    this.pointedAt = pointedAt;
    this.#drawSelection();
    this.owner.onSelect?.();
  }

  /**
   * @param {number} anchor
   * @param {number} head
   */
  #goTo(anchor, head = anchor) {
    this.setSelection([anchor, head]);
    this.wordNodes[this.wordAt(head)].scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {number} direction -1 is leftward.
   * @param {boolean} selects
   */
  #move(direction, selects) {
    const step = this.elements.text.dir === "rtl" ? -direction : direction;
    if (!this.selection) return this.#enter(step);
    if (selects && this.selectedSpan) return this.#resize(END, step);
    this.#meant = null;
    const [anchor, head] = this.selection;
    const newHead = this.words[this.wordAt(head) + step]?.[0] ?? head;
    this.#goTo(selects ? anchor : newHead, newHead);
  }

  /** @param {number} step Forward starts at the first word, and backward at the last. */
  #enter(step) {
    this.#goTo(this.words[step > 0 ? 0 : this.words.length - 1][0]);
  }

  /**
   * @param {number} step
   * @param {boolean} selects
   */
  #moveByLine(step, selects) {
    if (!this.selection) return this.#enter(step);
    const [anchor, head] = this.selection;
    const boxes = this.wordNodes.map((node) => node.getBoundingClientRect());
    const here = boxes[this.wordAt(head)];
    const beyond = boxes.filter((box) => step * (box.top - here.top) > here.height / 2);
    const nextTop = beyond.at(step > 0 ? 0 : -1)?.top;
    if (nextTop === undefined) return;
    const line = beyond.filter((box) => Math.abs(box.top - nextTop) < here.height / 2);
    const [nearest] = line.sort((a, b) => Math.abs(a.left - here.left) - Math.abs(b.left - here.left));
    const [newHead] = this.words[boxes.indexOf(nearest)];
    this.#goTo(selects ? anchor : newHead, newHead);
  }

  /**
   * Gives the span after (1) or before (-1) the selection, if there is one.
   * @param {number} step
   */
  spanAfter(step) {
    const spans = step > 0 ? this.passage.spans : this.passage.spans.toReversed();
    if (this.selectedSpan) return spans.at(spans.indexOf(this.selectedSpan) + 1);
    const here = this.selection?.[1];
    return spans.find(([start]) => here === undefined || step * (start - here) > 0);
  }

  /** @param {number} step */
  #moveToSpan(step) {
    const span = this.spanAfter(step) ?? this.passage.spans.at(step > 0 ? 0 : -1);
    if (!span) return;
    this.isNesting = false;
    this.#meant = span;
    this.#goTo(span[START]);
  }

  #spellOut() {
    if (!this.selection) return;
    const [start] = this.words[this.wordAt(this.selection[1])];
    const wordCount = this.words.length;
    this.#spelledOut = start;
    this.#draw();
    if (this.words.length === wordCount) {
      this.#spelledOut = null; // It was spelled out already.
      this.#draw();
    }
    this.#goTo(start);
  }

  // Edits

  /**
   * Says whether a range can be edited, and tells the owner if it cannot.
   * @param {Range} range
   */
  #mayEdit(range) {
    const fixed = spansOn(this.passage.spans, range).find((span) => this.#isFixed(span));
    if (fixed) this.owner.onFixed?.(fixed);
    return !fixed;
  }

  /** @param {Span} span */
  #isFixed(span) {
    return !this.passage.types.includes(span[2]);
  }

  /**
   * Makes a span, and says whether it could. Without `type`, one that widens or narrows a span keeps its type.
   * @param {Range} range
   * @param {string} [type]
   * @param {Span[]} replaced
   */
  mark(range, type, replaced = this.isNesting ? [] : replacedBy(this.passage.spans, range)) {
    const { spans, newType } = this.passage;
    type ??= replaced.length === 1 ? replaced[0][2] : newType;
    if (!type) this.owner.onMissingType?.();
    if (!type || !this.#mayEdit(range)) return false;
    /** @type {Span} */
    const span = [range[0], range[1], type];
    this.isNesting = false;
    this.#meant = span;
    if (this.selection) this.selection = [span[1] - 1, span[1] - 1];
    if (spans.some((other) => isSameSpan(other, span))) this.#drawSelection();
    else this.owner.onEdit(withSpan(spans, span, replaced));
    return true;
  }

  /** @param {string} [type] */
  markSelection(type) {
    const range = this.selectedSpan ?? this.selectedRange;
    if (range) this.mark(range, type);
  }

  /** @param {Range} range Given a span, it leaves those inside and around that. */
  remove(range) {
    const { spans } = this.passage;
    const touched = spansOn(spans, range);
    if (!touched.length || !this.#mayEdit(range)) return;
    const meant = touched.filter((span) => isSameSpan(span, range));
    this.owner.onEdit(without(spans, meant.length ? meant : touched));
  }

  #removeSelected() {
    const range = this.selectedSpan ?? this.selectedRange ?? (this.pointedAt && replacedBy(this.passage.spans, this.pointedAt).at(0));
    if (range) this.remove(range);
  }

  /**
   * Moves one side of the selected span by a word. Past the end of the text, it takes in the context.
   * @param {Side} side
   * @param {number} step
   * @returns {Promise<unknown> | void}
   */
  #resize(side, step) {
    const span = this.selectedSpan;
    if (!span) return;
    const outermost = this.wordAt(side === START ? span[START] : span[END] - 1);
    const word = this.words[outermost + step];
    if (!word) {
      const isOutward = step === (side === START ? -1 : 1);
      if (!isOutward || !this.passage[side === START ? "before" : "after"]) return;
      return this.join(step).then((shift) => shift !== null && this.#resize(side, step));
    }
    /** @type {Span} */
    const moved = side === START ? [word[START], span[END], span[2]] : [span[START], word[END], span[2]];
    const { spans, structure } = this.passage;
    const overrun = structure.isNested || haveOverlap(spans) ? [] : spansOn(spans, moved).filter((other) => other !== span);
    if (moved[START] < moved[END] && this.mark(moved, span[2], [span, ...overrun])) this.#goTo(word[START]);
  }

  /**
   * Takes in the context before (-1) or after (1), and gives by how many characters the text has moved.
   * @param {number} step
   */
  async join(step) {
    const { selection, isNesting } = this;
    const shift = (await this.owner.join?.(step)) ?? null;
    this.isNesting = isNesting;
    if (selection && shift !== null) this.setSelection([selection[0] + shift, selection[1] + shift]);
    return shift;
  }

  /**
   * Selects from a word of the text to one of its context, which is taken in. Says whether it could.
   * @param {number | null} start The character in the text. Without one, it selects the context's word alone.
   * @param {"before" | "after"} side
   * @param {number} startInContext
   */
  async selectIntoContext(start, side, startInContext) {
    const context = this.passage[side] ?? "";
    const oldText = this.passage.text;
    const shift = await this.join(side === "after" ? 1 : -1);
    if (shift === null) return false;
    const { text } = this.passage;
    const position = side === "after" ? text.indexOf(context, oldText.length) : partOf(text, [0, shift]).lastIndexOf(context);
    const inContext = lengthOf(text.slice(0, position)) + startInContext;
    this.setSelection([start === null ? inContext : start + shift, inContext]);
    return true;
  }

  // Drawing

  #draw() {
    const { text, offsets, spans, palette, guesses = [] } = this.passage;
    const characters = [...text];
    this.words = wordsOf(text, offsets, spans, this.#spelledOut);
    this.wordNodes = this.words.map(([start, end]) => wordNode("word", characters.slice(start, end).join(""), start));
    const gaps = this.words.map(([, end], i) => characters.slice(end, this.words[i + 1]?.[0]).join(""));
    /** @type {Span[]} */
    const spansInWords = spans.map(([start, end, type, details]) => [this.wordAt(start), this.wordAt(end - 1) + 1, type, details]);
    const pieces = this.wordNodes.map((node) => [node]);
    this.#boxes = spans.map(() => []);
    const nodes = withSpans(pieces, gaps, spansInWords, palette, (box, number) => {
      this.#boxes[number].push(box);
      box.classList.toggle("fixed", this.#isFixed(spans[number]));
      box.classList.toggle("guess", guesses.some((guess) => isSameSpan(guess, spans[number])));
    });
    this.elements.text.replaceChildren(...nodes);
    this.elements.text.dir = directionOf(text);
    this.detailer.draw();
    drawContext(this.elements.before, this.passage.before ?? "");
    drawContext(this.elements.after, this.passage.after ?? "");
    this.#drawSelection();
  }

  /** @param {Range} span */
  boxesOf(span) {
    return this.#boxes[this.passage.spans.findIndex((other) => isSameSpan(other, span))] ?? [];
  }

  /**
   * Gives the innermost span whose box holds a node.
   * @param {Element} node
   */
  spanAround(node) {
    const box = node.closest(".entity");
    return this.passage.spans.find((_, number) => this.#boxes[number].some((other) => other === box));
  }

  #drawSelection() {
    const [first, last] = this.selectedRange ?? [0, 0];
    this.words.forEach(([start], i) => this.wordNodes[i].classList.toggle("selected", first <= start && start < last));
    const span = this.selectedSpan;
    let tools = span && !this.#isFixed(span) ? this.#toolsFor(span) : [];
    if (this.detailer.head) tools = this.detailer.relatingTools(this.detailer.head);
    if (this.isNesting) tools = [element("p", "hint", HOW_TO_NEST)];
    redraw(this.#tools, ...tools);
    this.#tools.hidden = !tools.length || !this.selection;
    this.detailer.drawSelection();
    this.#placeTools();
  }

  /**
   * @param {string} label
   * @param {Side} side
   * @param {number} step
   */
  #resizeButton(label, side, step) {
    const resize = async () => {
      await this.#resize(side, step);
      this.setSelection(this.selection, this.selectedSpan); // The span is still pointed at, with its new ends.
    };
    return button(label, () => act(resize));
  }

  /** @param {Span} span */
  #toolsFor(span) {
    const buttons = [
      this.#resizeButton("Start earlier", START, -1),
      this.#resizeButton("Start later", START, 1),
      this.#resizeButton("End earlier", END, -1),
      this.#resizeButton("End later", END, 1),
      button("Remove", () => act(() => this.remove(span))),
    ];
    const { onEveryUse } = this.owner;
    if (onEveryUse) buttons.push(button("Every use", () => act(onEveryUse)));
    const types = element("select", "", ...this.passage.types.map((name) => new Option(name, name)));
    types.value = span[2];
    types.ariaLabel = "The span's type";
    types.addEventListener("change", () => {
      this.elements.text.focus({ preventScroll: true });
      act(() => this.mark(span, types.value));
    });
    const reason = this.passage.reasons.find((candidate) => isSameSpan(candidate, span));
    return [element("div", "row", types, ...buttons), this.detailer.toolsFor(span), reason ? element("p", "hint", reason[3]) : ""];
  }

  /** The tools go below the text if its end is near, where they hide no word of it, and else below their span. */
  #placeTools() {
    this.elements.card.style.minHeight = "";
    if (!this.selection || this.#tools.hidden) return;
    const span = this.selectedSpan;
    const spanBox = (span ? this.boxesOf(span)[0] : this.wordNodes[this.wordAt(this.selection[1])]).getBoundingClientRect();
    const cardBox = this.elements.card.getBoundingClientRect();
    const textBottom = this.wordNodes[this.wordNodes.length - 1].getBoundingClientRect().bottom;
    const near = this.elements.text.classList.contains("with-arrows") ? PIXELS_THAT_ARE_NEAR_WITH_ARROWS : PIXELS_THAT_ARE_NEAR;
    // The next click of one who relates or nests may be on any word.
    const isBelowText = textBottom - spanBox.bottom < near || this.detailer.head || this.isNesting;
    const listBottom = this.elements.text.querySelector(".relations")?.getBoundingClientRect().bottom;
    const top = isBelowText ? (listBottom ?? textBottom) : spanBox.bottom;
    const furthestLeft = cardBox.width - this.#tools.offsetWidth - 8;
    this.#tools.style.top = `${top - cardBox.top + 8}px`;
    this.#tools.style.left = `${Math.max(Math.min(spanBox.left - cardBox.left, furthestLeft), 4)}px`;
    this.elements.card.style.minHeight = `${this.#tools.offsetTop + this.#tools.offsetHeight + 8}px`;
    if (!this.detailer.head && !this.isNesting) this.#tools.scrollIntoView({ block: "nearest" });
  }
}

/**
 * @param {string} className
 * @param {string} text
 * @param {number} start
 */
function wordNode(className, text, start) {
  const node = element("span", className, text);
  node.dataset.start = String(start);
  return node;
}

/**
 * @param {HTMLElement} node
 * @param {string} text
 */
function drawContext(node, text) {
  node.replaceChildren(...segmentsOf(text, "word").map((word) => wordNode("", partOf(text, word), word[0])));
  node.dir = directionOf(text);
}
