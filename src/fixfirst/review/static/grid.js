// The batch, as a grid.

import { noteSeen } from "./cursor.js";
import { byId, el, redraw, value, whole } from "./dom.js";
import { cellsOf } from "./drafts.js";
import { answerTo, disputeOf, draftOf, rows, showing, store } from "./store.js";
import { twinLine } from "./twins.js";
import { grow, namesNeed, share } from "./widths.js";

const VERDICTS = {
  waiting: ["", "not answered"],
  draft: ["✎", "not saved yet"],
  ok: ["✓", "checked"],
  drop: ["✕", "dropped"],
  skip: ["?", "unsure"],
  disputed: ["⚑", "disputed"],
};
const STATES = {
  prefilled: "suggested change",
  open: "doubtful: decide",
  hint: "slightly doubtful",
  changed: "corrected",
  kept: "kept as it is",
  unsure: "left unchecked",
};

const [grid, viewport] = [byId("grid"), byId("viewport")];
const target = store.table.columns.findIndex(({ name }) => name === store.table.target);
let [needed, clipped, fitted, revealed] = [[], false, null, null];

export const verdictOf = (row) =>
  draftOf(row) ? "draft" : disputeOf(row) ? "disputed" : (answerTo(row)?.verdict ?? "waiting");
export const verdictWords = (row) => VERDICTS[verdictOf(row)][1];
export const cursorCell = () => grid.tBodies[0].rows[store.at].cells[store.column + 1];

/** Does the grid show less than the whole of a row? */
export const showsPart = () => clipped || viewport.scrollWidth > viewport.clientWidth + 1;

/** What a cell holds, in the grid and in the record. A change shows both values, so colour is not its only sign. */
export function contents({ original, text, doubt, state }, options) {
  const shown = (cell) => value(cell, options);
  if (text !== original) return [el("del", {}, shown(original)), el("ins", {}, shown(text))];
  const offered = doubt?.known && (state === "open" || state === "hint");
  return [shown(original), offered && el("small", {}, shown(doubt.value), "?")];
}

function layOut() {
  [needed, fitted] = [namesNeed(), null];
  const heads = el("tr", {}, el("th.gutter", {}, "Row"), store.table.columns.map(head));
  const lines = rows().map(() => el("tr"));
  return [el("thead", {}, heads), el("tbody", {}, lines), el("tfoot")];
}

/** Give the columns their widths. The target stays at the edge when others scroll, so no cell may come to rest under it. */
function fit() {
  const { gutter, widths, total } = share(needed, viewport.clientWidth);
  if (fitted === (fitted = [needed, widths, viewport.clientWidth].join())) return;
  clipped = widths.some((width, column) => width < needed[column]);
  const pinned = target >= 0 && gutter + widths[target] + Math.max(...widths) <= viewport.clientWidth;
  grid.classList.toggle("pinning", pinned);
  grid.classList.toggle("clipping", clipped);
  grid.style.minWidth = `${total}px`;
  grid.style.setProperty("--gutter", `${gutter}px`);
  grid.style.setProperty("--pinned", `${pinned ? widths[target] : 0}px`);
  [gutter, ...widths].forEach((width, at) => (grid.tHead.rows[0].cells[at].style.width = `${width}px`));
}

function classesOf(column) {
  const number = store.table.columns[column].role === "number";
  return [number && "number", column === target && "pinned", column > target && "after"].filter(Boolean).join(".");
}

function head({ name, checkable }, column) {
  const note = name === store.table.target ? el("small.target", {}, "target") : !checkable && el("small", {}, "locked");
  const title = checkable ? name : `${name} (read-only)`;
  return el(`th.${classesOf(column)}`, { title }, note, name);
}

function gutter(row) {
  const [sign, words] = VERDICTS[verdictOf(row)];
  const lot = row.byLot && el("span.lot", { role: "img", "aria-label": "drawn by lot", title: "Drawn by lot" });
  const verdict = el("span.verdict", { role: "img", "aria-label": words, title: words }, sign);
  return el("th.gutter", { scope: "row" }, el("div", {}, verdict, el("span", {}, whole(row.row)), lot));
}

function gridCell(cell) {
  const { checkable } = store.table.columns[cell.column];
  const attributes = { "data-column": cell.column, "aria-readonly": !checkable, title: STATES[cell.state] ?? null };
  return el(`td.cell.${cell.state}.${classesOf(cell.column)}`, attributes, contents(cell));
}

export function drawGrid() {
  if (!rows().length) return;
  redraw(grid, showing(), layOut);
  rows().forEach((row, at) => {
    const [line, cells, verdict] = [grid.tBodies[0].rows[at], cellsOf(row), verdictOf(row)];
    const marked = cells.filter((cell) => cell.state !== "plain");
    if (redraw(line, [verdict, marked], () => [gutter(row), cells.map(gridCell)])) grow(needed, cells);
    Object.assign(line.dataset, { row: row.row, verdict, byLot: row.byLot });
    line.ariaSelected = at === store.at;
  });
  const row = rows()[store.at];
  redraw(grid.tFoot, [row.row, row.twin], () => [row.twin && twinLine(row, classesOf)]);
  fit();
  byId("cursor")?.removeAttribute("id");
  cursorCell().id = "cursor";
  grid.setAttribute("aria-activedescendant", "cursor");
}

/** Scroll to the cursor if it has moved, and note what is on the screen. */
export function revealInGrid() {
  const place = [rows()[store.at].row, store.at, store.column, innerWidth, innerHeight].join();
  if (place !== revealed && !store.pointed) cursorCell().scrollIntoView({ block: "nearest", inline: "nearest" });
  revealed = place;
  const { left, right, top, bottom } = viewport.getBoundingClientRect();
  const [first, ...cells] = cursorCell().parentElement.cells;
  const frame = { left: left + first.offsetWidth, right, top: top + grid.tHead.offsetHeight };
  frame.bottom = bottom - grid.tFoot.offsetHeight;
  noteSeen(cells, frame, cells[target]);
}
