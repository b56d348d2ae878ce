// Editing one cell, with completion from its column's values. What is typed is checked before the cell takes it.

import { activeCell, mayChange, settle } from "./answering.js";
import { ask, askNow } from "./api.js";
import { moveTo } from "./cursor.js";
import { byId, el, value } from "./dom.js";
import { cursorCell } from "./grid.js";
import { activeRow, store } from "./store.js";

const LONGEST = 200; // characters that are sent to be completed or checked
const [editor, list, problem] = [byId("editor"), byId("options"), byId("problem")];
const input = editor.querySelector("textarea");
let editing = null; // {row, column, text, asTyped}
let [options, chosen] = [[], -1];

const role = () => store.table.columns[editing.column].role;

/** Open on the cell under the cursor. With `typed`, that replaces its text, as in a spreadsheet. */
export function edit(typed = null) {
  if (!mayChange()) return;
  moveTo(store.at);
  const { text } = activeCell();
  input.value = text ?? "";
  editing = { row: activeRow().row, column: store.column, text, asTyped: input.value };
  store.editing = true;
  input.ariaLabel = store.table.columns[store.column].name;
  editor.hidden = false;
  place();
  input.focus({ preventScroll: true });
  if (typed === null) input.select();
  else input.value = typed;
  refresh(typed ?? "", []);
}

function place() {
  cursorCell().scrollIntoView({ block: "nearest", inline: "nearest" });
  const { left, top, width } = cursorCell().getBoundingClientRect();
  const wide = Math.min(innerWidth - 16, Math.max(width, input.value.length > 40 ? 480 : 310));
  const style = {
    left: Math.max(8, Math.min(left, innerWidth - wide - 8)),
    top,
    width: wide,
    maxHeight: innerHeight - top - 8,
  };
  for (const [name, pixels] of Object.entries(style)) editor.style[name] = `${pixels}px`;
}

async function refresh(text, meanwhile) {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
  object({});
  offer(meanwhile);
  if (role() === "number") return;
  const [asked, typed] = [editing, input.value];
  // Without completions the editor still works, and the page reports a lost server elsewhere.
  const found = await ask("values", { column: editing.column, text: text.slice(0, LONGEST) }).catch(() => []);
  if (editing === asked && input.value === typed && problem.hidden) offer(found, found.indexOf(options[chosen]));
}

function offer(found, choice = -1) {
  [options, chosen] = [found, choice];
  const option = (text, index) => {
    const mousedown = (event) => (event.preventDefault(), close({ text }));
    const attributes = { id: `option-${index}`, role: "option", "aria-selected": `${index === chosen}`, mousedown };
    return el("li", attributes, value(text));
  };
  list.replaceChildren(...options.map(option));
  list.hidden = !options.length;
  input.ariaExpanded = !list.hidden;
  input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `option-${chosen}`);
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
}

/** Show what is wrong with the text, or hide that. */
function object({ refusal, question }) {
  problem.hidden = !refusal && !question;
  problem.firstElementChild.textContent = refusal ?? question ?? "";
  input.ariaInvalid = !problem.hidden;
  byId("insist").hidden = !question;
}

function check(text, complete) {
  if (!["number", "date", "category"].includes(role())) return { text };
  try {
    const entry = askNow("entry", { column: editing.column, text: text.slice(0, LONGEST), complete });
    return text.length > LONGEST ? { ...entry, text } : entry;
  } catch (error) {
    return { refusal: error.message };
  }
}

/** Give the cell what was typed, unless there is an objection. Says whether it did. */
function set({ complete = false, insisting = false } = {}) {
  // A textarea rewrites line ends, so text that was not touched is taken from the cell.
  if (input.value === editing.asTyped) return close({ text: editing.text });
  if (!input.value.trim()) return close({ text: null });
  const entry = input.value === activeCell().original ? { text: input.value } : check(input.value, complete);
  if (!entry.refusal && (insisting || !entry.question)) return close({ text: entry.text });
  object(entry);
  offer(entry.nearest ?? []);
  input.focus();
  return false;
}

function close(choice = null) {
  const { row, column } = editing;
  [editing, store.editing, editor.hidden] = [null, false, true];
  byId("grid").focus({ preventScroll: true });
  if (choice && row === activeRow().row && column === store.column) settle(choice);
  return true;
}

const take = (how) => (chosen < 0 ? set(how) : close({ text: options[chosen] }));

const KEYS = {
  Escape: () => close(),
  // Not Enter twice, which is also how a cell is set and its row saved.
  Enter: ({ ctrlKey, metaKey }) => take({ insisting: ctrlKey || metaKey }),
  Tab: () => take({ complete: true }),
  ArrowDown: () => offer(options, Math.min(chosen + 1, options.length - 1)),
  ArrowUp: () => offer(options, Math.max(chosen - 1, -1)),
};
const BUTTONS = {
  set: () => take(),
  insist: () => set({ insisting: true }),
  missing: () => close({ text: null }),
  cancel: () => close(),
};

editor.addEventListener("keydown", (event) => {
  event.stopPropagation();
  const movesCaret = event.key.startsWith("Arrow") && !options.length;
  const onButton = event.target !== input && event.key !== "Escape";
  if (event.isComposing || event.shiftKey || movesCaret || onButton || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key](event);
});
editor.addEventListener("click", ({ target }) => BUTTONS[target.closest("button")?.id]?.());
input.addEventListener("input", () => refresh(input.value, options));

// A click elsewhere sets the cell before it moves the cursor. If the text is objected to, the click does nothing.
function leave(event) {
  if (!editing || editor.contains(event.target) || (event.type === "click" && problem.hidden)) return;
  if (input.value === editing.asTyped ? close() : set()) return;
  event.preventDefault();
  event.stopPropagation();
}

export function listenForLeaving() {
  for (const type of ["mousedown", "click", "focusin"]) document.addEventListener(type, leave, { capture: true });
}
