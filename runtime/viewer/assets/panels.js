// The header, the pictures, the action, the inventory and the list of events.

const FRESH_TICKS = 8;
const LISTED_EVENTS = 200;

const drawHeader = whenChanged((head, tree, models) => {
  if (!head) return;
  const versions = Object.entries(models?.versions ?? {}).map(([name, version]) => `${name}@${version}`);
  byId("title").textContent = tree?.name ?? "";
  document.title = `${tree?.name ?? ""}, seed ${head.seed} - agentd`;
  byId("facts").textContent = [`seed ${head.seed}`, head.task.name, head.world.name, ...versions].join(" · ");
});

const drawOutcome = whenChanged((result, otherwise) => {
  byId("outcome").className = result?.status ?? "";
  byId("outcome").textContent = result
    ? `${result.status} after ${counted(result.ticks)} ticks: ${result.reason}`
    : otherwise;
});

const pictureIn = (panel, image) =>
  whenChanged((picture) => {
    byId(panel).hidden = !picture;
    if (picture) byId(image).src = `data:image/${picture.format};base64,${picture.data}`;
  });
const drawFrame = pictureIn("view-panel", "frame");
const drawSite = pictureIn("site-panel", "site");

const drawPerception = whenChanged((facts) => {
  const seen = { aimed: facts?.target === "log", ...facts };
  byId("trunk").hidden = !isNumber(seen.trunk_column);
  byId("trunk").style.left = `${(100 * (seen.trunk_column + 0.5)) / 64}%`;
  byId("crosshair").className = seen.aimed ? "aimed" : "";
  const signs = [isNumber(seen.trunk_column) && "trunk", seen.aimed && "aimed", seen.water_ahead && "water ahead"];
  byId("signs").replaceChildren(...signs.filter(Boolean).map((sign) => make("span", "chip", sign)));
});

const drawStep = whenChanged((step, task) => {
  const fill = (id, chips, empty) => byId(id).replaceChildren(...(chips.length ? chips : [make("span", "faint", empty)]));
  const isIdle = (value) => !value || value === "none" || (Array.isArray(value) && !value.some(Boolean));
  const pressed = Object.entries(step?.action ?? {}).filter(([, value]) => !isIdle(value));
  const label = (key, value) => (value === true || (value === 1 && key !== "pitch") ? key : `${key} ${words(value)}`);
  fill("action", pressed.map(([key, value]) => make("span", "chip on", label(key, value))), "none");
  const items = Object.entries(step?.inventory ?? {}).map(([item, count]) => {
    const inHand = item === step.equipped;
    const name = ` ${spaced(item)}${inHand ? " (in hand)" : ""}`;
    return make("span", inHand ? "chip on" : "chip", make("b", "", String(count)), name);
  });
  fill("inventory", items, task?.name === "build" && !task.inventory ? "unlimited" : "empty");
  const debug = Object.entries(step?.debug ?? {});
  byId("debug-panel").hidden = !debug.length;
  byId("debug").replaceChildren(
    ...debug.map(([name, value]) => make("div", "fact", make("span", "", spaced(name)), words(value))),
  );
});

const drawEvents = whenChanged((events, count, latest, seek) => {
  const start = Math.max(0, Math.min(latest - LISTED_EVENTS / 2, count - LISTED_EVENTS));
  const lines = events.slice(start, start + LISTED_EVENTS).map((event, offset) => {
    const trace = event.traceback && start + offset === latest ? make("pre", "", event.traceback) : "";
    const parts = [make("span", "at", counted(event.tick)), make("span", "dot"), make("div", "", event.text, trace)];
    const line = make("div", `event ${event.kind}${start + offset > latest ? " ahead" : ""}`, ...parts);
    line.onclick = () => seek(event.tick);
    return line;
  });
  byId("events").replaceChildren(...(count ? lines : [make("span", "faint", "Nothing so far.")]));
  if (count) keepInSight(lines[Math.max(0, latest - start)]);
});

function drawPanels(episode, tick, seek) {
  const decision = entryAt(episode.decisions, tick);
  drawHeader(episode.head, entryAt(episode.trees, tick), entryAt(episode.models, tick));
  drawFrame(entryAt(episode.frames, tick) ?? episode.frames[0]);
  const site = entryAt(episode.sites, tick) ?? (episode.frames.length ? null : episode.sites[0]);
  drawSite(site);
  byId("drawn").textContent = site ? `at tick ${counted(site.tick)}` : "";
  drawPerception(decision && tick - decision.tick <= FRESH_TICKS ? decision.facts : null);
  drawStep(entryAt(episode.steps, tick), episode.head?.task);
  drawDecision(episode.decisions, indexAt(episode.decisions, tick), entryAt(episode.spans, tick)?.tick);
  drawEvents(episode.events, episode.events.length, indexAt(episode.events, tick), seek);
}
