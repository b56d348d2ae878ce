// Letters are commands, but people also type words at a grid. This tells the two apart.
//
// No letter saves anything by itself, so the first of a word can run as a command and be taken back at the second.

import { moveTo } from "./cursor.js";
import { byId } from "./dom.js";
import { edit } from "./editor.js";
import { forgetSince, mark } from "./history.js";
import { activeRow, rows, store } from "./store.js";

const WORD_GAP_MS = 1000; // letters further apart are separate commands
const UNDO_WAIT_MS = 400; // undo can withdraw an answer, so it first waits to see whether a word follows

let run = null; // {text, time, at, column, mark, movedOn, refused}: the letters that have just run as commands
let waiting = null; // {timer, act}

/** In a column of y and n, or of grades, a letter is a value. */
const holdsLetters = () => rows().some(({ cells }) => /^[a-z]$/.test(cells[store.column] ?? ""));

const begin = () => ({ text: "", at: store.at, column: store.column, mark: mark() });

function flush() {
  const { timer, act } = waiting ?? {};
  clearTimeout(timer);
  waiting = null;
  act?.();
}

/** Any other key, or a click, ends the word. Says whether it was one that a read-only cell refused. */
export function endWord() {
  const refused = amidWord() && run.refused;
  run = null;
  flush();
  return refused;
}

function editWith(typed) {
  clearTimeout(waiting?.timer);
  waiting = null;
  if (run) {
    forgetSince(run.mark);
    byId("grid").focus({ preventScroll: true });
    moveTo(run.at, run.column);
  }
  const word = (run?.text ?? "") + typed;
  edit(word);
  run = store.editing ? null : { ...begin(), text: word, time: Date.now(), refused: true };
}

/** Could these be two commands in a row? After A, K or X has moved on to the next doubt, that cell's keys are due. */
function follows(typed, command) {
  if (run.refused || ["drop", "unsure"].includes(command)) return false;
  if (command === "undo" || typed === run.text.at(-1)) return true;
  return run.movedOn && (command !== undefined || /[\d.-]/.test(typed));
}

/** Take a printable character. `command` is the name of the one that it stands for, if any, and `act` runs that. */
export function typeOrRun(typed, command, act) {
  if (run && Date.now() - run.time > WORD_GAP_MS) endWord();
  if (run ? !follows(typed, command) : holdsLetters()) return editWith(typed);
  if (command === undefined) {
    endWord();
    return editWith(typed);
  }
  flush();
  run ??= begin();
  const [column, before] = [store.column, mark()];
  if (command === "undo") waiting = { act, timer: setTimeout(endWord, UNDO_WAIT_MS) };
  else act();
  Object.assign(run, { text: run.text + typed, time: Date.now(), movedOn: mark() > before && store.column !== column });
  if (command === "edit") run = null;
}

export const amidWord = () => run !== null && Date.now() - run.time <= WORD_GAP_MS && Boolean(activeRow());
