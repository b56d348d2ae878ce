// What is always in view: how far the batch and the whole job have come.

import { byId, counted, el, redraw, whole } from "./dom.js";
import { verdictOf } from "./grid.js";
import { isDone, rows, store, unsavedRows } from "./store.js";

export function drawTop() {
  const { table, state, unsent } = store;
  const about = [el("b", {}, table.name), ` · ${counted(table.rows, "row")}`];
  const named = (words, name) => name !== null && [` · ${words} `, el("b", {}, name)];
  redraw(byId("about"), null, () => [about, named("predicting", table.target), named("reviewing as", table.by)]);
  document.title = `${table.name} · fixfirst`;
  const unsaved = unsavedRows().length;
  const saved = unsaved ? "" : "✓ Saved";
  byId("saved").textContent = store.trouble ? "✕ Not connected" : unsent.length ? "Saving…" : saved;
  Object.assign(byId("unsaved"), { hidden: !unsaved, textContent: `✎ ${counted(unsaved, "row")} not saved` });
  byId("left-out").hidden = !unsaved;
  const trouble = store.trouble ?? state?.trouble;
  Object.assign(byId("trouble"), { hidden: !trouble, textContent: trouble ?? "" });
}

export function drawBatch() {
  const { batch, exhausted, waitingBatch } = store.state;
  const done = rows().filter(isDone).length;
  byId("batch").querySelector("[data-command=earlier]").disabled = !batch || batch.number === 0;
  byId("batch").querySelector("[data-command=later]").disabled = !batch || (batch.last && batch.number !== null);
  if (!batch) return;
  const idle = done === rows().length && waitingBatch === null;
  const after = exhausted ? "Every row is answered" : "Choosing the next rows…";
  byId("batch-name").textContent = batch.number === null ? "Rows to decide" : `Batch ${batch.number + 1}`;
  byId("batch-done").textContent = idle ? after : `${done} of ${rows().length} done`;
  const pips = rows().map((row, at) => `i.${verdictOf(row)}.${at === store.at ? "current" : ""}`);
  redraw(byId("pips"), pips, () => pips.map((pip) => el(pip)));
}

function figure({ label, text, span, note }) {
  const interval = span && el("span.span", {}, span);
  return el("div.figure", { title: note || null }, el("dt", {}, label), el("dd", {}, el("b", {}, text), interval));
}

function standing({ advice, reason, stop, figures, unaudited }, counts) {
  const reviewed = { label: "Reviewed", text: whole(counts.reviewed), span: `${whole(counts.corrected)} corrected` };
  const finish = el("button.small.primary", { popovertarget: "downloads" }, "Download");
  return [
    el(
      `div.advice.${stop ? "stop" : ""}`,
      {},
      el("header", {}, el("h2", {}, advice), stop && finish),
      el("p", {}, reason),
    ),
    el("dl", {}, [...figures, reviewed].map(figure)),
    unaudited && el("p.note", {}, `Not audited: ${unaudited}.`),
  ];
}

function meanings({ figures, tested }) {
  const source = tested ? "The model's scores come from the test table, and the other figures" : "The figures come";
  return [
    figures.map(({ label, note }) => note && el("p.note", {}, el("b", {}, `${label}. `), note)),
    el("p.note", {}, `${source} from the rows drawn by lot. The range with each is its 95% interval.`),
  ];
}

function plot({ chart, caption }) {
  const drawing = chart && new DOMParser().parseFromString(chart, "image/svg+xml").documentElement;
  return drawing ? [el("figcaption.note", {}, caption), drawing] : [];
}

export function drawProgress() {
  const { progress, counts, learning, behind } = store.state;
  byId("progress").classList.toggle("learning", learning);
  document.body.classList.toggle("behind", behind || store.unsent.length > 0);
  redraw(byId("standing"), [progress, counts], () => standing(progress, counts));
  redraw(byId("meanings"), progress, () => meanings(progress));
  redraw(byId("plot"), progress, () => plot(progress));
}
