// @ts-nocheck
import { byId, entity, withSpans } from "./spans.js";

let types = [];
fetch("health").then((reply) => reply.json()).then((health) => {
  types = health.types;
  byId("token").hidden = !health.needs_token;
  showCall();
  byId("known").replaceChildren("Finds ", ...types.flatMap((name) => [entity(name, types), " "]));
});

function showCall() {
  const token = byId("token").hidden ? "" : ' -H "Authorization: Bearer $WISER_TOKEN"';
  byId("call").textContent = `curl ${new URL("tag", location.href)} -H 'Content-Type: application/json'${token} \\\n  -d '{"texts": ["Your text."]}'`;
}

function draw({ text, tokens, token_offsets: offsets, predicted_spans: spans, predicted_texts: texts, predicted_confidences: confidences }) {
  const characters = [...text]; // Offsets count characters, and not UTF-16 units.
  const gaps = offsets.map(([, end], i) => characters.slice(end, offsets[i + 1]?.[0] ?? end).join(""));
  byId("tagged").replaceChildren(...withSpans(tokens.map((token) => [token]), gaps, spans, types));
  byId("confidences").textContent = texts.map((found, i) => `${found} ${Math.round(100 * confidences[i])}%`).join(" · ") || "No entities.";
}

async function tag() {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${byId("token").value}` };
  const reply = await fetch("tag", { method: "POST", headers, body: JSON.stringify({ texts: [byId("text").value] }) }).catch(() => null);
  const content = reply ? await reply.json() : { error: "The server does not answer." };
  if (reply?.status === 401) {
    byId("token").hidden = false;
    content.error = "This server needs its token.";
  }
  Object.assign(byId("notice"), { hidden: !content.error, textContent: content.error ?? "" });
  byId("result").hidden = Boolean(content.error);
  if (!content.error) draw(content.documents[0]);
  showCall();
}

byId("tag").addEventListener("click", tag);
document.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey || event.target.id === "token") && tag());
