// Who is answering in this tab. One person on their own machine is never asked.
import { onPress } from "./page.js";
import { speakAs } from "./server.js";
import { byId } from "./spans.js";
import { forgetSteps, state } from "./state.js";

/** @typedef {{name: string | null, ofServer: string | null}} Choice It holds while the server keeps its own name. */

const dialog = byId("who", HTMLDialogElement);
const field = byId("who-name", HTMLInputElement);

/** @returns {Choice | null} */
const storedChoice = () => JSON.parse(sessionStorage.getItem("annotator") ?? "null");

export const isAskingForName = () => dialog.open;

/** @param {string[]} names The empty one is for answers that name nobody. */
export const namesOf = (names) => new Intl.ListFormat("en").format(names.map((name) => name || "someone without a name"));

/** Finds out who this is, and asks if others can reach the server. */
export async function identify() {
  const { annotator, isShared } = state.task;
  const stored = storedChoice();
  if (stored?.ofServer === annotator) become(stored.name);
  else become(isShared ? await askForName(annotator ?? localStorage.getItem("annotator"), false) : annotator);
}

/** @param {string | null} name */
function become(name) {
  const earlier = storedChoice();
  if (earlier && earlier.name !== name) forgetSteps();
  sessionStorage.setItem("annotator", JSON.stringify({ name, ofServer: state.task.annotator }));
  speakAs(name);
  byId("annotator").hidden = !name && !state.task.annotators.length;
  byId("annotator").textContent = name ? `Answering as ${name}` : "Give your name";
}

/**
 * @param {string | null} offered
 * @param {boolean} mayCancel That gives the offered name.
 * @returns {Promise<string | null>}
 */
function askForName(offered, mayCancel) {
  const { annotator, annotators } = state.task;
  field.value = offered ?? "";
  byId("who-names").replaceChildren(...annotators.map((name) => new Option(name)));
  byId("who-alone").hidden = annotator !== null || annotators.length > 0;
  dialog.showModal();
  field.select();
  return new Promise((resolve) => {
    /** @param {string | null} name */
    const finish = (name) => {
      dialog.onclose = null;
      dialog.close();
      resolve(name);
    };
    dialog.onclose = () => (mayCancel ? resolve(offered) : dialog.showModal());
    byId("who-alone").onclick = () => finish(null);
    byId("who-form").onsubmit = (event) => {
      event.preventDefault();
      const typed = field.value.trim().replace(/\s+/g, " ");
      // "ana" is the Ana who has answered before, and no new colleague.
      const alike = annotators.filter((name) => name.toLowerCase() === typed.toLowerCase());
      const name = alike.length === 1 ? alike[0] : typed;
      localStorage.setItem("annotator", name);
      finish(name);
    };
  });
}

onPress("annotator", async () => {
  const earlier = storedChoice()?.name ?? null;
  const name = await askForName(earlier, true);
  if (name === earlier) return;
  if (Object.keys(state.drafts).length && !confirm("Your unsaved edits will be dropped. Change the name?")) return;
  become(name);
  location.reload();
});
