// The review page: draws everything from the store whenever that changes.

import { listenToKeys } from "./commands.js";
import { landOnWaiting } from "./cursor.js";
import { drawDock, revealInDock } from "./dock.js";
import { byId } from "./dom.js";
import { refreshHeld } from "./drafts.js";
import { drawGrid, revealInGrid } from "./grid.js";
import { listenToMouse } from "./mouse.js";
import { drawPatterns } from "./patterns.js";
import { drawPeople } from "./people.js";
import { drawBatch, drawProgress, drawTop } from "./progress.js";
import { activeRow, on, poll, store } from "./store.js";

function reveal() {
  if (!activeRow()) return;
  revealInGrid();
  revealInDock();
}

function draw() {
  drawTop();
  if (!store.state) return;
  if (activeRow()) refreshHeld(activeRow());
  drawBatch();
  drawGrid();
  drawDock();
  drawProgress();
  drawPatterns();
  drawPeople();
  reveal();
}

on("change", draw);
on("batch", () => landOnWaiting(-1));
addEventListener("resize", draw);
addEventListener("beforeunload", (event) => store.unsent.length && event.preventDefault());
for (const id of ["viewport", "record"]) byId(id).addEventListener("scroll", reveal);
byId("grid").addEventListener("focus", draw);

listenToKeys();
listenToMouse();
byId("grid").focus();
poll();
