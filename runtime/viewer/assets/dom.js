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

const EXACT_DIGITS = 12;
const ROUNDED_DIGITS = 6;
const LEAST_DECIMALS = 3;

/** Exact, unless its digits run on. `replay show` rounds in the same way. */
function figure(value) {
  if (Number(value.toPrecision(EXACT_DIGITS)) === value) return String(value);
  const digits = Math.max(ROUNDED_DIGITS, Math.floor(Math.log10(Math.abs(value))) + 1 + LEAST_DECIMALS);
  return String(Number(value.toPrecision(Math.min(digits, 100))));
}

/** A whole number too large for JavaScript, such as a seed, is kept as its text. */
function recordsIn(text) {
  const exactly = (_, value, { source = "" } = {}) => (/^-?\d{16,}$/.test(source) ? source : value);
  const parse = (line) => JSON.parse(line, /[:,[]-?\d{16}/.test(line) ? exactly : undefined);
  return text.split("\n").filter(Boolean).map(parse);
}

function words(value) {
  if (isNumber(value)) return figure(value);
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

const outcomeOf = (result) => `${result.status} after ${counted(result.ticks)} ticks: ${result.reason}`;

const entryAt = (entries, tick) => entries[indexAt(entries, tick)];

/** Wraps `draw` so that it runs only when one of its arguments is not what it was. */
function whenChanged(draw) {
  let before = null;
  return (...now) => {
    if (!before || now.some((value, index) => value !== before[index])) draw(...now);
    before = now;
  };
}

/** A summary that opens to show more, which is made only then. */
function folded(summary, contents) {
  const details = make("details", "", make("summary", "", summary));
  details.addEventListener("toggle", () => details.append(...contents()), { once: true });
  return details;
}

function keepInSight(element) {
  const pane = element.parentElement;
  const top = element.offsetTop - pane.scrollTop;
  if (top < 0 || top + element.offsetHeight > pane.clientHeight) {
    pane.scrollTop = element.offsetTop - Math.max(0, pane.clientHeight - element.offsetHeight) / 2;
  }
}
