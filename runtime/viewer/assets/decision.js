// What a decision rested on. Like a world's own observations it is free JSON, so each value's shape picks its picture.

const SPARK_DECISIONS = 60;
const MAX_LINES = 24;
const MAX_LETTERS = 400;

function factsOf(facts, pastOf = () => []) {
  return Object.entries(facts).map(([name, value]) =>
    make("div", "fact", make("span", "", spaced(name)), pictureOf(value, () => pastOf(name))),
  );
}

function pictureOf(value, past) {
  if (isNumber(value)) return make("div", "number", words(value), sparkline(past()));
  if (isMapping(value) && Object.keys(value).length > 1) {
    const scores = Object.values(value).every((each) => isNumber(each) || each === null);
    if (scores) return bars(Object.entries(value));
    const inner = (name) => past().map((each) => each?.[name]);
    return make("div", "block", ...factsOf(value, inner));
  }
  if (Array.isArray(value) && value.length && value.every(isMapping)) return firstLines(value, table);
  if (Array.isArray(value) && value.length > 12 && value.every(isNumber)) {
    const course = make("div", "number", sparkline(value));
    return make("div", "", course, folded(`${counted(value.length)} values`, () => [words(value)]));
  }
  const text = words(value);
  const rest = text.length > MAX_LETTERS ? folded("more", () => [text.slice(MAX_LETTERS)]) : "";
  return make("div", "", text.slice(0, MAX_LETTERS) || "none", rest);
}

function firstLines(lines, draw) {
  const rest = lines.slice(MAX_LINES);
  const more = rest.length ? folded(`${counted(rest.length)} more`, () => [draw(rest)]) : "";
  return make("div", "block", draw(lines.slice(0, MAX_LINES)), more);
}

const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);

function sparkline(values) {
  const numbers = values.filter(isNumber);
  if (numbers.length < 2) return "";
  const low = least(numbers);
  const range = greatest(numbers) - low;
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const line = svg.appendChild(document.createElementNS(svg.namespaceURI, "polyline"));
  svg.setAttribute("viewBox", `0 0 ${numbers.length - 1} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  line.setAttribute("points", numbers.map((each, x) => `${x},${range ? 1 - (each - low) / range : 0.5}`).join(" "));
  return svg;
}

function bars(entries) {
  const numbers = entries.map(([, value]) => value).filter(isNumber);
  const low = Math.min(0, least(numbers));
  const best = greatest(numbers);
  const range = Math.max(0, best) - low || 1;
  const cells = ([name, value]) => {
    const bar = make("div", value === best ? "bar best" : "bar");
    bar.style.marginLeft = `${(100 * (Math.min(0, value) - low)) / range}%`;
    bar.style.width = `${(100 * Math.abs(value)) / range}%`;
    return [make("span", "", spaced(name)), bar, make("span", "", words(value))];
  };
  return firstLines(entries, (lines) => make("div", "bars", ...lines.flatMap(cells)));
}

function table(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const line = (tag, cells) => make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  const body = rows.map((row) => line("td", columns.map((name) => words(row[name] ?? ""))));
  return make("table", "", line("th", columns.map(spaced)), ...body);
}

/** The latest decision, and then what the same skill said before and has not said since. */
const drawDecision = whenChanged((decisions, index, skillStart) => {
  const recent = decisions.slice(Math.max(0, index + 1 - SPARK_DECISIONS), index + 1);
  const pastOf = (name) => recent.map((each) => each.facts[name]);
  const shown = new Set();
  const parts = recent.toReversed().flatMap(({ tick, facts }, age) => {
    const news = Object.entries(facts).filter(([name]) => !shown.has(name));
    if (!news.length || (age && tick < skillStart)) return [];
    news.forEach(([name]) => shown.add(name));
    const heading = age ? make("div", "earlier", `at tick ${counted(tick)}`) : "";
    return [heading, ...factsOf(Object.fromEntries(news), pastOf)];
  });
  byId("decided").textContent = index < 0 ? "" : `at tick ${counted(decisions[index].tick)}`;
  byId("decision").replaceChildren(...(index < 0 ? [make("span", "faint", "No skill has explained one yet.")] : parts));
});
