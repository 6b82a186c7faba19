// The tree, with each row's status and reason at one tick. A click on a row goes to its next change.

const LARGE_TREE_ROWS = 300;
const INDENT_PX = 18;
/** Of the panel's width, however deep the tree. */
const MAX_INDENT_PERCENT = 30;

class TreePanel {
  #tree = null;
  #views = [];
  #follow = whenChanged((element) => element && keepInSight(element));

  constructor(seek) {
    this.seek = seek;
  }

  /** The row of `event` is marked and kept in sight. Without one, the running leaf is kept in sight. */
  draw(tree, tick, event) {
    this.tick = tick;
    if (tree !== this.#tree) this.#build(tree);
    // The tick at which the latest row of each depth started. What a row did before that is stale.
    const starts = [];
    let running = null;
    let marked = null;
    for (const { row, element, update } of this.#views) {
      const outer = stateAt(tree, row.outer, tick);
      const core = stateAt(tree, row.core, tick);
      const answers = row.modifiers.map(({ condition }) => condition && stateAt(tree, condition, tick).status);
      const unmet = row.modifiers.some(({ type }, index) => type === "if" && answers[index] === "failure");
      const status = unmet ? "skipped" : outer.status;
      const since = starts[row.depth - 1] ?? 0;
      starts[row.depth] = core.status === "running" ? core.tick : since;
      const stale = status !== "running" && outer.tick < since;
      const inherited = !row.leaf && outer.reason === core.reason;
      const forgiven = status === "success" && core.status === "failure" && core.tick === outer.tick;
      const reason = forgiven ? `went on after ${core.reason}` : status === "skipped" || inherited ? "" : outer.reason;
      const state = status === "running" ? `running ${counted(tick - outer.tick)}` : status;
      const isMarked = row === event?.row;
      update(status, stale, reason || (isMarked ? event.text : ""), state, answers.join(), isMarked);
      if (row.leaf && status === "running") running = element;
      if (isMarked) marked = element;
    }
    this.#follow(marked ?? running, marked && event);
  }

  #build(tree) {
    this.#tree = tree;
    const rows = tree?.rows ?? [];
    const deepest = Math.max(1, greatest(rows.map((row) => row.depth)));
    byId("tree").style.setProperty("--indent", `min(${INDENT_PX}px, ${MAX_INDENT_PERCENT / deepest}%)`);
    this.#views = rows.map((row) => this.#view(tree, row));
    byId("about").textContent = tree?.about ?? "";
    byId("tree").classList.toggle("large", this.#views.length > LARGE_TREE_ROWS);
    byId("tree").replaceChildren(...this.#views.map((view) => view.element));
  }

  #view(tree, row) {
    const chips = row.modifiers.map((modifier) => make("span", "chip", modifier.label));
    const name = row.name ? make("span", "name", row.name) : "";
    const reason = make("div", "reason");
    const state = make("span", "state");
    const text = make("div", "words", state, name, make("span", "label", row.label), ...chips, reason);
    const element = make("div", "row", make("span", "dot"), text);
    element.style.paddingLeft = `calc(8px + ${row.depth} * var(--indent))`;
    element.title = tree.sources[row.core];
    element.onclick = () => {
      const history = tree.histories[row.outer];
      const next = history[indexAt(history, this.tick) + 1] ?? history[0];
      if (next) this.seek(next.tick);
    };
    const update = whenChanged((status, stale, why, stateText, answers, isMarked) => {
      element.className = `row ${status}${row.leaf ? " leaf" : ""}${isMarked ? " marked" : stale ? " stale" : ""}`;
      reason.textContent = why.replace(`${row.name || tree.types[row.core]}: `, "");
      state.textContent = status === "idle" ? "" : stateText;
      answers.split(",").forEach((answer, index) => chips[index]?.classList.toggle("holds", answer === "success"));
    });
    return { row, element, update };
  }
}
