// What the reviewer can say about a cell, a row or a pattern, and taking it back.

import { land, landOnWaiting, moveTo, seen } from "./cursor.js";
import { notify, whole } from "./dom.js";
import { cellsOf, choose, draftOf, heldForMs, hold, setDraft } from "./drafts.js";
import { activeRow, answerTo, changed, open, rows, send, store } from "./store.js";

const READING_MS = 500; // a key pressed sooner than this after a suggestion appeared was not meant for it
const decisions = []; // on patterns, since the last answer: each with the request that takes it back

const checkable = (cell) => store.table.columns[cell.column].checkable;
const looked = (cell) => seen.has(cell.column) || cell.state === "changed" || cell.state === "kept";
export const activeCell = () => cellsOf(activeRow())[store.column];

export function mayChange() {
  const { name, checkable } = store.table.columns[store.column];
  if (!checkable) notify(`“${name}” is read-only: it is not among the columns to check.`);
  return checkable;
}

/** Settle the cell under the cursor, then go to the next one of the row that wants a decision. */
export function settle(choice) {
  if (!mayChange()) return;
  choose(activeRow(), store.column, choice);
  const cells = cellsOf(activeRow());
  const next = cells.find((cell) => cell.state === "open") ?? cells.find((cell) => cell.state === "prefilled");
  moveTo(store.at, next?.column ?? store.column);
}

export function acceptCell() {
  const { doubt } = activeCell();
  if (!doubt?.known) notify("There is no suggestion for this cell. Press E to edit it.");
  else if (heldForMs() >= READING_MS) settle({ text: doubt.value });
}

/**
 * What Enter does now: it moves on if the row is `done`, turns to a `column` if one needs a look, or else saves.
 * A suggestion is never saved unseen, and a row of the audit is saved only when all of it has been shown.
 */
export function nextStep() {
  const row = activeRow();
  if (answerTo(row) && !draftOf(row)) return { label: "Next unanswered row", done: true };
  const cells = cellsOf(row).filter(checkable);
  const undecided = cells.find((cell) => cell.state === "open");
  if (undecided) return { label: "Decide the marked cell", column: undecided.column, undecided: true };
  const unseen = cells.filter((cell) => !seen.has(cell.column) && (row.byLot || cell.state === "prefilled"));
  if (unseen.length) return { label: `Show ${whole(unseen.length)} more`, column: unseen[0].column };
  const has = (state) => cells.some((cell) => cell.state === state);
  const label = has("prefilled") ? "Accept and save" : has("changed") || has("unsure") ? "Save row" : "Row is right";
  return { label, unchecked: cells.filter((cell) => !looked(cell)).length };
}

export function save() {
  const [row, step] = [activeRow(), nextStep()];
  if (heldForMs() < READING_MS) return;
  if (step.undecided && step.column === store.column) {
    notify(`Decide this cell first: ${activeCell().doubt.known ? "A accepts, " : ""}K keeps, E edits.`);
  } else if (step.column !== undefined) {
    moveTo(store.at, step.column);
  } else if (step.done) {
    const { waitingBatch, batch } = store.state;
    if (rows().every(answerTo) && ![null, batch.number].includes(waitingBatch)) open({ batch: waitingBatch });
    else landOnWaiting();
  } else {
    const checked = cellsOf(row).filter((cell) => checkable(cell) && looked(cell) && cell.state !== "unsure");
    answer(checked.length ? "ok" : "skip", checked);
  }
}

/** Give the row under the cursor a verdict, vouching for the `checked` cells only. */
export async function answer(verdict, checked = []) {
  const [row, draft] = [activeRow(), draftOf(activeRow())];
  const texts = new Map(checked.map((cell) => [cell.column, cell.text]));
  const given = { verdict, cells: row.cells.map((text, column) => (texts.has(column) ? texts.get(column) : text)) };
  store.unsent.set(row.row, given);
  setDraft(row, undefined);
  decisions.length = 0;
  landOnWaiting();
  const saved = await send("answer", { row: row.row, verdict, cells: [...texts] });
  if (store.unsent.get(row.row) === given) store.unsent.delete(row.row);
  if (saved && verdict === "drop") notify(`Row ${whole(row.row)} is dropped. Z takes that back.`);
  if (saved) return changed();
  setDraft(row, draft);
  landOnRow(row.row);
}

function landOnRow(number) {
  const at = rows().findIndex((row) => row.row === number);
  if (at >= 0) land(at);
}

/** `decision` is "accept", "reject" or "reconsider"; with a `value`, it is about that one value of the pattern. */
export async function decide(pattern, decision, value = null) {
  const former = { accepted: "accept", rejected: "reject" }[pattern.decision] ?? "reconsider";
  const back = value === null ? former : decision === "reject" ? "reconsider" : "reject";
  if (await sendDecision({ key: pattern.key, decision, value })) {
    decisions.push({ key: pattern.key, decision: back, value });
  }
}

async function sendDecision(decision) {
  const saved = await send("decide", decision);
  if (activeRow()) hold(activeRow());
  changed();
  return saved;
}

export function vetoCell() {
  const { doubt, original } = activeCell();
  const pattern = store.state.patterns.find(({ key }) => key === doubt?.pattern);
  if (!pattern || original === null) return notify("No pattern changes this value.");
  decide(pattern, "reject", original);
  notify(`The pattern now leaves “${original}” alone. Z takes that back.`);
}

/** Take back the latest thing: a decision on a pattern, this row's unsaved choices, or the last answer. */
export async function undo() {
  if (decisions.length) return sendDecision(decisions.pop());
  if (draftOf(activeRow())) {
    setDraft(activeRow(), undefined);
    return land(store.at);
  }
  const undone = (await send("undo", {}))?.undone;
  if (undone === undefined) return;
  if (!rows().some((row) => row.row === undone)) await open({ row: undone });
  landOnRow(undone);
}
