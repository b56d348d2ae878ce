// A row's twin: an exact or near copy of it elsewhere in the table.

import { el, value, whole } from "./dom.js";
import { store } from "./store.js";

const differs = (row, column) => row.twin.cells[column] !== row.cells[column];

/** For the foot of the grid, column under column. */
export function twinLine(row, classesOf) {
  const cell = (text, column) => {
    const held = differs(row, column) ? el("mark", {}, value(text)) : value(text);
    return el(`td.${classesOf(column)}`, {}, held);
  };
  const head = el("th.gutter", { scope: "row" }, el("small", {}, "twin"), whole(row.twin.row));
  return el("tr", {}, head, row.twin.cells.map(cell));
}

export function twinCard(row) {
  const names = store.table.columns.filter((_, column) => differs(row, column)).map(({ name }) => name);
  const how = names.length ? `It differs only in ${names.join(", ")}.` : "It is the same in every column.";
  const which = row.twin.row < row.row ? "This row is the later one." : "This row is the earlier one.";
  return el(
    "div.doubt.twin",
    {},
    el("p.offer", {}, el("b", {}, "twin"), `Row ${whole(row.twin.row)}`),
    el("p.reason", {}, `${how} ${row.twin.dropped ? "It has been dropped already." : which}`),
  );
}
