// A row before it is saved: the reviewer's choices, laid over the suggestions, laid over the cells.

import { answerTo, store } from "./store.js";

const SHELF = `fixfirst drafts ${store.table.job}`;
const drafts = JSON.parse(sessionStorage.getItem(SHELF) ?? "{}"); // row -> column -> {text} or {unsure: true}

export const draftOf = (row) => drafts[row.row];

export function setDraft(row, draft) {
  drafts[row.row] = draft;
  sessionStorage.setItem(SHELF, JSON.stringify(drafts));
}

export const choose = (row, column, choice) => setDraft(row, { ...draftOf(row), [column]: choice });

let held = { row: null, doubts: null, since: 0 };

/** Keep the row's suggestions as they are now: what is accepted must be what was read. */
export function hold(row, { since = 0 } = {}) {
  held = { row: row.row, doubts: row.doubts, since };
}

/** The row under the cursor takes new suggestions only if it had none worked out yet. */
export function refreshHeld(row) {
  if (held.doubts === null && row.doubts !== null) hold(row, { since: row.doubts.length ? performance.now() : 0 });
}

export const heldForMs = () => (held.since ? performance.now() - held.since : Infinity);

export function doubtsOf(row) {
  if (answerTo(row)) return [];
  return (held.row === row.row ? held.doubts : row.doubts) ?? [];
}

/**
 * Each cell as `{original, text, doubt, state}`, where `text` is what saving the row would store. The states:
 * plain; changed, kept and unsure (the reviewer's word); prefilled, open and hint (a doubt's stance).
 */
export function cellsOf(row) {
  const doubts = new Map(doubtsOf(row).map((doubt) => [doubt.column, doubt]));
  const [answer, draft] = [answerTo(row), draftOf(row) ?? {}];
  return row.cells.map((original, column) => {
    const [doubt, choice] = [doubts.get(column), draft[column]];
    const cell = (state, text = original) => ({ column, original, text, doubt, state });
    if (choice?.unsure) return cell("unsure");
    if (choice) return cell(choice.text === original ? "kept" : "changed", choice.text);
    if (answer && answer.cells[column] !== original) return cell("changed", answer.cells[column]);
    if (doubt?.stance === "prefilled") return cell("prefilled", doubt.value);
    return cell(doubt?.stance ?? "plain");
  });
}
