// The part of a marker that sets its spans' attributes and relates them. In a task with neither, it does nothing.
import { haveOverlap, isSameSpan, linksOf, withChangedDetails } from "./edits.js";
import { act, notify } from "./page.js";
import { arrowDrawing, relationList, relationName } from "./relations.js";
import { button, element } from "./spans.js";
import { partOf } from "./text.js";

/** @import { Marker } from "./marker.js" */
/** @import { Keys } from "./page.js" */
/** @import { Child, Link, Span } from "./spans.js" */
/** @import { Range } from "./text.js" */

const MOST_KEYS = 9;
/** More arrows than this are hard to follow, so only those of the span that is pointed at or selected are drawn. */
const MOST_ARROWS = 8;
/** A passage with more spans is kept short, and has no space for arrows. */
const MOST_SPANS_WITH_ARROWS = 40;

/** The relation that was last chosen from one type to another. */
const lastChosen = /** @type {Map<string, string>} */ (new Map());

/**
 * @param {number} place
 * @param {string} [modifier]
 */
const keyAt = (place, modifier = "") => (place < MOST_KEYS ? element("kbd", "", `${modifier}${place + 1}`) : "");

export class Detailer {
  /** @type {Span | null} Where the relation starts whose other end is being chosen. */
  head = null;

  /** @param {Marker} marker */
  constructor(marker) {
    this.marker = marker;
    const { text } = marker.elements;
    new ResizeObserver(() => this.#drawArrows()).observe(text);
    text.addEventListener("pointerover", ({ target }) => this.#drawArrows(target instanceof Element ? marker.spanAround(target) : undefined));
  }

  /**
   * @param {boolean} shift
   * @returns {Keys}
   */
  keys(shift) {
    const { head } = this;
    const span = this.marker.selectedSpan;
    /** @type {Keys} */
    const actions = {};
    if (head) {
      for (let place = 0; place < MOST_KEYS; place++) {
        const name = span && this.#namesBetween(head, span)[place];
        actions[place + 1] = () => name && this.#finish(name);
      }
      for (const key of ["-", " ", "enter"]) actions[key] = () => this.#finish();
      for (const key of ["0", "backspace", "delete"]) actions[key] = () => this.#finish(null);
    } else if (span) {
      if (shift) this.#attributesOf(span).forEach(([name], place) => (actions[place + 1] = () => this.#chooseNext(span, name)));
      if (this.marker.passage.structure.relations.length) actions["-"] = () => this.#begin(span);
    }
    return actions;
  }

  // Attributes

  /** @param {Span} span */
  #attributesOf(span) {
    return Object.entries(this.marker.passage.structure.attributes.get(span[2]) ?? {});
  }

  /**
   * @param {Span} span
   * @param {string} name
   */
  #choicesFor(span, name) {
    const choices = new Map(this.#attributesOf(span)).get(name) ?? [];
    return { choices, chosen: new Map(Object.entries(span[3]?.attributes ?? {})).get(name) ?? choices[0] };
  }

  /**
   * @param {Span} span
   * @param {string} name
   * @param {string} choice
   */
  #choose(span, name, choice) {
    const { choices, chosen } = this.#choicesFor(span, name);
    if (choice === chosen) return;
    const others = Object.entries(span[3]?.attributes ?? {}).filter(([other]) => other !== name);
    const attributes = Object.fromEntries(choice === choices[0] ? others : [...others, [name, choice]].sort());
    this.marker.owner.onEdit(withChangedDetails(this.marker.passage.spans, span, () => ({ attributes })));
  }

