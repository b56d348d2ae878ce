// What was done in this tab, so that it can be undone and redone, one action at a time. It survives a reload.

import { landOnRow } from "./cursor.js";
import { notify, whole } from "./dom.js";
import { hold, setDraft } from "./drafts.js";
import { activeRow, changed, send, store } from "./store.js";

const KEPT = 200; // actions
const SHELF = `fixfirst history ${store.table.job}`;

// An action is `{kind, before, after}`, with its `row` and `column` if it has them. `put` makes either state true again.
const { done, undone } = JSON.parse(sessionStorage.getItem(SHELF)) ?? { done: [], undone: [] };
const saving = new WeakMap(); // action -> the request that will tell its states
let travelling = Promise.resolve();

export async function putDecision(decision) {
  const saved = await send("decide", decision);
  if (activeRow()) hold(activeRow());
  changed();
  return saved;
}

const KINDS = {
  draft: {
    name: ({ row }) => `the edit in row ${whole(row)}`,
    put: ({ row }, draft) => setDraft(row, draft),
  },
  answer: {
    name: ({ row }) => `the answer to row ${whole(row)}`,
    put: ({ row }, { answer, draft }, other) =>
      send(
        "answer",
        { row, ...answer, draft, replaces: other.stored },
        { row, answer: answer.verdict && answer, draft },
      ),
  },
  decision: {
    name: () => "the decision on a pattern",
    put: (_, decision) => putDecision(decision),
  },
};

function shelve() {
  const settled = (actions) => actions.filter((action) => !saving.has(action)).slice(-KEPT);
  sessionStorage.setItem(SHELF, JSON.stringify({ done: settled(done), undone: settled(undone) }));
}

function forget(action) {
  for (const actions of [done, undone]) if (actions.includes(action)) actions.splice(actions.indexOf(action), 1);
  shelve();
}

/** Note an action as it is taken. If its `request` comes to nothing, the action is forgotten. */
export function record(action, request = null) {
  done.push(action);
  undone.length = 0;
  if (!request) return shelve();
  const finish = (saved) => {
    saving.delete(action);
    if (saved) shelve();
    else forget(action);
    return saved;
  };
  saving.set(action, request.then(finish));
}

export const mark = () => done.length;

/** Take back, as if they had never been made, the edits since a `mark`. */
export function forgetSince(mark) {
  while (done.length > mark && done.at(-1).kind === "draft") {
    const { row, before } = done.pop();
    setDraft(row, before);
  }
  shelve();
}

function travel(from, onto, [wanted, standing], verb) {
  const action = from.pop();
  if (!action) return notify(`Nothing that was done in this tab can be ${verb.toLowerCase()}.`);
  onto.push(action);
  shelve();
  travelling = travelling.then(async () => {
    if (!(await (saving.get(action) ?? true))) return;
    const { name, put } = KINDS[action.kind];
    notify(`${verb}: ${name(action)}.`);
    put(action, action[wanted], action[standing]).then((saved) => saved || forget(action));
    if ("row" in action) await landOnRow(action.row, action.column);
  });
}

export const undo = () => travel(done, undone, ["before", "after"], "Undone");
export const redo = () => travel(undone, done, ["after", "before"], "Redone");
