// A running daemon: its records as they come, its state as `ctl status` gives it, and its list of episodes.

const POLL_MS = 100;
const RETRY_MS = 2000;
const SILENT_MS = 3000;
const MAX_LIVE_TICKS = 30_000;
const TROUBLES = { gone: "The daemon has gone", silent: "The daemon does not answer" };

class Daemon {
  latest = new Episode();
  isGone = false;
  #isSilent = false;
  #status = null;
  #listed = [];
  /** The episodes whose records this page has, oldest first. */
  #held = [];
  #position = "nothing";

  constructor(player) {
    this.player = player;
    player.daemon = this;
    player.following = true;
    byId("live").hidden = byId("daemon").hidden = false;
  }

  async follow() {
    await this.#poll();
    onhashchange();
    while (true) {
      this.player.redraw();
      await new Promise((resolve) => setTimeout(resolve, this.isGone ? RETRY_MS : POLL_MS));
      await this.#poll();
    }
  }

  /** Also known for an episode whose last records the page has missed. */
  resultOf(episode) {
    return this.#listed.find((each) => each.number === episode.number)?.result;
  }

  draw() {
    const trouble = this.isGone ? "gone" : this.#isSilent ? "silent" : null;
    drawDaemon(trouble ?? stateOf(this.#status), !trouble && this.#status ? doingOf(this.#status) : "");
    byId("live").hidden = this.isGone;
    byId("live").classList.toggle("following", this.player.following && !trouble);
    this.#drawEpisodes(JSON.stringify(this.#listed), this.#held[0], this.player.episode, this.isGone);
  }

  async #poll() {
    const waiting = setTimeout(() => {
      this.#isSilent = true;
      this.player.redraw();
    }, SILENT_MS);
    const answer = await fetch(`after-${this.#position}`).catch(() => null);
    clearTimeout(waiting);
    const text = answer?.ok && (await answer.text().catch(() => null));
    this.#isSilent = false;
    this.isGone = !text;
    if (text) this.#take(recordsIn(text));
  }

  #take([head, ...records]) {
    this.isGone = head.gone;
    this.#status = head.status;
    this.#listed = head.episodes;
    this.#position = head.position;
    if (head.afresh) this.#held = [];
    for (const record of records) {
      if (record.topic === "episode") this.#held.push((this.latest = new Episode()));
      this.latest.add(record);
    }
    this.#held.toReversed().forEach((episode, age) => (episode.number = head.episodes.at(-1).number - age));
    // Whoever has stepped back keeps the episode that they are looking at, even once it is dropped here.
    const isFull = () => this.#held.reduce((ticks, each) => ticks + each.steps.length, 0) > MAX_LIVE_TICKS;
    while (this.#held.length > head.episodes.length || (this.#held.length > 1 && isFull())) this.#held.shift();
    if (isFull()) this.#position = "nothing";
    if (this.player.following || !this.player.episode.head) this.player.episode = this.latest;
  }

  #drawEpisodes = whenChanged(() => {
    const count = this.#listed.at(-1)?.number ?? 0;
    const lines = this.#listed.toReversed().map(({ number, seed, tree, result }) => {
      const held = this.#held.find((each) => each.number === number);
      const isUnderWay = !result && !this.isGone && number === count;
      const outcome = result ? outcomeOf(result) : isUnderWay ? "under way" : "no outcome is known";
      const text = make("div", "", `${counted(number)}. ${tree}, seed ${seed}`, make("div", "faint", outcome));
      const line = make("div", `episode ${result?.status ?? (isUnderWay ? "running" : "idle")}`, make("span", "dot"), text);
      line.classList.toggle("held", Boolean(held));
      line.classList.toggle("chosen", number === this.player.episode.number);
      line.title = result?.log ?? "";
      if (held) line.onclick = () => (held === this.latest ? this.player.toEnd() : this.player.open(held));
      return line;
    });
    byId("episodes-panel").hidden = count < 2;
    byId("listed").textContent = count > lines.length ? `the last ${lines.length} of ${counted(count)}` : "";
    byId("episodes").replaceChildren(...lines);
  });
}

function stateOf(status) {
  if (!status) return "starting";
  return status.state === "paused" && status.steps_left ? "stepping" : status.state;
}

function doingOf(status) {
  const parts = [
    status.tree,
    `tick ${counted(status.tick)} on seed ${status.seed}`,
    status.state === "running" && status.rate && `${status.rate} ticks/s`,
    status.steps_left && `${counted(status.steps_left)} ticks to go`,
    status.resetting && "beginning an episode",
    status.busy,
    status.fault && `world fault: ${status.fault}`,
    ...Object.entries(status.refused_models).map(([name, why]) => `refused ${name}: ${why}`),
  ];
  return parts.filter(Boolean).join(" · ");
}

const drawDaemon = whenChanged((state, doing) => {
  const word = TROUBLES[state] ?? state;
  byId("daemon").className = state;
  if (byId("state").textContent !== word) byId("state").textContent = word;
  byId("doing").textContent = doing;
});
