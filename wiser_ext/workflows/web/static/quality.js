// The scores, the contradictions and the rules.
// @ts-nocheck
import { openSentence } from "./correct.js";
import { isOpen, percent, redraw, report } from "./page.js";
import { api } from "./server.js";
import { button, byId, element, entity } from "./spans.js";
import { palette } from "./state.js";

const MOST_CONTRADICTIONS = 30, MOST_USES = 5;
let qualityTimer;

const numberCell = (...content) => element("td", "number", ...content);
const scoreCell = (value) => numberCell(...(value ? [`${percent(value[0])} `, element("span", "hint", `${percent(value[1])}–${percent(value[2])}`)] : [element("span", "hint", "too few")]));
const headings = (first, ...others) => element("tr", "", element("th", "", first), ...others.map((name) => element("th", "number", name)));

function drawing(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function curveOf(points) {
  const x = (count) => 34 + (540 * count) / points.at(-1)[0], y = (value) => 160 - 150 * value;
  const line = (side, own = points) => own.map(([count, f1]) => `${x(count)},${y(f1[side])}`).join(" ");
  const label = `F1 by the number of answers: ${points.map(([count, f1]) => `${percent(f1[0])} after ${count}`).join(", ")}`;
  return drawing("svg", { viewBox: "0 0 600 196", role: "img", "aria-label": label },
    ...[0, 0.25, 0.5, 0.75, 1].flatMap((value) => [drawing("path", { d: `M34 ${y(value)}h540`, class: "grid" }), drawing("text", { x: 16, y: y(value) + 4 }, percent(value))]),
    drawing("polygon", { points: `${line(1)} ${line(2, points.toReversed())}` }),
    drawing("polyline", { points: line(0) }),
    ...points.flatMap(([count, f1], i) => [
      drawing("circle", { cx: x(count), cy: y(f1[0]), r: 3 }),
      x(points[i + 1]?.[0] ?? Infinity) - x(count) > 22 ? drawing("text", { x: x(count), y: 176 }, count) : "",
    ]),
    drawing("text", { x: 304, y: 193 }, "F1 after so many answers. When the curve is flat, more will add little."));
}

function contradictionOf({ text, ways }) {
  const uses = ways.flatMap(([label, ids]) => [
    element("span", "", label === "O" ? "not marked" : entity(label, palette()), ` in ${ids.length}:`),
    ...[...new Set(ids)].slice(0, MOST_USES).map((id, i) => Object.assign(button(`${i + 1}`, () => openSentence(id)), { title: "Open this sentence" })),
  ]);
  return element("div", "row", element("b", "", element("bdi", "", text)), ...uses);
}

async function drawQuality() {
  clearTimeout(qualityTimer);
  const { random, needed, isScoring, score, rules, contradictions, errors } = await api("quality");
  const method = score && `After ${score.answers} answers, on the ${score.random} that were drawn at random. Each is judged by a model that has not seen it, and a span counts if it is exactly right. In percent, with 95% intervals.`;
  byId("sample").textContent = random < needed
    ? `Too few to tell: ${random} of your answers were drawn at random, and it takes ${needed}. Every other sentence is.`
    : [method, isScoring && "Counting…"].filter(Boolean).join(" ");
  const points = score?.curve.filter(([, f1]) => f1) ?? [];
  byId("curve").replaceChildren(points.length > 1 ? curveOf(points) : "");
  const scoreRow = (name, row) => element("tr", "", element("td", "", name), numberCell(row.gold), ...[row.precision, row.recall, row.f1].map(scoreCell));
  byId("scores").replaceChildren(...(score ? [headings("Type", "Spans", "Precision", "Recall", "F1"), scoreRow(element("b", "", "All"), score.overall), ...score.types.map((row) => scoreRow(row.name, row))] : []));
  const more = contradictions.length > MOST_CONTRADICTIONS ? `And ${contradictions.length - MOST_CONTRADICTIONS} more. ` : "";
  redraw(byId("contradictions"), ...contradictions.slice(0, MOST_CONTRADICTIONS).map(contradictionOf), element("p", "hint", contradictions.length ? `${more}A word may have two senses. If not, open the odd one and fix it.` : "None."));
  const voting = rules.some((row) => row.votes) ? rules : [];
  byId("harm").textContent = voting.length ? "Harm is how many fewer errors the rules would make on your answers without this one. Below 0, it helps. Precision is counted on the random answers alone." : "No rule has voted on a sentence that you answered.";
  const ruleRow = (row) => element("tr", "", element("td", "", row.name), numberCell(row.harm > 0 ? `+${row.harm}` : row.harm), numberCell(`${row.right} of ${row.votes}`), scoreCell(row.precision));
  byId("rules").replaceChildren(...(voting.length ? [headings("Rule", "Harm", "Right votes", "Precision"), ...voting.map(ruleRow)] : []));
  byId("errors").textContent = Object.entries(errors).sort((a, b) => b[1] - a[1]).map(([kind, count]) => `${count} ${kind}`).join(" · ") || "Nothing yet.";
  if (isScoring && isOpen("quality")) qualityTimer = setTimeout(() => drawQuality().catch(report), 700);
}

/** @type {import("./page.js").View} */
export const qualityView = { id: "quality", key: "q", show: drawQuality };
