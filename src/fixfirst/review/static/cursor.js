// Where the reviewer is, and which cells of that row have been on the screen.

import { cellsOf, hold } from "./drafts.js";
import { activeRow, changed, isDone, open, rows, store } from "./store.js";

export const seen = new Set(); // columns

const within = (index, length) => Math.max(0, Math.min(length - 1, index));

export function moveTo(at, column = store.column, { pointed = false } = {}) {
  if (!rows().length) return;
  Object.assign(store, { pointed, proposed: null });
  if (within(at, rows().length) !== store.at) enter(at);
  store.column = within(column, store.table.columns.length);
  changed();
}

function enter(at) {
  store.at = within(at, rows().length);
  seen.clear();
  hold(activeRow());
}

/** Go to a row, and to the `column`, or else to the first cell in it that needs a look. */
export function land(at, column = undefined) {
  enter(at);
  const cells = cellsOf(activeRow());
  const first = cells.find((cell) => cell.state === "open") ?? cells.find((cell) => cell.doubt);
  moveTo(store.at, column ?? first?.column ?? store.column);
}

/** The same by the row's number, in whichever batch it is. */
export async function landOnRow(number, column = undefined) {
  const place = () => rows().findIndex((row) => row.row === number);
  if (place() < 0) await open({ row: number });
  if (place() >= 0) land(place(), column);
}

/** Go to the next row that is unanswered or has unsaved edits, going round at the end. If there is none, stay. */
export function landOnWaiting(after = store.at) {
  const waiting = rows().flatMap((row, at) => (isDone(row) ? [] : [at]));
  if (rows().length) land(waiting.find((at) => at > after) ?? waiting[0] ?? after);
}

export function nextDoubt() {
  const doubtful = cellsOf(activeRow()).filter((cell) => cell.doubt);
  const next = doubtful.find((cell) => cell.column > store.column) ?? doubtful[0];
  if (next) moveTo(store.at, next.column);
}

/**
 * Note the elements, each standing for a column, that lie in `frame` and not under the element `cover`.
 * A tall one counts once its first lines show.
 */
export function noteSeen(elements, frame, cover = null) {
  const FIRST_LINES = 36;
  const covered = cover?.getBoundingClientRect();
  for (const element of elements) {
    const { left, right, top, bottom, width } = element.getBoundingClientRect();
    const across = left >= frame.left - 1 && right <= frame.right + 1;
    const down = top >= frame.top - 1 && Math.min(bottom, top + FIRST_LINES) <= frame.bottom + 1;
    const hidden = covered && element !== cover && left < covered.right - 1 && right > covered.left + 1;
    if (width && across && down && !hidden) seen.add(Number(element.dataset.column));
  }
}
