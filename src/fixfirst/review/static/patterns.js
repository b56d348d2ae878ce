// Patterns as cards: one decision for many rows.

import { decide } from "./answering.js";
import { byId, change, el, redraw, value, whole } from "./dom.js";
import { store } from "./store.js";

const [panel, cards] = [byId("patterns"), byId("cards")];
const order = []; // of keys, as first seen: a card must not move away from under the pointer
const MARKS = { accepted: "✓ Accepted", rejected: "✕ Rejected" };

const patternOf = (card) => store.state.patterns.find(({ key }) => key === card.dataset.key);

function toggle(pattern, decision) {
  decide(pattern, pattern.decision === `${decision}ed` ? "reconsider" : decision);
}

function held({ column, before, now }) {
  return el("span.held", {}, el("span.soft", {}, column), " ", now === before ? value(now) : change(before, now));
}

function example(pattern, { row, cells, value: text, words }) {
  const attributes = {
    "data-part": `value ${text}`,
    "aria-label": `Veto ${text}`,
    title: "Leave this value alone, and keep the rest of the pattern",
    click: () => decide(pattern, "reject", text),
  };
  return el(
    "li",
    {},
    el("div", {}, cells.map(held), el("small.soft", {}, `row ${whole(row)}, ${words}`)),
    text !== null && !pattern.vetoed.includes(text) && el("button.quiet", attributes, "Veto"),
  );
}

function veto(pattern, text) {
  const attributes = { "data-part": `value ${text}`, click: () => decide(pattern, "reconsider", text) };
  const words = el("span.change", {}, value(text), el("span.soft", {}, " is left alone"));
  return el("li.vetoed", {}, words, el("button.quiet", attributes, "Lift veto"));
}

function card(pattern) {
  const { key, sentence, tally, offer, examples, vetoed, decision } = pattern;
  const button = (name, label) => {
    const pressed = decision === `${name}ed`;
    const attributes = { "data-part": name, "aria-pressed": `${pressed}`, click: () => toggle(pattern, name) };
    return el(`button.small.${name}`, attributes, pressed ? MARKS[decision] : label);
  };
  const counts = tally.map(([figure, what]) => el("li", {}, el("b", {}, figure), " ", what));
  const lines = [...examples.map((one) => example(pattern, one)), ...vetoed.map((text) => veto(pattern, text))];
  return el(
    `article.card.${decision ?? ""}`,
    { tabindex: 0, "data-key": key, "data-part": "card" },
    el("h3", {}, sentence),
    el("ul.tally", {}, counts),
    el("ul.examples", {}, lines),
    el("footer", {}, el("span.soft", {}, offer), button("reject", "Reject"), button("accept", "Accept")),
  );
}

export function drawPatterns() {
  const { patterns } = store.state;
  order.push(...patterns.map(({ key }) => key).filter((key) => !order.includes(key)));
  const sorted = patterns.toSorted((a, b) => order.indexOf(a.key) - order.indexOf(b.key));
  const focused = cards.contains(document.activeElement) && document.activeElement;
  const none = el("p.calm", {}, "None yet. As you correct cells, the faults that recur show up here.");
  if (redraw(cards, sorted, () => (sorted.length ? sorted.map(card) : [none])) && focused) refocus(focused);
  const undecided = patterns.filter(({ decision }) => !decision).length;
  byId("show-patterns").dataset.count = undecided || "";
}

/** Give the focus to the part that has replaced `old`. */
function refocus(old) {
  const card = [...cards.children].find(({ dataset }) => dataset.key === old.closest(".card").dataset.key);
  const part = [...(card?.querySelectorAll("button") ?? [])].find(({ dataset }) => dataset.part === old.dataset.part);
  (part ?? card ?? panel).focus({ preventScroll: true });
}

/** From the grid to the patterns, or back. On a narrow screen they take turns. */
export function turnToPatterns() {
  const wanted = !panel.contains(document.activeElement) && byId("rows").checkVisibility();
  const first = cards.querySelector(".card:not(.accepted, .rejected)") ?? cards.querySelector(".card") ?? panel;
  document.body.classList.toggle("on-patterns", wanted);
  (wanted ? first : byId("grid")).focus();
}

const KEYS = {
  ArrowDown: (card) => card.nextElementSibling?.focus(),
  ArrowUp: (card) => card.previousElementSibling?.focus(),
  a: (card) => toggle(patternOf(card), "accept"),
  r: (card) => toggle(patternOf(card), "reject"),
  v: (card) => {
    const buttons = [...card.querySelectorAll("li button")];
    buttons[(buttons.indexOf(document.activeElement) + 1) % buttons.length]?.focus();
  },
};

/** Act on a key that was pressed among the patterns. Says whether it meant anything. */
export function patternKey(key) {
  const card = document.activeElement.closest(".card");
  if (key === "Escape") turnToPatterns();
  else if (card && KEYS[key]) KEYS[key](card);
  else return false;
  return true;
}

// After a click with the mouse, the keys go on working in the grid: Enter must not press that button again.
panel.addEventListener("click", ({ target, detail }) => detail && target.closest("button") && byId("grid").focus());
byId("grid").addEventListener("focus", () => document.body.classList.remove("on-patterns"));