  /**
   * @param {Span} span
   * @param {string} name
   */
  #chooseNext(span, name) {
    const { choices, chosen } = this.#choicesFor(span, name);
    this.#choose(span, name, choices[(choices.indexOf(chosen) + 1) % choices.length]);
  }

  // Relations

  /**
   * Gives the types of relation that may lead from one span to another.
   * @param {Range} head
   * @param {Range} tail
   */
  #namesFrom(head, tail) {
    /** @type {(types: string[], span: Range) => boolean} */
    const allow = (types, span) => !types.length || types.includes(span[2]);
    const fitting = this.marker.passage.structure.relations.filter(({ heads, tails }) => allow(heads, head) && allow(tails, tail));
    return isSameSpan(head, tail) ? [] : fitting.map(({ name }) => name);
  }

  /**
   * Gives two spans as head and tail. They are turned round if no relation leads the other way.
   * @param {Span} first
   * @param {Span} second
   * @returns {[head: Span, tail: Span]}
   */
  #directed(first, second) {
    return this.#namesFrom(first, second).length ? [first, second] : [second, first];
  }

  /**
   * @param {Span} first
   * @param {Span} second
   */
  #namesBetween(first, second) {
    return this.#namesFrom(...this.#directed(first, second));
  }

  /**
   * Relates two spans, in place of how they were related. Without `name`, a pair that is related gets the next type.
   * @param {Span} first
   * @param {Span} second
   * @param {string | null} [name] Null removes the relations between them.
   */
  relate(first, second, name) {
    if (isSameSpan(first, second)) return;
    const [head, tail] = this.#directed(first, second);
    const names = this.#namesFrom(head, tail);
    if (name !== null && !names.length) return notify(`No relation joins ${first[2]} and ${second[2]}. Press E to allow one.`);
    const present = linksOf(head).find((link) => isSameSpan(link, tail))?.[3];
    const pair = JSON.stringify([head[2], tail[2]]);
    const usual = names.find((other) => other === lastChosen.get(pair)) ?? names[0];
    if (name === undefined) name = present ? names[(names.indexOf(present) + 1) % names.length] : usual;
    if (name === present) return;
    // The same relation the other way round is taken for a slip.
    let spans = this.#unlinked(this.#unlinked(this.marker.passage.spans, head, tail), tail, head, name ?? undefined);
    if (name !== null) spans = this.#linked(spans, head, tail, name);
    this.marker.owner.onEdit(spans);
  }

  /**
   * @param {Span[]} spans
   * @param {Range} head
   * @param {Range} tail
   * @param {string} name
   */
  #linked(spans, head, tail, name) {
    lastChosen.set(JSON.stringify([head[2], tail[2]]), name);
    /** @type {Link} */
    const link = [tail[0], tail[1], tail[2], name];
    const others = this.#unlinked(spans, head, tail, name);
    return withChangedDetails(others, head, (span) => ({ links: [...linksOf(span), link].sort((a, b) => a[0] - b[0]) }));
  }

  /**
   * @param {Span[]} spans
   * @param {Range} head
   * @param {Range} tail
   * @param {string} [name] Without it, the relations of all types go.
   */
  #unlinked(spans, head, tail, name) {
    /** @param {Link} link */
    const stays = (link) => !isSameSpan(link, tail) || (name !== undefined && link[3] !== name);
    return withChangedDetails(spans, head, (span) => ({ links: linksOf(span).filter(stays) }));
  }

  /** @param {Span} span */
  #begin(span) {
    this.head = span;
    this.marker.selectSpan(span);
  }

  /** @param {string | null} [name] */
  #finish(name) {
    const tail = this.marker.selectedSpan;
    const head = this.marker.passage.spans.find((span) => this.head && isSameSpan(span, this.head));
    this.head = null;
    if (head && tail) this.relate(head, tail, name);
    if (head) this.marker.selectSpan(head); // It often has more relations to come.
  }

  // Drawing

  /** Adds the list of relations to the text, which the marker has just drawn. */
  draw() {
    const { text, spans, palette, structure, hasArrows } = this.marker.passage;
    const node = this.marker.elements.text;
    node.classList.toggle("with-arrows", Boolean(hasArrows && structure.relations.length && spans.length <= MOST_SPANS_WITH_ARROWS));
    node.append(...relationList(text, spans, palette, (head, link, tail) => this.#itemOf(head, link, tail)));
  }

  /**
   * @param {Span} head
   * @param {Link} link
   * @param {HTMLElement} tail
   */
  #itemOf(head, link, tail) {
    const { marker } = this;
    const others = () => this.#unlinked(marker.passage.spans, head, link, link[3]);
    const names = new Set([...this.#namesFrom(head, link), link[3]]);
    const name = relationName(link);
    if (names.size > 1) {
      const menu = element("select", "", ...[...names].map((option) => new Option(option, option)));
      menu.value = link[3];
      menu.ariaLabel = "The relation's type";
      menu.addEventListener("change", () => {
        marker.elements.text.focus({ preventScroll: true });
        act(() => marker.owner.onEdit(this.#linked(others(), head, link, menu.value)));
      });
      name.append(menu);
    }
    const remove = button("", (event) => event.detail < 2 && act(() => marker.owner.onEdit(others())));
    remove.title = "Remove this relation";
    const item = element("span", "relation", name, tail, remove);
    item.addEventListener("pointerenter", () => this.light([head, link]));
    item.addEventListener("pointerleave", () => this.drawSelection());
    return item;
  }

  /**
   * Gives the relations, or only those from and to one span.
   * @param {Span} [end]
   */
  #pairs(end) {
    const pairs = this.marker.passage.spans.flatMap((head) => linksOf(head).map((link) => /** @type {[Span, Link]} */ ([head, link])));
    return end ? pairs.filter((pair) => pair.some((span) => isSameSpan(span, end))) : pairs;
  }

  /** Shows which span is selected, and what it is related to. */
  drawSelection() {
    const { spans, structure } = this.marker.passage;
    const selected = this.marker.selectedSpan;
    const isPlain = !structure.relations.length && !haveOverlap(spans);
    if (this.head) this.light(selected ? [this.head, selected] : [this.head]);
    else this.light(selected && !isPlain ? [selected, ...this.#pairs(selected).flat()] : []);
    this.#drawArrows();
  }

  /** @param {Span} [pointedAt] */
  #drawArrows(pointedAt) {
    const node = this.marker.elements.text;
    node.querySelector(".arrows")?.remove();
    if (!node.classList.contains("with-arrows")) return;
    const pairs = this.#pairs();
    const meant = pointedAt ?? this.marker.selectedSpan;
    const all = pairs.length <= MOST_ARROWS && this.#arrowsFor(pairs);
    node.append(all || (meant && this.#arrowsFor(this.#pairs(meant))) || "");
  }

  /** @param {Range[]} spans These stand out, and no others. */
  light(spans) {
    for (const box of this.marker.elements.text.querySelectorAll(".lit")) box.classList.remove("lit");
    for (const box of spans.flatMap((span) => this.marker.boxesOf(span))) box.classList.add("lit");
  }

  /** @param {[Span, Link][]} pairs */
  #arrowsFor(pairs) {
    const arrows = pairs.flatMap(([span, link]) => {
      const [head, tail] = [span, link].map((end) => this.marker.boxesOf(end)[0]?.getClientRects()[0]);
      return head && tail ? [{ head, tail, name: link[3] }] : [];
    });
    return arrowDrawing(arrows, this.marker.elements.text.getBoundingClientRect());
  }

  /**
   * @param {Span} span
   * @returns {Child}
   */
  toolsFor(span) {
    /** @type {HTMLElement[]} */
    const tools = this.#attributesOf(span).map(([name, choices], place) => {
      const buttons = choices.map((choice) => {
        const node = button(choice, () => act(() => this.#choose(span, name, choice)));
        node.ariaPressed = String(choice === this.#choicesFor(span, name).chosen);
        return node;
      });
      const group = element("span", "choices", element("bdi", "", name), keyAt(place, "Shift "), ...buttons);
      return Object.assign(group, { role: "group", ariaLabel: name });
    });
    const { isNested, relations } = this.marker.passage.structure;
    if (relations.length) tools.push(button(["Relate to…", element("kbd", "", "-")], () => act(() => this.#begin(span))));
    if (isNested || tools.length) {
      tools.push(button(["Nest a span…", element("kbd", "", "+")], () => act(() => this.marker.beginNesting())));
    }
    return tools.length ? element("div", "row", ...tools) : "";
  }

  /**
   * @param {Span} head
   * @returns {Child[]}
   */
  relatingTools(head) {
    const tail = this.marker.selectedSpan;
    /** @param {Span} span */
    const wordsOf = (span) => element("b", "", element("bdi", "", partOf(this.marker.passage.text, span)));
    if (!tail || isSameSpan(head, tail)) {
      return [element("p", "hint", "Relate ", wordsOf(head), " to which span? Click it, or go there with N and P. Esc cancels.")];
    }
    const buttons = this.#namesBetween(head, tail).map((name, place) => button([name, keyAt(place)], () => act(() => this.#finish(name))));
    const none = button(["No relation", element("kbd", "", "0")], () => act(() => this.#finish(null)));
    return [element("div", "row", element("span", "", wordsOf(head), " to ", wordsOf(tail), ":"), ...buttons, none)];
  }
}
