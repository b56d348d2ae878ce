// How wide the grid's columns are: as wide as their texts, for as long as there is room.

import { whole } from "./dom.js";
import { store } from "./store.js";

const [GUTTER, NARROWEST, WIDEST, PADDING] = [64, 56, 240, 20]; // pixels; WIDEST holds only where room is short
const LONGEST = 300; // characters that a cell shows

const ruler = document.createElement("canvas").getContext("2d");
const { fontFamily } = getComputedStyle(document.body);
const measured = new Map();

/** Digits all take the width of the widest, and a space at an end is drawn as a mark. */
function widthOf(text, font = "400 13.5px") {
  const drawn = (text || "empty").slice(0, LONGEST).replace(/\d|^\s|\s$/g, "0");
  if (!measured.has(font + drawn)) {
    ruler.font = `${font} ${fontFamily}`;
    measured.set(font + drawn, Math.ceil(ruler.measureText(drawn).width) + PADDING);
  }
  return measured.get(font + drawn);
}

const sum = (widths) => widths.reduce((total, width) => total + width, 0);

/** The most that any column may have if all are to fit: the narrow ones get their due, and the rest share alike. */
function limit(needed, room) {
  const sorted = needed.toSorted((a, b) => a - b);
  for (const [at, width] of sorted.entries()) {
    const share = Math.floor(room / (sorted.length - at));
    if (width > share) return Math.max(share, WIDEST);
    room -= width;
  }
  return Infinity;
}

export const namesNeed = () => store.table.columns.map(({ name }) => Math.max(NARROWEST, widthOf(name, "600 12.5px")));

/** Grow `needed` to hold these cells. Within a batch no column shrinks, so that little shifts under the eye. */
export function grow(needed, cells) {
  for (const { column, original, text, doubt } of cells) {
    const offered = doubt?.known ? widthOf(`${doubt.value ?? "empty"}?`, "400 11px") : 0;
    const written = text === original ? 0 : widthOf(text, "600 13.5px");
    needed[column] = Math.max(needed[column], widthOf(original), written, offered);
  }
}

/** The gutter's width, each column's, and their total. */
export function share(needed, room) {
  const gutter = GUTTER + widthOf(whole(store.table.rows), "600 12px") - PADDING;
  const most = limit(needed, room - gutter);
  const widths = needed.map((width) => Math.min(width, most));
  return { gutter, widths, total: gutter + sum(widths) };
}
