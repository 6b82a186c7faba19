// One episode's records, sorted by tick so that any moment can be looked up.

const IDLE = { tick: 0, status: "idle", reason: "" };

class Episode {
  head = null;
  result = null;
  steps = [];
  frames = [];
  sites = [];
  decisions = [];
  trees = [];
  models = [];
  /** Which leaf ran from each tick on; its `row` is null where none did. */
  spans = [];
  /** What the timeline marks and the list of events shows. */
  events = [];
  #held = new Set();

  get first() {
    return this.steps[0]?.tick ?? this.head?.tick ?? 0;
  }

  get last() {
    return this.steps.at(-1)?.tick ?? this.first;
  }

  add(record) {
    const { topic, tick } = record;
    if (topic === "step") this.#step(record);
    else if (topic === "frame") this.frames.push(record);
    else if (topic === "site") this.sites.push(record);
    else if (topic === "decision") this.decisions.push(record);
    else if (topic === "status") this.#changes(tick, record.changes);
    else if (topic === "note") this.#note(record);
    else if (topic === "tree") this.#tree(record);
    else if (topic === "snapshot" && !this.steps.length) this.#snapshot(record);
    else if (topic === "episode") {
      this.head = record;
      this.models.push({ tick, versions: record.models });
    } else if (topic === "end") {
      this.result = record.result;
      this.#outcome(tick, record.result.status, record.result.reason);
    }
  }

  /** An error, the failure that it causes and the end that this brings are one event. */
  #outcome(tick, kind, text) {
    const told = this.events.slice(-3).some((event) => event.tick === tick && event.text.endsWith(text));
    if (!told) this.events.push({ tick, kind, text });
  }

  #step(step) {
    for (const item of Object.keys(step.inventory ?? {})) {
      const isNews = this.steps.length && !this.#held.has(item);
      if (isNews) this.events.push({ tick: step.tick, kind: "item", text: `first ${spaced(item)}` });
      this.#held.add(item);
    }
    this.steps.push(step);
  }

  #tree(tree) {
    if (this.trees.length) this.events.push({ tick: tree.tick, kind: "tree", text: `loaded ${tree.name}` });
    tree.histories = tree.types.map(() => []);
    tree.leaves = new Map(tree.rows.filter((row) => row.leaf).map((row) => [row.core, row]));
    tree.running = new Set();
    this.trees.push(tree);
    this.spans.push({ tick: tree.tick, row: null });
  }

  #changes(tick, changes) {
    const tree = this.trees.at(-1);
    let failed = false;
    for (const { node, status, reason } of changes) {
      const history = tree.histories[node];
      const row = tree.leaves.get(node);
      // A guard that does not hold is routine. The first running node to fail is the cause of the others.
      if (status === "failure" && history.at(-1)?.status === "running" && !failed) {
        this.#outcome(tick, "failure", reason);
        failed = true;
      }
      history.push({ tick, status, reason });
      if (row && status === "running") tree.running.add(row);
      else tree.running.delete(row);
    }
    const running = [...tree.running];
    const row = running.findLast((each) => tree.types[each.core] !== "wait") ?? running[0] ?? null;
    if (row !== this.spans.at(-1).row) this.spans.push({ tick, row, type: row && tree.types[row.core] });
  }

  #note({ tick, kind, facts }) {
    const { traceback, ...rest } = facts;
    this.events.push({ tick, kind, text: `${spaced(kind)}: ${facts.error ?? words(rest)}`, traceback });
    if (kind === "model_swap") {
      this.models.push({ tick, versions: { ...this.models.at(-1).versions, [facts.name]: facts.version } });
    }
  }

  #snapshot(snapshot) {
    const states = Object.entries(snapshot.nodes).sort(([, a], [, b]) => a.since - b.since);
    for (const [node, { status, reason, since }] of states) {
      this.#changes(since, [{ node: Number(node), status, reason }]);
    }
    this.spans = [{ ...this.spans.at(-1), tick: snapshot.tick }];
    this.models.push({ tick: snapshot.tick, versions: snapshot.models });
    this.#held = new Set(Object.keys(snapshot.reached));
    if (snapshot.decision) this.decisions.push(snapshot.decision);
  }
}

const stateAt = (tree, node, tick) => entryAt(tree.histories[node], tick) ?? IDLE;
