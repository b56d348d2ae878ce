// What the page knows, and how it keeps in step with the server.

import { ask, Disconnected } from "./api.js";
import { notify } from "./dom.js";

const POLL_MS = 400;

export const store = {
  table: await ask("table"), // the columns; it never changes
  state: null, // the server's last word: one batch, the counts, and what has been learned
  at: 0, // the cursor's row within the batch
  column: 0,
  pointed: false, // the mouse put the cursor there, so nothing may scroll away from under it
  proposed: null, // {label, act}: what a letter has asked for, and Enter will do
  editing: false,
  unsent: [], // {row, draft, answer}, oldest first. The page moves on before the server has replied.
  trouble: null,
};

const latest = (row, part, stored) => {
  const unsent = store.unsent.findLast((one) => one.row === row && part in one);
  return (unsent ? unsent[part] : stored) ?? null;
};
const draftAt = (row) => latest(row, "draft", store.state.drafts[row]);

export const rows = () => store.state?.batch?.rows ?? [];
export const activeRow = () => rows()[store.at];
export const answerTo = (row) => latest(row.row, "answer", row.answer); // {verdict, cells: [[column, text]]}
export const draftOf = (row) => draftAt(row.row); // column -> {text} or {unsure: true}
export const disputeOf = (row) => answerTo(row)?.dispute;

/** A dispute holds up no batch. It waits only where the reviewer has asked for the disputed rows. */
export const isDone = (row) =>
  Boolean(answerTo(row)) && !draftOf(row) && !(disputeOf(row) && store.state.batch.number === null);

/** What to ask for, to be shown the same rows again. A batch with no number is rows that were chosen. */
function query(batch) {
  return batch?.number === null ? { rows: batch.rows.map(({ row }) => row).join() } : { batch: batch?.number ?? null };
}
export const showing = () => query(store.state?.batch);

/** The numbers of the rows, in any batch, that have edits which are no answer yet. */
export function unsavedRows() {
  const numbers = new Set([
    ...Object.keys(store.state?.drafts ?? {}).map(Number),
    ...store.unsent.map(({ row }) => row),
  ]);
  return [...numbers].filter(draftAt).sort((a, b) => a - b);
}

const events = new EventTarget();
export const on = (name, listener) => events.addEventListener(name, listener);
export const changed = () => events.dispatchEvent(new Event("change"));

let queue = Promise.resolve();
let following = true; // go to the next batch when this one is done? Not while looking back at an old one.

/** Requests go one at a time, so that answers arrive in order and an old state never replaces a newer one. */
function inTurn(task) {
  queue = queue.then(task).catch((error) => {
    if (error instanceof Disconnected) store.trouble = error.message;
    else notify(error.message, { alarm: true });
    changed();
  });
  return queue;
}

export const settled = () => queue;

async function take(state) {
  store.trouble = null;
  if (state) {
    const fresh = JSON.stringify(query(state.batch)) !== JSON.stringify(showing());
    store.state = state;
    if (state.notice) notify(state.notice);
    if (fresh) events.dispatchEvent(new Event("batch"));
    following ||= rows().some((row) => !row.answer);
    const finished = rows().every((row) => row.answer && isDone(row)) && !store.editing;
    if (following && finished && ![null, state.batch?.number].includes(state.waitingBatch)) {
      return take(await ask("state", { batch: state.waitingBatch }));
    }
  }
  changed();
}

/** Resolves to the server's reply, or to nothing if the action was not taken. Until then the page shows `expected`. */
export function send(path, body, expected = {}) {
  store.unsent.push(expected);
  return inTurn(async () => {
    const forget = () => store.unsent.splice(store.unsent.indexOf(expected), 1);
    const reply = await ask(path, {}, { ...showing(), ...body }).finally(forget);
    await take(reply);
    return reply;
  });
}

/** Show a batch, chosen by `{batch: number}` or by `{row: number}`; or some rows, by `{rows: "4,8"}`. */
export function open(wanted) {
  return inTurn(async () => {
    following = false;
    await take(await ask("state", wanted));
  });
}

export async function poll() {
  if (!document.hidden || !store.state) {
    await inTurn(async () => take(await ask("state", { ...showing(), stamp: store.state?.stamp ?? null })));
  }
  setTimeout(poll, POLL_MS);
}
