// A row before it is saved: the reviewer's choices, laid over the suggestions, laid over the cells.

import { answerTo, disputeOf, draftOf, send } from "./store.js";

export const setDraft = (row, draft) => send("draft", { row, draft }, { row, draft });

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
  if (answerTo(row)) return disputeOf(row)?.doubts ?? [];
  return (held.row === row.row ? held.doubts : row.doubts) ?? [];
}

/**
 * Each cell as `{original, text, doubt, state, vouched}`: `text` is what saving the row would store, and `vouched` says
 * that its answer has checked it. The states: plain; changed, kept and unsure (the reviewer's word); prefilled,
 * open and hint (a doubt's stance).
 */
export function cellsOf(row) {
  const doubts = new Map(doubtsOf(row).map((doubt) => [doubt.column, doubt]));
  const [checked, draft] = [new Map(answerTo(row)?.cells), draftOf(row) ?? {}];
  return row.cells.map((original, column) => {
    const [doubt, choice, vouched] = [doubts.get(column), draft[column], checked.has(column)];
    const cell = (state, text = original) => ({ column, original, text, doubt, state, vouched });
    if (choice?.unsure) return cell("unsure");
    if (choice) return cell(choice.text === original ? "kept" : "changed", choice.text);
    if (vouched && checked.get(column) !== original) return cell("changed", checked.get(column));
    if (doubt?.stance === "prefilled") return cell("prefilled", doubt.value);
    return cell(doubt?.stance ?? "plain");
  });
}
