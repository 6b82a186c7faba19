// The clock and the controls, and where the records come from: this file, or a running daemon.

const TICKS_PER_MS = 20 / 1000;
const POLL_MS = 100;
const MAX_LIVE_TICKS = 30_000;

class Player {
  episode = new Episode();
  /** Fractional while it plays. */
  position = 0;
  playing = false;
  following = false;
  status = "";
  #requested = false;
  #clock = 0;

  seek = (tick) => {
    this.playing = this.following = false;
    this.position = tick;
    this.redraw();
  };

  #tree = new TreePanel(this.seek);
  #timeline = new Timeline(this.seek);

  get tick() {
    return Math.floor(Math.max(this.episode.first, Math.min(this.episode.last, this.position)));
  }

  toggle() {
    const start = !(this.playing || this.following);
    this.seek(start && this.tick === this.episode.last ? this.episode.first : this.tick);
    this.playing = start;
    this.#clock = performance.now();
  }

  /** To the nearest event or change of skill in this direction. */
  jump(direction) {
    const { events, spans, first, last } = this.episode;
    const stops = [...events, ...spans].map((each) => each.tick).concat(first, last).sort((a, b) => a - b);
    const found = direction > 0 ? stops.find((t) => t > this.tick) : stops.findLast((t) => t < this.tick);
    this.seek(found ?? this.tick);
  }

  toEnd() {
    this.seek(this.episode.last);
    this.following = !byId("live").hidden;
  }

  redraw() {
    if (!this.#requested) requestAnimationFrame(() => this.#draw());
    this.#requested = true;
  }

  #draw() {
    const { episode } = this;
    this.#requested = false;
    if (this.following) this.position = episode.last;
    if (this.playing) {
      const now = performance.now();
      this.position += (now - this.#clock) * TICKS_PER_MS * Number(byId("speed").value);
      this.#clock = now;
      if (this.position >= episode.last) this.toEnd();
      this.redraw();
    }
    const { tick } = this;
    drawPanels(episode, tick, this.seek);
    drawOutcome(episode.result, this.status);
    this.#tree.draw(entryAt(episode.trees, tick), tick);
    this.#timeline.draw(episode, tick);
    if (document.activeElement !== byId("tick")) byId("tick").value = tick;
    byId("last").textContent = `of ${counted(episode.last)}`;
    byId("play").textContent = this.playing || this.following ? "Pause" : "Play";
    byId("live").classList.toggle("following", this.following);
  }
}

function wireControls(player) {
  const step = (ticks) => player.seek(player.tick + ticks);
  byId("play").onclick = () => player.toggle();
  byId("back").onclick = () => step(-1);
  byId("step").onclick = () => step(1);
  byId("earlier").onclick = () => player.jump(-1);
  byId("later").onclick = () => player.jump(1);
  byId("live").onclick = () => player.toEnd();
  byId("tick").onchange = ({ target }) => player.seek(Number(target.value));
  onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => player.redraw();
  onkeydown = (key) => {
    const act = {
      " ": () => player.toggle(),
      ArrowLeft: () => (key.shiftKey ? player.jump(-1) : step(-1)),
      ArrowRight: () => (key.shiftKey ? player.jump(1) : step(1)),
      Home: () => player.seek(player.episode.first),
      End: () => player.toEnd(),
    }[key.key];
    if (!act || key.target.matches("input, select") || key.altKey || key.ctrlKey || key.metaKey) return;
    key.preventDefault();
    act();
  };
}

const recordsIn = (text) => text.split("\n").filter(Boolean).map((line) => JSON.parse(line));

async function readFile(player, base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  for (const record of recordsIn(await new Response(stream).text())) player.episode.add(record);
  player.status = `the episode has not ended by tick ${counted(player.episode.last)}`;
  onhashchange = () => player.seek(Number(location.hash.slice(1)) || 0);
  onhashchange();
}

async function followDaemon(player) {
  byId("live").hidden = false;
  player.following = true;
  let position = "nothing";
  while (true) {
    const reply = await fetch(`after-${position}`).then((answer) => answer.ok && answer.text()).catch(() => null);
    player.status = reply ? "connected to the daemon" : "the daemon does not answer";
    if (reply) {
      const [head, ...records] = recordsIn(reply);
      const isOpen = player.following || !player.episode.steps.length;
      // Someone who has stepped back keeps the episode that they are looking at.
      if (head.afresh && isOpen) player.episode = new Episode();
      if (!head.afresh || isOpen) {
        for (const record of records) player.episode.add(record);
        position = head.position;
      }
      const isFull = player.episode.steps.length > MAX_LIVE_TICKS;
      if (isFull || (head.afresh && !isOpen)) {
        position = "nothing";
        while (!player.following) await pause(POLL_MS, player);
      }
    }
    await pause(reply ? POLL_MS : 20 * POLL_MS, player);
  }
}

function pause(milliseconds, player) {
  player.redraw();
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

const player = new Player();
wireControls(player);
if (byId("data").textContent) readFile(player, byId("data").textContent);
else followDaemon(player);
