// Small helpers. Elements are only ever filled with text nodes, so nobody's text becomes markup.

const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const isNumber = (value) => typeof value === "number";
const isMapping = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const spaced = (name) => String(name).replaceAll("_", " ");
const counted = (number) => number.toLocaleString("en");

function words(value) {
  if (isNumber(value)) return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  if (typeof value === "boolean") return value ? "yes" : "no";
  const part = (each) => (each !== null && typeof each === "object" ? `(${words(each)})` : words(each));
  if (Array.isArray(value)) return value.map(part).join(", ");
  if (isMapping(value)) return Object.entries(value).map(([key, each]) => `${key} ${part(each)}`).join(", ");
  return value === null ? "none" : String(value);
}

/** The index of the last entry at or before `tick`, or -1. */
function indexAt(entries, tick) {
  let low = 0;
  let high = entries.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (entries[middle].tick <= tick) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

const entryAt = (entries, tick) => entries[indexAt(entries, tick)];

/** Wraps `draw` so that it runs only when one of its arguments is not what it was. */
function whenChanged(draw) {
  let before = null;
  return (...now) => {
    if (!before || now.some((value, index) => value !== before[index])) draw(...now);
    before = now;
  };
}

function keepInSight(element) {
  const pane = element.parentElement;
  const top = element.offsetTop - pane.scrollTop;
  if (top < 0 || top + element.offsetHeight > pane.clientHeight) {
    pane.scrollTop = element.offsetTop - pane.clientHeight / 2;
  }
}
