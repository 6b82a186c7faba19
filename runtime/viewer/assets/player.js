// The clock and the controls.

const TICKS_PER_MS = 20 / 1000;

class Player {
  episode = new Episode();
  /** Fractional while it plays. */
  position = 0;
  playing = false;
  following = false;
  /** The event that was clicked, until the tick changes. */
  chosen = null;
  /** Null in a saved page. */
  daemon = null;
  #requested = false;
  #clock = 0;

  seek = (tick) => {
    this.playing = this.following = false;
    this.position = tick;
    this.chosen = null;
    byId("notice").textContent = "";
    this.redraw();
  };

  #tree = new TreePanel(this.seek);
  #timeline = new Timeline(this.seek);

  get tick() {
    return Math.floor(Math.max(this.episode.first, Math.min(this.episode.last, this.position)));
  }

  get #isMoving() {
    return this.playing || (this.following && !this.daemon.isGone);
  }

  choose(event) {
    this.seek(event.tick);
    this.chosen = event;
    // On a narrow screen the tree is elsewhere on the page.
    const reveal = () => document.querySelector(".row.marked")?.scrollIntoView({ block: "center" });
    if (!event.traceback) requestAnimationFrame(reveal);
  }

  /** To a tick as people write it, such as 1,195. */
  seekWritten(text) {
    const digits = text.replace(/[,_\s]|%20|%2C/gi, "");
    const { first, last } = this.episode;
    const tick = /^\d+$/.test(digits) ? Number(digits) : NaN;
    this.seek(Number.isNaN(tick) ? this.tick : tick);
    if (tick >= first && tick <= last) return;
    this.position = this.tick;
    byId("notice").textContent = `There is no tick "${text}" here, only ${counted(first)} to ${counted(last)}.`;
  }

  open(episode) {
    this.episode = episode;
    this.seek(episode.last);
  }

  toggle() {
    const start = !this.#isMoving;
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
    this.following = Boolean(this.daemon);
  }

  redraw() {
    if (!this.#requested) requestAnimationFrame(() => this.#draw());
    this.#requested = true;
  }

  #draw() {
    if (this.following) this.episode = this.daemon.latest;
    const { episode } = this;
    this.#requested = false;
    if (this.following) this.position = episode.last;
    if (this.playing) {
      const now = performance.now();
      this.position += (now - this.#clock) * TICKS_PER_MS * Number(byId("speed").value);
      this.#clock = now;
      if (this.position >= episode.last) {
        this.seek(episode.last);
        this.following = episode === this.daemon?.latest;
      }
      this.redraw();
    }
    const { tick } = this;
    const events = episode.events.slice(indexAt(episode.events, tick - 1) + 1, indexAt(episode.events, tick) + 1);
    const culprit = [...events, this.chosen].findLast((event) => event?.row);
    drawPanels(episode, tick, this);
    this.daemon?.draw();
    if (this.daemon) drawOutcome(episode.result ?? this.daemon.resultOf(episode), "");
    else drawOutcome(episode.result, `the episode has not ended by tick ${counted(episode.last)}`);
    this.#tree.draw(entryAt(episode.trees, tick), tick, culprit);
    this.#timeline.draw(episode, tick);
    if (document.activeElement !== byId("tick")) byId("tick").value = tick;
    byId("last").textContent = `of ${counted(episode.last)}`;
    byId("play").textContent = this.#isMoving ? "Pause" : "Play";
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
  byId("tick").onchange = ({ target }) => player.seekWritten(target.value);
  byId("tick").onblur = () => player.redraw();
  onhashchange = () => location.hash && player.seekWritten(location.hash.slice(1));
  onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => player.redraw();
  onkeydown = (key) => {
    const act = {
      " ": () => player.toggle(),
      ArrowLeft: () => (key.shiftKey ? player.jump(-1) : step(-1)),
      ArrowRight: () => (key.shiftKey ? player.jump(1) : step(1)),
      Home: () => player.seek(player.episode.first),
      End: () => player.toEnd(),
    }[key.key];
    if (!act || key.target.matches("input, select, summary") || key.altKey || key.ctrlKey || key.metaKey) return;
    key.preventDefault();
    act();
  };
}

async function readFile(player, base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  for (const record of recordsIn(await new Response(stream).text())) player.episode.add(record);
  player.seek(player.episode.first);
  onhashchange();
}

const player = new Player();
wireControls(player);
if (byId("data").textContent) readFile(player, byId("data").textContent);
else new Daemon(player).follow();
