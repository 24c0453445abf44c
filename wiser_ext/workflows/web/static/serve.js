// The page of `wiser serve`, on which a person tries the tagger.
import { byId, element, entity, withSpans } from "./spans.js";

/** @import { Span } from "./spans.js" */

/**
 * @typedef {object} Tagged
 * @property {string} text
 * @property {string[]} tokens
 * @property {[number, number][]} token_offsets
 * @property {Span[]} predicted_spans
 * @property {string[]} predicted_texts
 * @property {number[]} predicted_confidences
 * @property {Record<string, string>[]} [predicted_attributes]
 * @property {unknown[]} [predicted_values]
 * @property {[head: number, tail: number, type: string, confidence: number][]} [predicted_relations]
 */

const tokenField = byId("token", HTMLInputElement);

/** @type {string[]} */
let types = [];

function drawCall() {
  const token = tokenField.hidden ? "" : ' -H "Authorization: Bearer $WISER_TOKEN"';
  const address = new URL("tag", location.href);
  byId("call").textContent = `curl ${address} -H 'Content-Type: application/json'${token} \\\n  -d '{"texts": ["Your text."]}'`;
}

/** @param {number} probability */
const percent = (probability) => `${Math.round(100 * probability)}%`;

/**
 * A span's attributes and value, in brackets, if it has any.
 * @param {Tagged} tagged
 * @param {number} place
 */
function detailsOf(tagged, place) {
  const details = Object.entries(tagged.predicted_attributes?.[place] ?? {}).map(([name, choice]) => `${name}: ${choice}`);
  const value = tagged.predicted_values?.[place] ?? null;
  if (value !== null) details.push(`value: ${typeof value === "object" ? Object.values(value).filter((part) => part !== null).join(" ") : value}`);
  return details.length ? ` (${details.join(", ")})` : "";
}

/** @param {Tagged} tagged */
function drawTagged(tagged) {
  const offsets = tagged.token_offsets;
  const characters = [...tagged.text]; // Offsets count characters, and not UTF-16 units.
  const gaps = offsets.map(([, end], i) => characters.slice(end, offsets[i + 1]?.[0] ?? end).join(""));
  const pieces = tagged.tokens.map((token) => [token]);
  byId("tagged").replaceChildren(...withSpans(pieces, gaps, tagged.predicted_spans, types));
  const texts = tagged.predicted_texts;
  const confidences = texts.map((text, i) => `${text} ${percent(tagged.predicted_confidences[i])}${detailsOf(tagged, i)}`);
  byId("confidences").textContent = confidences.join(" · ") || "No entities.";
  const drawSpan = (/** @type {number} */ place) => entity(tagged.predicted_spans[place][2], types, element("bdi", "", texts[place]));
  const relations = (tagged.predicted_relations ?? []).map(([head, tail, type, confidence]) =>
    element("li", "", drawSpan(head), " ", element("bdi", "", type), " → ", drawSpan(tail), ` ${percent(confidence)}`),
  );
  byId("relations").replaceChildren(...relations);
  byId("relations").hidden = !relations.length;
}

/** @returns {Promise<Tagged>} */
async function requestTags() {
  const token = tokenField.value.trim();
  const wrongToken = "That token is wrong. Give the one that the server was started with.";
  if (/[^ -~]/.test(token)) throw new Error(wrongToken); // No header could hold it.
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const body = JSON.stringify({ texts: [byId("text", HTMLTextAreaElement).value] });
  const reply = await fetch("tag", { method: "POST", headers, body }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (reply.status === 401) {
    tokenField.hidden = false;
    drawCall();
    throw new Error(token ? wrongToken : "This server needs its token.");
  }
  const content = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(content.error ?? `The server failed with status ${reply.status}.`);
  return content.documents[0];
}

async function tag() {
  const problem = await requestTags().then(drawTagged, (error) => error.message);
  byId("notice").textContent = problem ?? "";
  byId("notice").hidden = !problem;
  byId("result").hidden = Boolean(problem);
}

async function start() {
  const health = await (await fetch("health")).json();
  types = health.types;
  tokenField.hidden = !health.needs_token;
  drawCall();
  byId("known").replaceChildren("Finds ", ...types.flatMap((name) => [entity(name, types), " "]));
}

byId("tag").addEventListener("click", tag);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey || event.target === tokenField)) tag();
});
start();
