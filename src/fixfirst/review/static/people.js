// Who has reviewed, and the rows on which they differ.

import { byId, counted, el, redraw } from "./dom.js";
import { open, store } from "./store.js";

const MOST_ROWS = 50;

export const turnToDisputes = () => open({ rows: store.state.disputed.slice(0, MOST_ROWS).join() });

export function drawPeople() {
  const { disputed, reviewers } = store.state;
  Object.assign(byId("disputed"), {
    hidden: !disputed.length,
    textContent: `⚑ ${counted(disputed.length, "row")} disputed`,
  });
  byId("show-reviewers").hidden = !reviewers.length;
  const line = (tag) => (cells) => el("tr", {}, ...cells.map((text) => el(tag, {}, text)));
  const [heads = [], ...lines] = reviewers;
  redraw(byId("reviewers"), reviewers, () => [el("table", {}, line("th")(heads), lines.map(line("td")))]);
}
