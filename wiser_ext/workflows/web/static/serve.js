// The page of `wiser serve`, on which a person tries the tagger.
import { byId, entity, withSpans } from "./spans.js";

/** @import { Span } from "./spans.js" */

/**
 * @typedef {object} Tagged
 * @property {string} text
 * @property {string[]} tokens
 * @property {[number, number][]} token_offsets
 * @property {Span[]} predicted_spans
 * @property {string[]} predicted_texts
 * @property {number[]} predicted_confidences
 */

const tokenField = byId("token", HTMLInputElement);

/** @type {string[]} */
let types = [];

function drawCall() {
  const token = tokenField.hidden ? "" : ' -H "Authorization: Bearer $WISER_TOKEN"';
  const address = new URL("tag", location.href);
  byId("call").textContent = `curl ${address} -H 'Content-Type: application/json'${token} \\\n  -d '{"texts": ["Your text."]}'`;
}

/** @param {Tagged} tagged */
function drawTagged(tagged) {
  const offsets = tagged.token_offsets;
  const characters = [...tagged.text]; // Offsets count characters, and not UTF-16 units.
  const gaps = offsets.map(([, end], i) => characters.slice(end, offsets[i + 1]?.[0] ?? end).join(""));
  const pieces = tagged.tokens.map((token) => [token]);
  byId("tagged").replaceChildren(...withSpans(pieces, gaps, tagged.predicted_spans, types));
  const confidences = tagged.predicted_texts.map((text, i) => `${text} ${Math.round(100 * tagged.predicted_confidences[i])}%`);
  byId("confidences").textContent = confidences.join(" · ") || "No entities.";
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
