// Every key and button, in one table, from which the help is drawn too.

import { acceptCell, activeCell, answer, save, settle, undo, vetoCell } from "./answering.js";
import { request } from "./api.js";
import { moveTo, nextDoubt } from "./cursor.js";
import { byId, el, notify } from "./dom.js";
import { edit } from "./editor.js";
import { patternKey, turnToPatterns } from "./patterns.js";
import { activeRow, open, store } from "./store.js";

const step = (rows, columns) => () => moveTo(store.at + rows, store.column + columns);
const turn = (by) => () => open({ batch: Math.max(0, store.state.batch.number + by) });

// name: [keys, what it does, the action]. Only moves repeat while their key is held: no row is answered unseen.
const GROUPS = {
  "The row": {
    save: [["Enter"], "Accept what is filled in, and save", save],
    drop: [["d"], "Drop it: it should not exist", () => answer("drop")],
    unsure: [["s"], "Unsure: I cannot tell", () => answer("skip")],
    undo: [["z"], "Undo", undo],
  },
  "The cell": {
    accept: [["a"], "Accept its suggestion", acceptCell],
    keep: [["k"], "Keep it as it stands", () => settle({ text: activeCell().original })],
    edit: [["e", "F2"], "Edit it, or just type a number", () => edit()],
    empty: [["Delete", "Backspace"], "Its value is truly missing", () => settle({ text: null })],
    uncheck: [["x"], "I cannot check this one", () => settle({ unsure: true })],
    veto: [["v"], "Veto: its pattern is wrong about this value", vetoCell],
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
  Elsewhere: {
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
const LEGENDS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", " ": "Space" };

function run(name) {
  if ((activeRow() && byId("rows").checkVisibility()) || name in GROUPS.Elsewhere) COMMANDS[name][2]();
}

/** Act on a key. Says whether it meant anything here. */
function press({ key: typed, target, repeat, ctrlKey, metaKey, altKey }) {
  const key = typed.length === 1 ? typed.toLowerCase() : typed;
  const name = BY_KEY.get(key);
  if (document.querySelector("dialog[open], :popover-open") || altKey || ((ctrlKey || metaKey) && name !== "undo"))
    return false;
  if (repeat && !key.startsWith("Arrow")) return key !== "Tab";
  if (target.closest("button") && (key === "Enter" || key === " ")) return false;
  if (target.closest("#patterns") && name !== "undo" && !(name in GROUPS.Elsewhere)) return patternKey(key);
  if (name) run(name);
  else if (/^[\d.-]$/.test(key) && activeRow()) edit(key);
  else return false;
  return true;
}

async function download(kind) {
  byId("downloads").hidePopover();
  byId("grid").focus();
  notify("Preparing the file. You can go on reviewing.");
  try {
    const url = URL.createObjectURL(await (await request("download", { kind })).blob());
    el("a", { href: url, download: store.table.downloads[kind] }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000); // some browsers ask first, and read it only then
    notify(`${store.table.downloads[kind]} is ready.`);
  } catch (error) {
    notify(error.message, { alarm: true });
  }
}

function helpGroup([title, commands]) {
  const legend = (key) => el("kbd", {}, LEGENDS[key] ?? (key.length === 1 ? key.toUpperCase() : key));
  const line = ([keys, words]) => el("div", {}, el("dt", {}, keys.map(legend)), el("dd", {}, words));
  return el("section", {}, el("h3", {}, title), el("dl", {}, Object.values(commands).map(line)));
}

export function listen() {
  byId("keys").append(...Object.entries(GROUPS).map(helpGroup));
  document.addEventListener("keydown", (event) => press(event) && event.preventDefault());
  document.addEventListener("click", ({ target }) => {
    const { command, download: kind } = target.closest("button")?.dataset ?? {};
    if (kind) download(kind);
    if (!command) return;
    if (command !== "patterns") byId("grid").focus({ preventScroll: true });
    run(command);
  });
  for (const id of ["grid", "record"]) {
    byId(id).addEventListener("dblclick", ({ target }) => target.closest(".cell") && edit());
  }
}
