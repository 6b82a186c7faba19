// The header, the pictures, the action, the observations and the list of events.

const LISTED_EVENTS = 200;
const SPARK_TICKS = 200;
/** The survival model gives a trunk's place as one of this many columns. */
const TRUNK_COLUMNS = 64;

const drawHeader = whenChanged((head, tree, models) => {
  if (!head) return;
  const versions = Object.entries(models?.versions ?? {}).map(([name, version]) => `${name}@${version}`);
  byId("title").textContent = tree?.name ?? "";
  document.title = `${tree?.name ?? ""}, seed ${head.seed} - agentd`;
  byId("facts").textContent = [`seed ${head.seed}`, head.task.name, head.world.name, ...versions].join(" · ");
});

const drawOutcome = whenChanged((result, otherwise) => {
  byId("outcome").className = result?.status ?? "";
  byId("outcome").textContent = result ? outcomeOf(result) : otherwise;
});

byId("frame").onload = ({ target }) => byId("view").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);

const drawFrame = whenChanged((frame) => {
  byId("view-panel").hidden = !frame;
  if (frame) byId("frame").src = `data:image/${frame.format};base64,${frame.data}`;
});

const drawPerception = whenChanged((facts) => {
  const seen = { aimed: facts?.target === "log", ...facts };
  byId("trunk").hidden = !isNumber(seen.trunk_column);
  byId("trunk").style.left = `${(100 * (seen.trunk_column + 0.5)) / TRUNK_COLUMNS}%`;
  byId("crosshair").className = seen.aimed ? "aimed" : "";
  const signs = [isNumber(seen.trunk_column) && "trunk", seen.aimed && "aimed", seen.water_ahead && "water ahead"];
  byId("signs").replaceChildren(...signs.filter(Boolean).map((sign) => make("span", "chip", sign)));
});

const drawStep = whenChanged((step, unlimited, unanswered) => {
  const fill = (id, chips, empty) => byId(id).replaceChildren(...(chips.length ? chips : [make("span", "faint", empty)]));
  const isIdle = (value) => !value || value === "none" || (Array.isArray(value) && !value.some(Boolean));
  const pressed = Object.entries((!unanswered && step?.action) || {}).filter(([key, value]) => key === "pitch" || !isIdle(value));
  const label = (key, value) => (value === true || (value === 1 && key !== "pitch") ? key : `${key} ${words(value)}`);
  fill("action", pressed.map(([key, value]) => make("span", "chip on", label(key, value))), unanswered ? "not chosen yet" : "none");
  const items = Object.entries(step?.inventory ?? {}).map(([item, count]) => {
    const inHand = item === step.equipped;
    const name = ` ${spaced(item)}${inHand ? " (in hand)" : ""}`;
    return make("span", inHand ? "chip on" : "chip", make("b", "", String(count)), name);
  });
  fill("inventory", items, !step ? "not seen yet" : unlimited ? "unlimited" : "empty");
  const debug = Object.entries(step?.debug ?? {});
  byId("debug-panel").hidden = !debug.length;
  byId("debug").replaceChildren(
    ...debug.map(([name, value]) => make("div", "fact", make("span", "", spaced(name)), words(value))),
  );
});

const drawObservations = whenChanged((steps, index) => {
  const observations = steps[index]?.observations;
  byId("observations-panel").hidden = !observations;
  if (!observations) return;
  const recent = steps.slice(Math.max(0, index + 1 - SPARK_TICKS), index + 1);
  byId("observations").replaceChildren(...factsOf(observations, (name) => recent.map((step) => step.observations?.[name])));
});

/** Each event keeps its line, so that an open traceback stays open. */
function lineOf(event, player) {
  const where = event.row ? make("div", "faint", `in ${placeOf(event.row).join(" > ")}`) : "";
  const trace = event.traceback ? folded("traceback", () => [make("pre", "", event.traceback)]) : "";
  const parts = [make("span", "at", counted(event.tick)), make("span", "dot"), make("div", "", event.text, where, trace)];
  const line = make("div", `event ${event.kind}`, ...parts);
  line.onclick = ({ target }) => {
    if (target.closest("details")) return;
    if (trace) trace.open = true;
    player.choose(event);
  };
  return line;
}

const drawEvents = whenChanged((events, count, latest, chosen, player) => {
  const start = Math.max(0, Math.min(latest - LISTED_EVENTS / 2, count - LISTED_EVENTS));
  const listed = events.slice(start, start + LISTED_EVENTS);
  const lines = listed.map((event, offset) => {
    event.line ??= lineOf(event, player);
    event.line.classList.toggle("ahead", start + offset > latest);
    event.line.classList.toggle("chosen", event === chosen);
    return event.line;
  });
  const more = (number, which, event) => {
    if (number <= 0) return "";
    const button = make("button", "", `${counted(number)} ${which}`);
    button.onclick = () => player.choose(event);
    return button;
  };
  const end = start + LISTED_EVENTS;
  const all = [more(start, "earlier", events[start - 1]), ...lines, more(count - end, "later", events[end])];
  byId("events").replaceChildren(...(count ? all : [make("span", "faint", "Nothing so far.")]));
  if (count) keepInSight(listed.includes(chosen) ? chosen.line : lines[Math.max(0, latest - start)]);
});

function drawPanels(episode, tick, player) {
  const [decision, frame, step] = [episode.decisions, episode.frames, episode.steps].map((each) => entryAt(each, tick));
  const age = (record) => (record && record.tick < tick ? `at tick ${counted(record.tick)}` : "");
  drawHeader(episode.head, entryAt(episode.trees, tick), entryAt(episode.models, tick));
  drawFrame(frame);
  byId("framed").textContent = age(frame);
  byId("stepped").textContent = age(step);
  drawSite(episode.site, tick);
  drawPerception(decision && decision.tick === frame?.tick ? decision.facts : null);
  drawStep(step, episode.head?.unlimited_blocks, step?.topic === "idle" || step?.tick < tick);
  drawObservations(episode.steps, indexAt(episode.steps, tick));
  drawDecision(episode.decisions, indexAt(episode.decisions, tick), entryAt(episode.spans, tick)?.tick);
  drawEvents(episode.events, episode.events.length, indexAt(episode.events, tick), player.chosen, player);
}
