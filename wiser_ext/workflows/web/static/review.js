// What the views share: the server, the notice and the keys.
"use strict";
const VIEWS = { c: "correct", q: "quality", d: "terms", l: "finish" };

const given = location.hash.match(/^#token=(.*)/);
if (given) {
  sessionStorage.setItem("token", given[1]);
  history.replaceState(null, "", "#correct");
}

let task;

async function call(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const reply = await fetch(`api/${path}`, options).catch(() => {
    throw new Error(`${body ? "Not saved: the" : "The"} server does not answer. Start wiser review again, and then try once more.`);
  });
  if (reply.ok) return reply;
  throw new Error((await reply.json().catch(() => ({}))).error ?? `The server failed with status ${reply.status}.`);
}

const api = async (path, body) => (await call(path, body)).json();

function notify(...content) {
  byId("notice").hidden = !content.length;
  byId("notice").replaceChildren(...content);
  if (content.length) byId("saved").textContent = "";
}

const report = (error) => error.message && notify(error.message);

// While the server is being waited for, the person cannot see what a key would act on, so it is dropped.
let waiting = null;
function act(action) {
  if (waiting) return;
  const result = action();
  if (result instanceof Promise) waiting = result.catch(report).finally(() => (waiting = null));
}

async function afterwards(action) {
  while (waiting) await waiting;
  act(action);
}

// For the second half of a double click, and for a key that bounces.
const isTooSoon = (since) => performance.now() - since < 300;

// Rebuilds a node's children. A button that had the focus keeps it.
function redraw(node, ...children) {
  const stops = () => [...node.querySelectorAll("button, select")];
  const place = stops().indexOf(document.activeElement);
  node.replaceChildren(...children);
  if (place >= 0) (stops()[place] ?? stops().at(-1) ?? byId("sentence")).focus({ preventScroll: true });
}

const view = () => (Object.values(VIEWS).includes(location.hash.slice(1)) ? location.hash.slice(1) : "correct");

function route() {
  for (const name of Object.values(VIEWS)) byId(name).hidden = name !== view();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view()}` ? "page" : null;
  scrollTo(0, 0);
  ({ correct: async () => focusSentence(), quality: drawQuality, terms: loadTerms, finish: drawJob })[view()]().catch(report);
}

// Under a layout of another script, a key counts by its place.
function nameOf({ key, code }) {
  if (/^[a-z\d]$/i.test(key)) return key.toLowerCase();
  if (/^Key/.test(code)) return code.at(-1).toLowerCase();
  return { Comma: ",", Period: ".", Slash: "/" }[code] ?? (/^Digit/.test(code) && !",./".includes(key) ? code.at(-1) : key.toLowerCase());
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const name = nameOf(event);
  if (!task || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (view() === "correct" && (isSearching() || target === byId("search"))) return searchKey(event);
  if (target.matches("input, textarea, select") || (target.matches("button, a") && ["enter", " "].includes(name))) return;
  if (Object.hasOwn(VIEWS, name)) return (location.hash = VIEWS[name]);
  const actions = { correct: correctKeys, terms: termKeys }[view()]?.(event.shiftKey) ?? {};
  if (!Object.hasOwn(actions, name)) return;
  event.preventDefault();
  if (event.repeat && !name.startsWith("arrow")) return; // A key that is held down accepts nothing.
  (["u", "b"].includes(name) ? afterwards : act)(actions[name]);
});
window.addEventListener("hashchange", route);

act(async () => {
  task = await api("task");
  document.title = `${task.name}: wiser review`;
  byId("name").textContent = task.name;
  await resume();
  route();
});
