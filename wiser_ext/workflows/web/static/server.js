// Calls to the server of `wiser review`.

/** The server has understood a request and will not do it, so that it is no use to try again. */
export class Refusal extends Error {}

/** Takes the token out of the address that the server printed, so that no bookmark or screenshot has it. */
export function keepToken() {
  const match = location.hash.match(/^#token=(.*)/);
  if (!match) return;
  sessionStorage.setItem("token", match[1]);
  history.replaceState(null, "", "#correct");
}

/** @type {string | null} */
let annotator = null;

/** @param {string | null} name It goes with every later request. */
export function speakAs(name) {
  annotator = name;
}

/**
 * Gets `path`, or posts `body` to it. A failure is thrown as an error whose message is for the person.
 * @param {string} path
 * @param {object} [body]
 */
export async function call(path, body) {
  const headers = {
    "Content-Type": "application/json",
    Authorization: `Bearer ${sessionStorage.getItem("token")}`,
    ...(annotator && { "Wiser-Annotator": encodeURIComponent(annotator) }),
  };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const reply = await fetch(`api/${path}`, options).catch(() => {
    const start = body ? "Not saved: the" : "The";
    throw new Error(`${start} server does not answer. Start wiser review again, and then try once more.`);
  });
  if (reply.ok) return reply;
  if (reply.status === 401) throw new Error("This server needs its token. Open the whole address that wiser review printed.");
  const refusal = await reply.json().catch(() => ({}));
  const message = refusal.error ?? `The server failed with status ${reply.status}.`;
  throw reply.status === 422 ? new Refusal(message) : new Error(message);
}

/**
 * Does the same as `call`, and gives the reply's JSON.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function api(path, body) {
  const reply = await call(path, body);
  return reply.json();
}
