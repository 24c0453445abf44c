// Labelling, training, trying the tagger, and downloads.
import { notify, onPress, report } from "./page.js";
import { relationList } from "./relations.js";
import { api, call } from "./server.js";
import { byId, element } from "./spans.js";
import { palette, state, subscribe, typeNames, update } from "./state.js";
import { marked } from "./text.js";

/** @typedef {"label" | "train" | "distil" | "entities" | "documents" | "redact"} JobName */

/**
 * What `GET /api/job` gives.
 * @typedef {object} Job
 * @property {JobName | null} name
 * @property {"idle" | "running" | "done" | "failed" | "stopped" | "killed" | "interrupted"} state
 * @property {{step: string, share: number | null, left: string | null} | null} progress
 * @property {string[]} changes
 * @property {string | null} error
 * @property {string[]} log
 * @property {boolean} hasTagger
 * @property {boolean} hasStudent
 */

/**
 * One of what `GET /api/files` gives.
 * @typedef {object} Download
 * @property {"train" | "distil" | "entities" | "documents" | "redact"} job The job that makes it.
 * @property {string} name
 * @property {number} bytes
 * @property {number} time In seconds since 1970.
 * @property {string} source
 * @property {string} quality
 * @property {string[]} behind The reasons why it is.
 */

const DOING = {
  label: "Labelling",
  train: "Training",
  distil: "Distilling",
  entities: "Making the spreadsheet",
  documents: "Making the table",
  redact: "Redacting",
};
const TITLES = {
  train: "The tagger",
  distil: "The student",
  entities: "The spreadsheet",
  documents: "The table of documents",
  redact: "The redacted copy",
};
const TO_CATCH_UP = {
  train: "Train again.",
  distil: "Distil again.",
  entities: "Ask for the spreadsheet again.",
  documents: "Ask for the table again.",
  redact: "Redact again.",
};
const GO_ON = "Start it again, and it goes on from what is finished.";
const POLL_MILLISECONDS = 500;
const LOG_LINES = 14;

/** @type {number | undefined} */
let pollTimer;
/** @type {Job | null} */
let shownJob = null;
let awaitsSpreadsheet = false;
let lastRequest = 0;

const downloadList = element("div");
downloadList.id = "downloads";
byId("finish").append(downloadList);

/**
 * Shows the last job, and goes on doing so while it runs.
 * @param {{name: JobName | null, redaction?: object, size?: string}} [request] Starts a job, or stops the one that runs.
 */
async function refresh(request) {
  const number = ++lastRequest;
  clearTimeout(pollTimer);
  try {
    /** @type {Job} */
    const job = await api("job", request);
    if (number === lastRequest) await show(job);
  } finally {
    if (number === lastRequest && shownJob?.state === "running") pollTimer = setTimeout(poll, POLL_MILLISECONDS);
  }
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    if (shownJob?.state === "running") drawSilence(shownJob);
    else report(/** @type {Error} */ (error));
  }
}

/** @param {Job} job */
async function show(job) {
  const hasEnded = shownJob?.state === "running" && job.state !== "running";
  shownJob = job;
  drawJob(job);
  if (!hasEnded) return;
  const wantsSpreadsheet = awaitsSpreadsheet && ["entities", "documents"].includes(job.name ?? "") && job.state === "done";
  awaitsSpreadsheet = false;
  update({ task: await api("task") });
  await drawDownloads();
  if (wantsSpreadsheet) await download(`${job.name}.xlsx`);
}

/** @param {Job} job */
function drawJob(job) {
  const isRunning = job.state === "running";
  const command = state.task.command;
  for (const id of ["relabel", "distil", "entities", "document-rows", "redact"]) enable(id, !isRunning);
  for (const id of ["tag", "archive"]) enable(id, job.hasTagger);
  enable("student", job.hasStudent);
  enable("train", !isRunning && command !== null);
  byId("stop").hidden = !isRunning;

  const bar = byId("working", HTMLProgressElement);
  const share = job.progress?.share ?? null;
  bar.hidden = !isRunning;
  if (share === null) bar.removeAttribute("value");
  else bar.value = share;

  const hasBroken = ["failed", "killed", "interrupted"].includes(job.state);
  drawOutcome(outcomeOf(job), hasBroken);
  markLink(isRunning ? "running" : hasBroken ? "did not finish" : "");
  byId("changes").replaceChildren(...job.changes.map((line) => element("li", "", line)));
  const lines = [...job.log.slice(-LOG_LINES), ...(job.error ? [job.error] : [])];
  byId("log").hidden = !lines.length;
  byId("log").textContent = lines.join("\n");

  byId("training").textContent = command
    ? "Training stops if you stop wiser review. This does the same in a terminal:"
    : "This folder's config has no tagger. Write one with wiser init, and then run:";
  byId("command").textContent =
    command ?? `wiser train CONFIG -s DIR --corrections ${JSON.stringify(state.task.corrections)}`;
}

/** @param {Job} job */
function outcomeOf({ name, state: jobState, progress }) {
  if (name === null) return "";
  const doing = DOING[name];
  const step = progress?.step ?? doing;
  return {
    idle: "",
    running: progress?.left ? `${step}, ${progress.left} left` : `${step}…`,
    done: "Done.",
    failed: `${doing} failed. The last lines below say why.`,
    stopped: `Stopped. ${GO_ON}`,
    killed: `${doing} was killed, perhaps for lack of memory. ${GO_ON}`,
    interrupted: `${doing} was interrupted, because wiser review stopped. ${GO_ON}`,
  }[jobState];
}

