// Below the grid: the row under the cursor, why its cells are doubted, and what can be done.

import { nextStep } from "./answering.js";
import { noteSeen } from "./cursor.js";
import { byId, change, counted, el, redraw, value, whole } from "./dom.js";
import { cellsOf } from "./drafts.js";
import { contents, showsPart, verdictOf, verdictWords } from "./grid.js";
import { activeRow, answerTo, disputeOf, draftOf, store } from "./store.js";
import { twinCard } from "./twins.js";

const LONG = 40; // characters: a longer cell gets a line of the record to itself
const SETTLED = { changed: "✓ Corrected", kept: "✓ Kept", unsure: "? Left unchecked" };
const WITH_SUGGESTION = [
  ["accept", "Accept", "A"],
  ["keep", "Keep", "K"],
  ["empty", "Missing", "Del"],
];
const WITHOUT = [
  ["edit", "Edit", "E"],
  ["empty", "Missing", "Del"],
  ["uncheck", "Can’t tell", "X"],
  ["keep", "Keep", "K"],
];
const [dock, doubts, record] = [byId("dock"), byId("doubts"), byId("record")];
let revealed = null;

function why(row) {
  if (answerTo(row) && draftOf(row)) return "Its earlier answer stands until you save these edits.";
  if (disputeOf(row)) return disputeOf(row).words;
  const by = answerTo(row)?.by?.length ? ` by ${answerTo(row).by.join(", ")}` : "";
  if (answerTo(row)) return `${verdictWords(row)}${by}. Edit a cell and save to answer it again.`;
  return row.byLot
    ? "Drawn by lot to measure quality, so nothing is filled in. Check every cell."
    : "Picked for what its answer can teach.";
}

/** Rounded down, so that a guess never reads as certain. */
const sureness = (confidence) => `${Math.min(99, Math.floor(100 * confidence))}% sure`;

function offer({ original, text, doubt, state }) {
  if (text !== original) return change(original, text);
  const undecided = doubt?.known && (state === "open" || state === "hint");
  return [value(original), ...(undecided ? [el("span.arrow", {}, "or"), el("ins", {}, value(doubt.value), "?")] : [])];
}

function card(cell) {
  const { column, doubt, state } = cell;
  const button = ([command, label, key]) => el("button.small", { "data-command": command }, label, el("kbd", {}, key));
  const unknown = doubt?.choices ? "Disputed" : "No value known";
  const note = SETTLED[state] ?? (doubt.known ? sureness(doubt.confidence) : unknown);
  const choice = ([by, text], at) =>
    el("button.small", { "data-command": "choose", "data-choice": at }, el("span.soft", {}, `${by}:`), value(text));
  return el(
    `div.doubt.${state}`,
    { "data-column": column },
    el("p.offer", {}, el("b", {}, store.table.columns[column].name), offer(cell)),
    el("p.reason", {}, el("span.tag", {}, note), doubt?.reason, doubt?.choices?.map(choice)),
    el("p.choices", {}, (doubt?.known ? WITH_SUGGESTION : WITHOUT).map(button)),
  );
}

function calm(row) {
  if (answerTo(row)) return el("p.calm", {}, "No cell was changed.");
  return el("p.calm", {}, row.doubts ? "Nothing here looks doubtful so far." : "Looking for doubtful cells…");
}

function field(cell) {
  const long = Math.max(cell.original?.length ?? 0, cell.text?.length ?? 0) > LONG;
  const { name } = store.table.columns[cell.column];
  const parts = [el("dt", { title: name }, name), el("dd", {}, contents(cell, { most: Infinity }))];
  return el(`div.cell.${cell.state}.${long ? "long" : ""}`, { "data-column": cell.column }, parts);
}

export function drawDock() {
  const row = activeRow();
  dock.hidden = !row;
  if (!row) return;
  const cells = cellsOf(row);
  const marked = cells.filter((cell) => cell.state !== "plain");
  byId("row-name").textContent = `Row ${whole(row.row)}`;
  byId("row-why").textContent = why(row);
  byId("discard").hidden = !draftOf(row);
  const others = (answerTo(row)?.by ?? []).filter((name) => name !== store.table.by);
  byId("withdraw").hidden = !answerTo(row) || Boolean(draftOf(row)) || others.length > 0;
  dock.classList.toggle("with-record", showsPart());
  dock.style.setProperty("--columns", cells.length);
  redraw(doubts, [row.row, verdictOf(row), !row.doubts, row.twin, marked], () =>
    marked.length || row.twin ? [row.twin && twinCard(row), marked.map(card)] : [calm(row)],
  );
  redraw(record, [row.row, marked], () => cells.map(field));
  for (const part of [...doubts.children, ...record.children]) {
    part.classList.toggle("current", part.dataset.column === String(store.column));
  }
}

/** Scroll to the cursor's cell if it has moved, note what is on the screen, and say what Enter will do. */
export function revealInDock() {
  const place = [activeRow().row, store.column, innerWidth, innerHeight].join();
  if (place !== revealed && !(store.pointed && dock.matches(":hover"))) {
    doubts.querySelector(".current")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const [current, frame] = [record.children[store.column].getBoundingClientRect(), record.getBoundingClientRect()];
    if (current.top < frame.top || current.bottom > frame.bottom) record.scrollTop += current.top - frame.top;
  }
  revealed = place;
  noteSeen(record.children, record.getBoundingClientRect());
  const { label, unchecked, undecided = false, act } = nextStep();
  byId("save").classList.toggle("undecided", undecided || Boolean(act));
  byId("save").firstChild.textContent = label;
  byId("unchecked").textContent = unchecked ? `${counted(unchecked, "column")} not shown will stay unchecked` : "";
}
