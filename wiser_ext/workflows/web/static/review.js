// @ts-nocheck
import { correctView, isSearching, resume, searchKey } from "./correct.js";
import { finishView } from "./finish.js";
import { act, afterwards, report } from "./page.js";
import { qualityView } from "./quality.js";
import { api, keepToken } from "./server.js";
import { byId } from "./spans.js";
import { state } from "./state.js";
import { termsView } from "./terms.js";

const VIEWS = [correctView, qualityView, termsView, finishView];
const view = () => VIEWS.find(({ id }) => location.hash === `#${id}`) ?? correctView;
keepToken();

function route() {
  for (const { id } of VIEWS) byId(id).hidden = id !== view().id;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view().id}` ? "page" : null;
  scrollTo(0, 0);
  view().show().catch(report);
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
  if (!state.task.name || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (view() === correctView && (isSearching() || target === byId("search"))) return searchKey(event);
  if (target.matches("input, textarea, select") || (target.matches("button, a") && ["enter", " "].includes(name))) return;
  const opened = VIEWS.find(({ key }) => key === name);
  if (opened) return (location.hash = opened.id);
  const actions = view().keys?.(event.shiftKey) ?? {};
  if (!Object.hasOwn(actions, name)) return;
  event.preventDefault();
  if (event.repeat && !name.startsWith("arrow")) return; // A key that is held down accepts nothing.
  (["u", "b"].includes(name) ? afterwards : act)(actions[name]);
});
window.addEventListener("hashchange", route);

act(async () => {
  state.task = await api("task");
  document.title = `${state.task.name}: wiser review`;
  byId("name").textContent = state.task.name;
  await resume();
  route();
});
