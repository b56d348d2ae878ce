// Every key and button, in one table, from which the help is drawn too.

import {
  acceptCell,
  activeCell,
  answer,
  discard,
  propose,
  save,
  settle,
  turnToUnsaved,
  vetoCell,
} from "./answering.js";
import { moveTo, nextDoubt } from "./cursor.js";
import { byId, el } from "./dom.js";
import { edit } from "./editor.js";
import { redo, undo } from "./history.js";
import { patternKey, turnToPatterns } from "./patterns.js";
import { turnToDisputes } from "./people.js";
import { activeRow, open, store } from "./store.js";
import { amidWord, endWord, typeOrRun } from "./words.js";

const step = (rows, columns) => () => moveTo(store.at + rows, store.column + columns);
const turn = (by) => () => {
  const { number } = store.state.batch;
  open({ batch: number === null ? null : Math.max(0, number + by) });
};
const verdict = (label, given) => (button) => (button ? answer(given) : propose(label, () => answer(given)));

// name: [keys, what it does, the action]. Only moves repeat while their key is held: no row is answered unseen.
const GROUPS = {
  "The row": {
    save: [["Enter"], "Accept what is filled in, and save", save],
    drop: [["d"], "Then Enter: drop it, it should not exist", verdict("Drop this row", "drop")],
    unsure: [["s"], "Then Enter: unsure, I cannot tell", verdict("Save as unsure", "skip")],
    cancel: [["Escape"], "Cancel D, S or V", () => moveTo(store.at)],
    discard: [[], "", discard],
    withdraw: [[], "", () => answer(null)],
    unsaved: [[], "", turnToUnsaved],
    disputed: [[], "", turnToDisputes],
  },
  "The cell": {
    accept: [["a"], "Accept its suggestion", acceptCell],
    keep: [["k"], "Keep it as it stands", () => settle({ text: activeCell().original })],
    edit: [["e", "F2"], "Edit it, or just type", () => edit()],
    empty: [["Delete", "Backspace"], "Its value is truly missing", () => settle({ text: null })],
    choose: [[], "", ({ dataset }) => settle({ text: activeCell().doubt.choices[dataset.choice][1] })],
    uncheck: [["x"], "I cannot check this one", () => settle({ unsure: true })],
    veto: [["v"], "Then Enter: veto, its pattern is wrong about this value", vetoCell],
  },
  Moving: {
    up: [["ArrowUp"], "Row above", step(-1, 0)],
    down: [["ArrowDown"], "Row below", step(1, 0)],
    left: [["ArrowLeft"], "Cell to the left", step(0, -1)],
    right: [["ArrowRight"], "Cell to the right", step(0, 1)],
    first: [["Home"], "First cell", step(0, -Infinity)],
    last: [["End"], "Last cell", step(0, Infinity)],
    doubt: [["n", " "], "Next doubtful cell", nextDoubt],
    earlier: [["PageUp"], "Earlier batch", turn(-1)],
    later: [["PageDown"], "Later batch", turn(1)],
  },
  Anywhere: {
    undo: [["z", "Ctrl+Z"], "Undo my last action", () => (store.proposed ? moveTo(store.at) : undo())],
    redo: [["Ctrl+Shift+Z", "Ctrl+Y"], "Redo it", redo],
    patterns: [
      ["p"],
      "To the patterns and back. There, A accepts, R rejects, and V steps through the values to veto",
      turnToPatterns,
    ],
    help: [["?"], "These keys", () => byId("help").showModal()],
  },
};
const COMMANDS = Object.assign({}, ...Object.values(GROUPS));
const BY_KEY = new Map(Object.entries(COMMANDS).flatMap(([name, [keys]]) => keys.map((key) => [key, name])));
const LEGENDS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", " ": "Space", Escape: "Esc" };

export function run(name, button = null) {
  if ((activeRow() && byId("rows").checkVisibility()) || name in GROUPS.Anywhere) COMMANDS[name][2](button);
}

/** A key as the table spells it. A capital is left as it is, and so begins a value, unless Caps Lock made it. */
function spell(event) {
  const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
  // AltGr, which types characters, comes as Ctrl and Alt on Windows.
  if ((ctrlKey && !altKey) || metaKey) return `Ctrl+${shiftKey ? "Shift+" : ""}${key.toUpperCase()}`;
  if (altKey && !ctrlKey && /^\w+$/.test(key)) return `Alt+${key}`;
  return key.length === 1 && event.getModifierState("CapsLock") ? key.toLowerCase() : key;
}

/** Act on a key. Says whether it meant anything here. */
function press(event) {
  const [key, { target, repeat }] = [spell(event), event];
  const name = BY_KEY.get(key);
  if (document.querySelector("dialog[open], :popover-open") || ["Shift", "CapsLock"].includes(key)) return false;
  if (repeat && !key.startsWith("Arrow")) return key.length === 1 || name !== undefined;
  const amongPatterns = target.closest("#patterns") && !amidWord();
  if ([...key].length === 1 && (key !== " " || amidWord()) && name !== "help" && activeRow() && !amongPatterns) {
    typeOrRun(event.key, name, () => run(name));
    return true;
  }
  if (endWord() && key === "Enter") return true; // it was meant for the word, not the row
  if (target.closest("button, summary") && (key === "Enter" || key === " ")) return false;
  if (target.closest("#patterns") && !(name in GROUPS.Anywhere)) return patternKey(key);
  if (name) run(name);
  return name !== undefined;
}

function helpGroup([title, commands]) {
  const legend = (key) => el("kbd", {}, LEGENDS[key] ?? (key.length === 1 ? key.toUpperCase() : key));
  const line = ([keys, words]) => el("div", {}, el("dt", {}, keys.map(legend)), el("dd", {}, words));
  const listed = Object.values(commands).filter(([keys]) => keys.length);
  return el("section", {}, el("h3", {}, title), el("dl", {}, listed.map(line)));
}

export function listenToKeys() {
  byId("keys").append(...Object.entries(GROUPS).map(helpGroup));
  document.addEventListener("keydown", (event) => press(event) && event.preventDefault());
}
