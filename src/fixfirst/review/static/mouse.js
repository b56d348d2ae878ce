// Clicks. The second half of a double click lands on whatever the first half brought there, so it does nothing of its own.

import { run } from "./commands.js";
import { moveTo } from "./cursor.js";
import { byId } from "./dom.js";
import { download } from "./downloads.js";
import { edit, listenForLeaving } from "./editor.js";
import { store } from "./store.js";
import { endWord } from "./words.js";

const REPEATABLE = "textarea, summary, #batch button";
let first = null; // {onCell, repeatable}: where the latest run of clicks began

function guard(event) {
  const { type, target, detail } = event;
  if (type === "mousedown" && detail <= 1) {
    endWord();
    first = { onCell: Boolean(target.closest(".cell")), repeatable: target.closest(REPEATABLE) };
  }
  if (detail <= 1 || first?.repeatable?.contains(target)) return;
  event.stopImmediatePropagation();
  if (type === "click" || first?.onCell || !target.closest("h3, p")) event.preventDefault(); // words can be selected
  if (type === "mousedown" && first?.onCell && !store.editing) edit();
}

/** A button of a cell's card acts on that cell, however it was reached. */
function turnTo({ target }) {
  const column = target.closest("#dock [data-column]")?.dataset.column;
  if (column && Number(column) !== store.column) moveTo(store.at, Number(column), { pointed: true });
}

function pointAt({ target }) {
  const cell = target.closest("tbody td, tbody th");
  const column = cell?.cellIndex ? cell.cellIndex - 1 : store.column;
  if (cell) moveTo(cell.parentElement.sectionRowIndex, column, { pointed: true });
}

function press(event) {
  const { command, download: kind } = event.target.closest("button")?.dataset ?? {};
  if (kind) download(kind);
  if (!command) return;
  turnTo(event);
  if (command !== "patterns") byId("grid").focus({ preventScroll: true });
  run(command, event.target.closest("button"));
}

export function listenToMouse() {
  for (const type of ["mousedown", "click"]) document.addEventListener(type, guard, { capture: true });
  listenForLeaving();
  byId("grid").addEventListener("mousedown", pointAt);
  for (const type of ["mousedown", "focusin"]) byId("dock-body").addEventListener(type, turnTo);
  document.addEventListener("click", press);
}
