// Labelling, training, trying the tagger, and downloads.
// @ts-nocheck
import { notify, report } from "./page.js";
import { api, call } from "./server.js";
import { byId, element } from "./spans.js";
import { palette, state as page } from "./state.js";
import { marked } from "./text.js";

const DOING = { label: "Labelling", train: "Training", distil: "Distilling", entities: "Finding the entities" };
let jobTimer, wasRunning = false;

async function drawJob(request) {
  clearTimeout(jobTimer);
  const { name, state, log, changes, progress, hasTagger, hasStudent } = await api("job", request);
  const isRunning = state === "running";
  for (const id of ["relabel", "distil", "entities"]) byId(id).disabled = isRunning;
  byId("student").disabled = !hasStudent;
  for (const id of ["tag", "archive"]) byId(id).disabled = !hasTagger;
  byId("train").disabled = isRunning || !page.task.command;
  byId("working").hidden = byId("stop").hidden = !isRunning;
  if (progress) byId("working").value = progress.done / progress.total;
  else byId("working").removeAttribute("value");
  byId("outcome").textContent = {
    idle: "",
    running: progress ? `${progress.step}: ${progress.done} of ${progress.total}, about ${progress.left} left` : `${DOING[name]}…`,
    done: "Done.",
    stopped: "Stopped. Start it again, and it goes on from what is finished.",
    failed: "It failed. The last lines below say why.",
  }[state];
  byId("changes").replaceChildren(...changes.map((line) => element("li", "", line)));
  Object.assign(byId("log"), { hidden: !log.length, textContent: log.slice(-14).join("\n") });
  byId("training").textContent = page.task.command ? "Training stops if you stop wiser review. This does the same in a terminal:" : "This folder's config has no tagger. Write one with wiser init, and then run:";
  byId("command").textContent = page.task.command ?? `wiser train CONFIG -s DIR --corrections ${JSON.stringify(page.task.corrections)}`;
  const hasEnded = wasRunning && state === "done";
  wasRunning = isRunning;
  if (isRunning) jobTimer = setTimeout(() => drawJob().catch(report), 500);
  if (hasEnded) page.task = await api("task");
  if (hasEnded && name === "entities") await download("entities.xlsx");
}

async function download(name) {
  const address = URL.createObjectURL(await (await call(`files/${name}`)).blob());
  Object.assign(element("a"), { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

async function tag() {
  const text = byId("trial").value;
  byId("tagging").textContent = "Tagging…";
  const ranges = await api("tag", { text }).finally(() => (byId("tagging").textContent = ""));
  byId("tagged").replaceChildren(marked(text, ranges, palette()));
  if (!ranges.length) byId("tagging").textContent = "It finds no entity.";
}

const onClick = (id, action) => byId(id).addEventListener("click", (event) => event.detail < 2 && (notify(), action().catch(report)));
for (const [id, name] of Object.entries({ relabel: "label", train: "train", distil: "distil", entities: "entities", stop: null })) onClick(id, () => drawJob({ name }));
onClick("tag", tag);
onClick("archive", () => download("model.tar.gz"));
onClick("student", () => download("student.tar.gz"));

/** @type {import("./page.js").View} */
export const finishView = { id: "finish", key: "l", show: () => drawJob() };
