// What the reviewer can say about a cell, a row or a pattern.

import { landOnRow, landOnWaiting, moveTo, seen } from "./cursor.js";
import { notify, whole } from "./dom.js";
import { cellsOf, heldForMs, setDraft } from "./drafts.js";
import { putDecision, record } from "./history.js";
import {
  activeRow,
  answerTo,
  changed,
  disputeOf,
  draftOf,
  isDone,
  open,
  rows,
  send,
  store,
  unsavedRows,
} from "./store.js";

const READING_MS = 500; // a key pressed sooner than this after a suggestion appeared was not meant for it

const checkable = (cell) => store.table.columns[cell.column].checkable;
const looked = (cell) => seen.has(cell.column) || cell.vouched || cell.state === "changed" || cell.state === "kept";
export const activeCell = () => cellsOf(activeRow())[store.column];

export function mayChange() {
  const { name, checkable } = store.table.columns[store.column];
  if (!checkable) notify(`“${name}” is read-only: it is not among the columns to check.`);
  return checkable;
}

function redraft(after) {
  const { row } = activeRow();
  record({ kind: "draft", row, column: store.column, before: draftOf(activeRow()), after });
  setDraft(row, after);
}

/** Settle the cell under the cursor, then go to the next one of the row that wants a decision. */
export function settle(choice) {
  if (!mayChange()) return;
  redraft({ ...draftOf(activeRow()), [store.column]: choice });
  const cells = cellsOf(activeRow());
  const next = cells.find((cell) => cell.state === "open") ?? cells.find((cell) => cell.state === "prefilled");
  moveTo(store.at, next?.column ?? store.column);
}

export function discard() {
  redraft(null);
  moveTo(store.at);
}

export function acceptCell() {
  const { doubt } = activeCell();
  if (!doubt?.known) notify("There is no suggestion for this cell. Press E to edit it.");
  else if (heldForMs() >= READING_MS) settle({ text: doubt.value });
}

/** Have Enter do `act`, unless the cursor moves first. A letter may be a slip or begin a word, so it saves nothing. */
export function propose(label, act) {
  store.proposed = { label, act };
  changed();
}

/**
 * What Enter does now: it moves on if the row is `done`, turns to a `column` if one needs a look, or else saves.
 * A suggestion is never saved unseen, and a row of the audit is saved only when all of it has been shown.
 */
export function nextStep() {
  const row = activeRow();
  if (store.proposed) return store.proposed;
  if (isDone(row) && !disputeOf(row)) return { label: "Next unanswered row", done: true };
  const cells = cellsOf(row).filter(checkable);
  const undecided = cells.find((cell) => cell.state === "open");
  if (undecided) return { label: "Decide the marked cell", column: undecided.column, undecided: true };
  const unseen = cells.filter((cell) => !looked(cell) && (row.byLot || cell.state === "prefilled"));
  if (unseen.length) return { label: `Show ${whole(unseen.length)} more`, column: unseen[0].column };
  const has = (state) => cells.some((cell) => cell.state === state);
  const label = has("prefilled") ? "Accept and save" : has("changed") || has("unsure") ? "Save row" : "Row is right";
  return { label, unchecked: cells.filter((cell) => !looked(cell)).length };
}

export function save() {
  const [row, step] = [activeRow(), nextStep()];
  store.proposed = null;
  if (step.act) return step.act();
  if (heldForMs() < READING_MS) return;
  if (step.undecided && step.column === store.column) {
    notify(`Decide this cell first: ${activeCell().doubt.known ? "A accepts, " : ""}K keeps, E edits.`);
  } else if (step.column !== undefined) {
    moveTo(store.at, step.column);
  } else if (step.done) {
    const { waitingBatch, batch } = store.state;
    if (rows().every(isDone) && ![null, batch.number].includes(waitingBatch)) open({ batch: waitingBatch });
    else landOnWaiting();
  } else {
    const checked = cellsOf(row).filter((cell) => checkable(cell) && looked(cell) && cell.state !== "unsure");
    answer(checked.length ? "ok" : "skip", checked);
  }
}

/** Give the row under the cursor a verdict, vouching for the `checked` cells only. No verdict withdraws its answer. */
export async function answer(verdict, checked = []) {
  const [{ row }, draft, revises] = [activeRow(), draftOf(activeRow()), Boolean(answerTo(activeRow()))];
  const given = { verdict, cells: checked.map((cell) => [cell.column, cell.text]), revises };
  const action = { kind: "answer", row, column: store.column };
  const request = send("answer", { row, ...given }, { row, answer: verdict && given, draft: null }).then((reply) => {
    if (!reply) return null;
    const before = { answer: { ...reply.former, revises: true }, stored: reply.former, draft };
    return Object.assign(action, { before, after: { answer: given, stored: reply.stored, draft: null } });
  });
  record(action, request);
  landOnWaiting(verdict ? store.at : store.at - 1);
  if (rows().every(answerTo) && draftOf(activeRow())) notifyUnsaved();
  if (!(await request)) landOnRow(row);
  else if (verdict === "drop") notify(`Row ${whole(row)} is dropped. Z takes that back.`);
}

function notifyUnsaved() {
  notify(`Row ${whole(activeRow().row)} has edits that are not saved. Save the row, or discard them.`);
}

export async function turnToUnsaved() {
  await landOnRow(unsavedRows().find((row) => row > activeRow().row) ?? unsavedRows()[0]);
  notifyUnsaved();
}

/** `decision` is "accept", "reject" or "reconsider"; with a `value`, it is about that one value of the pattern. */
export function decide({ key, decision: standing }, decision, value = null) {
  const former = { accepted: "accept", rejected: "reject" }[standing] ?? "reconsider";
  const back = value === null ? former : decision === "reject" ? "reconsider" : "reject";
  const after = { key, decision, value };
  record({ kind: "decision", before: { key, decision: back, value }, after }, putDecision(after));
}

export function vetoCell() {
  const { doubt, original } = activeCell();
  const pattern = store.state.patterns.find(({ key }) => key === doubt?.pattern);
  if (!pattern || original === null) return notify("No pattern changes this value.");
  propose("Veto this value", () => {
    decide(pattern, "reject", original);
    notify(`The pattern now leaves “${original}” alone. Z takes that back.`);
  });
}
