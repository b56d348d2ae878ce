// Editing one cell, with completion from its column's values.

import { activeCell, mayChange, settle } from "./answering.js";
import { ask } from "./api.js";
import { byId, el, value } from "./dom.js";
import { cursorCell } from "./grid.js";
import { activeRow, store } from "./store.js";

const [editor, list] = [byId("editor"), byId("options")];
const input = editor.querySelector("textarea");
let editing = null; // {row, column, text, asTyped, looking, tabbed}
let [options, chosen] = [[], -1];

/** Open on the cell under the cursor. With `typed`, that replaces its text, as in a spreadsheet. */
export function edit(typed = null) {
  if (!mayChange()) return;
  const { text } = activeCell();
  input.value = text ?? "";
  editing = { row: activeRow().row, column: store.column, text, asTyped: input.value };
  input.ariaLabel = store.table.columns[store.column].name;
  editor.hidden = false;
  place();
  input.focus({ preventScroll: true });
  if (typed === null) input.select();
  else input.value = typed;
  fit();
  offer([]);
  complete(typed ?? "");
}

function place() {
  cursorCell().scrollIntoView({ block: "nearest", inline: "nearest" });
  const { left, top, width } = cursorCell().getBoundingClientRect();
  const wide = Math.min(innerWidth - 16, Math.max(width, input.value.length > 40 ? 480 : 260));
  const style = {
    left: Math.max(8, Math.min(left, innerWidth - wide - 8)),
    top,
    width: wide,
    maxHeight: innerHeight - top - 8,
  };
  for (const [name, pixels] of Object.entries(style)) editor.style[name] = `${pixels}px`;
}

function fit() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
}

async function complete(containing) {
  if (store.table.columns[store.column].role === "number") return;
  const [asked, typed] = [editing, input.value];
  asked.looking = true;
  // Without completions the editor still works, and the page reports a lost server elsewhere.
  const found = await ask("values", { column: store.column, containing: containing.slice(0, 200) }).catch(() => []);
  if (editing !== asked || input.value !== typed) return;
  asked.looking = false;
  offer(found);
  if (asked.tabbed) KEYS.Tab();
}

function offer(found, choice = -1) {
  [options, chosen] = [found, choice];
  const option = (text, index) => {
    const mousedown = (event) => (event.preventDefault(), close(text));
    return el(
      "li",
      { id: `option-${index}`, role: "option", "aria-selected": `${index === chosen}`, mousedown },
      value(text),
    );
  };
  list.replaceChildren(...options.map(option));
  input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `option-${chosen}`);
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
}

/** A textarea rewrites line ends, so text that was not touched is taken from the cell. */
const typedText = () => (input.value === editing.asTyped ? editing.text : input.value || null);

function close(text = undefined) {
  const { row, column } = editing;
  editing = null;
  editor.hidden = true;
  byId("grid").focus({ preventScroll: true });
  if (text !== undefined && row === activeRow().row && column === store.column) settle({ text });
}

const KEYS = {
  Escape: () => close(),
  Enter: () => close(options[chosen] ?? typedText()),
  Tab: () => {
    if (editing.looking) editing.tabbed = true;
    else close(options[chosen] ?? (input.value === editing.asTyped ? null : options[0]) ?? typedText());
  },
  ArrowDown: () => offer(options, Math.min(chosen + 1, options.length - 1)),
  ArrowUp: () => offer(options, Math.max(chosen - 1, -1)),
};

input.addEventListener("keydown", (event) => {
  event.stopPropagation();
  if (editing.tabbed) return event.preventDefault(); // Enter must not set half a word while its completion is on the way
  const movesCaret = event.key.startsWith("Arrow") && !options.length;
  if (event.isComposing || event.shiftKey || movesCaret || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
input.addEventListener("input", () => {
  fit();
  offer(options);
  complete(input.value);
});

// A click elsewhere sets the cell, and must do so before that click moves the cursor.
const leave = ({ target }) =>
  editing && !editor.contains(target) && close(input.value === editing.asTyped ? undefined : typedText());
document.addEventListener("mousedown", leave, { capture: true });
document.addEventListener("focusin", leave);
