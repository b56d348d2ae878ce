// Where the reviewer is, and which cells of that row have been on the screen.

import { cellsOf, hold } from "./drafts.js";
import { activeRow, answerTo, changed, rows, store } from "./store.js";

export const seen = new Set(); // columns

const within = (index, length) => Math.max(0, Math.min(length - 1, index));

export function moveTo(at, column = store.column) {
  if (!rows().length) return;
  if (within(at, rows().length) !== store.at) enter(at);
  store.column = within(column, store.table.columns.length);
  changed();
}

function enter(at) {
  store.at = within(at, rows().length);
  seen.clear();
  hold(activeRow());
}

/** Go to a row, and to the first cell in it that needs a look. */
export function land(at) {
  enter(at);
  const cells = cellsOf(activeRow());
  const first = cells.find((cell) => cell.state === "open") ?? cells.find((cell) => cell.doubt);
  moveTo(store.at, first?.column ?? store.column);
}

/** Go to the next row without an answer, going round at the end. If there is none, stay. */
export function landOnWaiting(after = store.at) {
  const waiting = rows().flatMap((row, at) => (answerTo(row) ? [] : [at]));
  if (rows().length) land(waiting.find((at) => at > after) ?? waiting[0] ?? after);
}

export function nextDoubt() {
  const doubtful = cellsOf(activeRow()).filter((cell) => cell.doubt);
  const next = doubtful.find((cell) => cell.column > store.column) ?? doubtful[0];
  if (next) moveTo(store.at, next.column);
}

/** Note the elements, each standing for a column, that lie in `frame`. A tall one counts once its first lines show. */
export function noteSeen(elements, frame) {
  const FIRST_LINES = 36;
  for (const element of elements) {
    const { left, right, top, bottom, width } = element.getBoundingClientRect();
    const across = left >= frame.left - 1 && right <= frame.right + 1;
    const down = top >= frame.top - 1 && Math.min(bottom, top + FIRST_LINES) <= frame.bottom + 1;
    if (width && across && down) seen.add(Number(element.dataset.column));
  }
}
