// A band of the skills that ran, under marks for failures, commands, model swaps and first items.

const GOLDEN_ANGLE = 137.5;
/** Hues come close again after eight turns, so each eight have a lightness of their own. */
const skillColour = (index) => `oklch(${[0.6, 0.44, 0.52][(index >> 3) % 3]} 0.12 ${255 - GOLDEN_ANGLE * index})`;
const MARKS = {
  failure: ["failure", "failure"],
  skill_error: ["failure", "failure"],
  command: ["command", "command"],
  tree: ["command", "command"],
  model_swap: ["model", "model swap"],
  model_refused: ["halted", "fault"],
  world_fault: ["halted", "fault"],
  item: ["success", "new item"],
};
const HINTED_EVENTS = 4;
const BAND = { top: 18, height: 26 };

class Timeline {
  #element = byId("timeline");
  #paint = whenChanged(() => this.#paintTrack());

  constructor(seek) {
    const scrub = (pointer) => {
      if (this.#element.hasPointerCapture(pointer.pointerId)) seek(this.#tickAt(pointer));
      this.#hint(pointer);
    };
    this.#element.onpointerdown = (pointer) => {
      this.#element.setPointerCapture(pointer.pointerId);
      scrub(pointer);
    };
    this.#element.onpointermove = scrub;
    this.#element.onpointerleave = () => (byId("hint").hidden = true);
  }

  draw(episode, tick) {
    this.episode = episode;
    this.width = this.#element.clientWidth;
    const style = getComputedStyle(this.#element);
    this.colour = (name) => style.getPropertyValue(`--${name}`);
    this.#paint(episode, episode.last, episode.events.length, episode.spans.length, this.width, this.colour("ink"));
    byId("cursor").style.left = `${this.#x(tick)}px`;
    Object.assign(this.#element, { ariaValueMin: episode.first, ariaValueMax: episode.last, ariaValueNow: tick });
  }

  get #length() {
    return Math.max(1, this.episode.last - this.episode.first);
  }

  #x(tick) {
    return (Math.max(0, tick - this.episode.first) / this.#length) * this.width;
  }

  #offset(pointer) {
    return Math.min(this.width, Math.max(0, pointer.clientX - this.#element.getBoundingClientRect().left));
  }

  #tickAt(pointer) {
    return Math.round(this.episode.first + (this.#offset(pointer) / this.width) * this.#length);
  }

  #hint(pointer) {
    const x = this.#offset(pointer);
    const tick = this.#tickAt(pointer);
    const row = entryAt(this.episode.spans, tick)?.row;
    const near = this.episode.events.filter((event) => Math.abs(this.#x(event.tick) - x) < 6);
    const hint = byId("hint");
    const head = `tick ${counted(tick)}${row ? ` · ${row.name || row.label}` : ""}`;
    const more = near.length > HINTED_EVENTS ? [`and ${counted(near.length - HINTED_EVENTS)} more`] : [];
    hint.textContent = [head, ...near.slice(0, HINTED_EVENTS).map((event) => event.text), ...more].join("\n");
    hint.hidden = false;
    hint.style.left = `${Math.max(0, Math.min(x - hint.offsetWidth / 2, this.width - hint.offsetWidth))}px`;
  }

  #paintTrack() {
    const canvas = byId("track");
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.#element.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    const legend = [...this.#paintSkills(pen), ...this.#paintMarks(pen)];
    this.#paintScale(pen);
    byId("legend").replaceChildren(
      ...legend.map(([name, colour, kind]) => {
        const entry = make("span", kind, make("span", "dot"), name);
        entry.style.setProperty("--tone", colour);
        return entry;
      }),
    );
  }

  #paintSkills(pen) {
    const colours = new Map();
    const { spans, last } = this.episode;
    pen.fillStyle = this.colour("soft");
    pen.fillRect(0, BAND.top, this.width, BAND.height);
    spans.forEach(({ tick, row, type }, index) => {
      if (!row) return;
      if (!colours.has(type)) colours.set(type, skillColour(colours.size));
      const left = this.#x(tick);
      const width = this.#x(spans[index + 1]?.tick ?? last) - left;
      pen.fillStyle = colours.get(type);
      pen.fillRect(left, BAND.top, width > 4 ? width - 1 : Math.max(width, 0.5), BAND.height);
      const title = row.name || row.label;
      pen.fillStyle = "#fff";
      if (width > 24 && pen.measureText(title).width < width - 10) pen.fillText(title, left + 5, BAND.top + 17);
    });
    return [...colours].map(([type, colour]) => [type, colour, "skill"]);
  }

  #paintMarks(pen) {
    const used = new Map();
    for (const { tick, kind } of this.episode.events) {
      if (!Object.hasOwn(MARKS, kind)) continue;
      const [tone, name] = MARKS[kind];
      if (!used.has(name)) used.set(name, this.colour(tone));
      const x = this.#x(tick);
      pen.fillStyle = used.get(name);
      pen.fillRect(x - 0.5, 8, 1, BAND.top - 8);
      pen.beginPath();
      pen.arc(Math.min(this.width - 4, Math.max(4, x)), 6, 4, 0, 2 * Math.PI);
      pen.fill();
    }
    return [...used].map(([name, colour]) => [name, colour, "mark"]);
  }

  #paintScale(pen) {
    const least = Math.max(1, (this.#length * 90) / this.width);
    const power = 10 ** Math.floor(Math.log10(least));
    const gap = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
    const bottom = BAND.top + BAND.height;
    pen.fillStyle = this.colour("faint");
    for (let tick = Math.ceil(this.episode.first / gap) * gap; this.#x(tick) < this.width - 40; tick += gap) {
      pen.fillRect(this.#x(tick), bottom, 1, 5);
      pen.fillText(counted(tick), this.#x(tick) + 4, bottom + 13);
    }
  }
}
