// The batch, as a grid.

import { moveTo, noteSeen } from "./cursor.js";
import { byId, el, redraw, value, whole } from "./dom.js";
import { cellsOf, draftOf } from "./drafts.js";
import { answerTo, rows, store } from "./store.js";

const [GUTTER, NARROWEST, WIDEST, PADDING] = [64, 56, 240, 22]; // pixels; the gutter also holds the row's number
const VERDICTS = {
  waiting: ["", "not answered"],
  draft: ["✎", "not saved yet"],
  ok: ["✓", "checked"],
  drop: ["✕", "dropped"],
  skip: ["?", "unsure"],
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
const ruler = document.createElement("canvas").getContext("2d");
let [clipped, revealed] = [false, null];

export const verdictOf = (row) => (draftOf(row) ? "draft" : (answerTo(row)?.verdict ?? "waiting"));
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

/** Digits all take the width of the widest, and a space at an end is drawn as a mark. */
const widthOf = (text) => ruler.measureText((text || "empty").slice(0, 80).replace(/[\d\s]/g, "0")).width + PADDING;

/** Widths are fixed for the batch, so that nothing shifts under the eye when a suggestion arrives. */
function layOut() {
  const { fontFamily } = getComputedStyle(grid);
  ruler.font = `600 12.5px ${fontFamily}`;
  const names = store.table.columns.map(({ name }) => widthOf(name));
  ruler.font = `500 13.5px ${fontFamily}`;
  const needed = names.map((width, column) => Math.max(width, ...rows().map((row) => widthOf(row.cells[column]))));
  clipped = needed.some((width) => width > WIDEST);
  const gutter = Math.ceil(GUTTER + 0.9 * ruler.measureText(whole(store.table.rows)).width);
  const widths = [gutter, ...needed.map((width) => Math.ceil(Math.max(NARROWEST, Math.min(WIDEST, width))))];
  grid.style.minWidth = `${widths.reduce((sum, width) => sum + width)}px`;
  viewport.style.scrollPaddingLeft = `${gutter}px`;
  const heads = [el("th.gutter", {}, "Row"), ...store.table.columns.map(head)];
  heads.forEach((cell, index) => (cell.style.width = `${widths[index]}px`));
  return [
    el("thead", {}, el("tr", {}, heads)),
    el(
      "tbody",
      {},
      rows().map(() => el("tr")),
    ),
  ];
}

function head({ name, role, checkable }) {
  const note = name === store.table.target ? el("small.target", {}, "target") : !checkable && el("small", {}, "locked");
  const title = checkable ? name : `${name} (read-only)`;
  return el(`th.${role === "number" ? "number" : ""}`, { title }, note, name);
}

function gutter(row) {
  const [sign, words] = VERDICTS[verdictOf(row)];
  const lot = row.byLot && el("span.lot", { role: "img", "aria-label": "drawn by lot", title: "Drawn by lot" });
  const verdict = el("span.verdict", { role: "img", "aria-label": words, title: words }, sign);
  return el("th.gutter", { scope: "row" }, el("div", {}, verdict, el("span", {}, whole(row.row)), lot));
}

function gridCell(cell) {
  const { role, checkable } = store.table.columns[cell.column];
  const attributes = { "data-column": cell.column, "aria-readonly": !checkable, title: STATES[cell.state] ?? null };
  const looks = [cell.state, role === "number" && "number", widthOf(cell.original) > WIDEST && "long"];
  return el(`td.cell.${looks.filter(Boolean).join(".")}`, attributes, contents(cell));
}

export function drawGrid() {
  if (!rows().length) return;
  redraw(grid, store.state.batch.number, layOut);
  rows().forEach((row, at) => {
    const [line, cells, verdict] = [grid.tBodies[0].rows[at], cellsOf(row), verdictOf(row)];
    const marked = cells.filter((cell) => cell.state !== "plain");
    redraw(line, [verdict, marked], () => [gutter(row), cells.map(gridCell)]);
    Object.assign(line.dataset, { row: row.row, verdict, byLot: row.byLot });
    line.ariaSelected = at === store.at;
  });
  byId("cursor")?.removeAttribute("id");
  cursorCell().id = "cursor";
  grid.setAttribute("aria-activedescendant", "cursor");
}

/** Scroll to the cursor if it has moved, and note what is on the screen. */
export function revealInGrid() {
  const place = [store.state.batch.number, store.at, store.column, innerWidth, innerHeight].join();
  if (place !== revealed) cursorCell().scrollIntoView({ block: "nearest", inline: "nearest" });
  revealed = place;
  const { left, right, top, bottom } = viewport.getBoundingClientRect();
  const [first, ...cells] = cursorCell().parentElement.cells;
  noteSeen(cells, { left: left + first.offsetWidth, right, top: top + grid.tHead.offsetHeight, bottom });
}

grid.addEventListener("mousedown", ({ target }) => {
  const cell = target.closest("tbody td, tbody th");
  if (cell) moveTo(cell.parentElement.sectionRowIndex, cell.cellIndex ? cell.cellIndex - 1 : store.column);
});