/**
 * A job ends with its server, so the page must not go on showing it as running.
 * @param {Job} job
 */
function drawSilence(job) {
  const doing = DOING[job.name ?? "train"].toLowerCase();
  byId("working").hidden = true;
  byId("stop").hidden = true;
  drawOutcome(`The server does not answer. If it has stopped, so has ${doing}. Start wiser review again.`, true);
  markLink("did not finish");
}

/**
 * @param {string} text
 * @param {boolean} isProblem
 */
function drawOutcome(text, isProblem) {
  const outcome = byId("outcome");
  if (outcome.textContent !== text) outcome.textContent = text; // A screen reader reads out each new one.
  outcome.classList.toggle("problem", isProblem);
}

/**
 * Puts a word on this view's link, so that a job is seen from the other views too.
 * @param {string} word
 */
function markLink(word) {
  document.querySelector('nav a[href="#finish"]')?.setAttribute("data-job", word);
}

/**
 * @param {string} id A button's.
 * @param {boolean} isEnabled
 */
function enable(id, isEnabled) {
  byId(id, HTMLButtonElement).disabled = !isEnabled;
}

async function drawDownloads() {
  /** @type {Download[]} */
  const files = await api("files");
  downloadList.replaceChildren(...files.map(cardOf));
}

/** @param {string} name A file's. */
function linkTo(name) {
  const link = element("a", "", name);
  link.href = `api/files/${name}`;
  link.download = name;
  link.addEventListener("click", (event) => {
    event.preventDefault(); // The browser's own request would lack the token.
    download(name).catch(report);
  });
  return link;
}

/** @param {Download} file */
function cardOf(file) {
  const link = linkTo(file.name);
  const time = new Date(1000 * file.time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  const card = element(
    "div",
    "card",
    element("p", "", element("strong", "", TITLES[file.job]), ": ", link, `, ${sizeOf(file.bytes)}, ${time}`),
    element("p", "", `${file.source} ${file.quality}`),
  );
  if (file.job === "redact") {
    card.append(element("p", "", "The doubtful places are in ", linkTo("report.json"), ", which is not for sharing."));
  }
  if (file.behind.length) {
    card.append(element("p", "problem", `It is behind. ${file.behind.join(" ")} ${TO_CATCH_UP[file.job]}`));
  }
  return card;
}

/** @param {number} bytes */
function sizeOf(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {string} name */
async function download(name) {
  const reply = await call(`files/${name}`);
  const link = element("a");
  link.href = URL.createObjectURL(await reply.blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function tag() {
  const text = byId("trial", HTMLTextAreaElement).value;
  byId("tagging").textContent = "Tagging…";
  const ranges = await api("tag", { text }).finally(() => (byId("tagging").textContent = ""));
  byId("tagged").replaceChildren(marked(text, ranges, palette()), ...relationList(text, ranges, palette()));
  if (!ranges.length) byId("tagging").textContent = "It finds no entity.";
}

/** @param {"entities" | "documents"} name */
function askForSpreadsheet(name) {
  awaitsSpreadsheet = true;
  return refresh({ name });
}

/** Gives each type a box. One that the person has unticked stays so. */
function drawTypesToHide() {
  const names = typeNames();
  const boxes = boxesOfTypes();
  if (names.length === boxes.length && names.every((name, place) => name === boxes[place].value)) return;
  const unticked = untickedTypes();
  const labels = names.map((name) => {
    const box = element("input");
    Object.assign(box, { type: "checkbox", value: name, checked: !unticked.includes(name) });
    return element("label", "", box, " ", element("bdi", "", name));
  });
  byId("redact-types").replaceChildren(...labels);
}

function boxesOfTypes() {
  return [...byId("redact-types").querySelectorAll("input")];
}

function untickedTypes() {
  return boxesOfTypes().flatMap((box) => (box.checked ? [] : [box.value]));
}

async function redact() {
  const perCent = byId("redact-recall", HTMLInputElement);
  if (!perCent.reportValidity()) return;
  const style = byId("redact-with", HTMLSelectElement).value;
  await refresh({ name: "redact", redaction: { recall: perCent.valueAsNumber / 100, style, shown: untickedTypes() } });
}

/**
 * @param {string} id A button's.
 * @param {() => Promise<unknown>} action
 */
function onClick(id, action) {
  onPress(id, () => {
    notify();
    action().catch(report);
  });
}

onClick("relabel", () => refresh({ name: "label" }));
onClick("train", () => refresh({ name: "train" }));
onClick("distil", () => refresh({ name: "distil", size: byId("student-size", HTMLSelectElement).value }));
onClick("stop", () => refresh({ name: null }));
onClick("entities", () => askForSpreadsheet("entities"));
onClick("document-rows", () => askForSpreadsheet("documents"));
onClick("redact", redact);
onClick("tag", tag);
onClick("archive", () => download("model.tar.gz"));
onClick("student", () => download("student.tar.gz"));

subscribe(drawTypesToHide);

// The view that opens reports a server that cannot be reached.
window.addEventListener("load", () => refresh().catch(() => {}));

/** @type {import("./page.js").View} */
export const finishView = { id: "finish", key: "l", show: () => Promise.all([refresh(), drawDownloads()]) };
