// The sentences around the one in the queue, with their spans. They are for reading, and are never answered.
import { forReading } from "./passages.js";
import { onPress, report } from "./page.js";
import { api } from "./server.js";
import { byId, element } from "./spans.js";
import { state, subscribe } from "./state.js";

/** @import { Passage } from "./passages.js" */

const SIDES = ["before", "after"];

let areWanted = false;
/** What they were fetched for. */
let fetchedFor = "";

export function toggleSurroundings() {
  areWanted = !areWanted;
  draw();
}

function draw() {
  const isOnFewWords = Boolean(state.question?.phrase || state.question?.uses);
  const id = areWanted && !isOnFewWords ? state.sentence?.id : undefined;
  byId("show-surroundings").hidden = isOnFewWords;
  byId("show-surroundings").ariaPressed = String(areWanted);
  byId("around").hidden = !state.sentence;
  const wantedFor = id ? JSON.stringify([id, state.sentence?.version, state.progress?.schema]) : "";
  if (wantedFor === fetchedFor) return;
  fetchedFor = wantedFor;
  fill(null);
  if (id) api(`surroundings?${new URLSearchParams({ id })}`).then((sides) => fetchedFor === wantedFor && fill(sides), report);
}

/** @param {Record<string, Passage[]> | null} sides */
function fill(sides) {
  for (const side of SIDES) {
    const lines = sides?.[side].map((passage) => element("p", "", forReading(passage))) ?? [];
    byId(`surroundings-${side}`).replaceChildren(...lines);
    byId(side).hidden = Boolean(sides);
  }
  if (sides && !sides.before.length && !sides.after.length) {
    byId("surroundings-after").append(element("p", "hint", "This sentence is all of its document."));
  }
  if (sides) byId("sentence").scrollIntoView({ block: "nearest" });
}

subscribe(draw);
onPress("show-surroundings", toggleSurroundings);
