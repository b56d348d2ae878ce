// Elements are built here and nowhere else, from strings that can only become text.

export const byId = (id) => document.getElementById(id);

/** `el("p.soft", {title: "…"}, "text", child)`. Attributes that are null or false, and empty children, are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [name, setting] of Object.entries(attributes)) {
    if (typeof setting === "function") node.addEventListener(name, setting);
    else if (setting !== null && setting !== false) node.setAttribute(name, setting);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** A cell's text. Spaces at its ends are a common fault and cannot be seen, so they are marked. */
export function value(text, { blank = "empty", most = 300 } = {}) {
  if (!text) return el("span.value.blank", {}, blank);
  const shown = text.length > most ? `${text.slice(0, most)}…` : text;
  const [start, end] = [shown.length - shown.trimStart().length, shown.trimEnd().length];
  const marked = "␣".repeat(start) + shown.trim() + "␣".repeat(end ? shown.length - end : 0);
  return el("span.value", {}, marked);
}

export function change(before, after, options) {
  const arrow = el("span.arrow", { "aria-label": "becomes" }, "→");
  return el("span.change", {}, el("del", {}, value(before)), arrow, el("ins", {}, value(after, options)));
}

const drawnFrom = new WeakMap();

/** Refill `node` only if `data` differs from last time, so that focus, selection and scrolling survive a refresh. */
export function redraw(node, data, build) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(node) === signature) return false;
  drawnFrom.set(node, signature);
  node.replaceChildren(...build().flat().filter(Boolean));
  return true;
}

export const whole = (count) => count.toLocaleString("en-US");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

let fading;

export function notify(message, { alarm = false } = {}) {
  const notice = byId("notice");
  Object.assign(notice, { textContent: message, hidden: false, className: alarm ? "alarm" : "" });
  clearTimeout(fading);
  fading = setTimeout(() => (notice.hidden = true), Math.max(2500, 70 * message.length));
}
