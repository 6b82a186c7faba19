// One episode's records, sorted by tick so that any moment can be looked up.

const IDLE = { tick: 0, status: "idle", reason: "" };

class Episode {
  head = null;
  result = null;
  first = 0;
  last = 0;
  steps = [];
  frames = [];
  decisions = [];
  trees = [];
  models = [];
  site = new Site();
  /** Which leaf ran from each tick on; its `row` is null where none did. */
  spans = [];
  /** What the timeline marks and the list of events shows. One that a node brought about has its `row`. */
  events = [];
  #held = new Set();

  add(record) {
    const { topic, tick } = record;
    this.site.add(record);
    this.last = Math.max(this.last, tick ?? 0);
    if (topic === "step" || topic === "idle") this.#step(record);
    else if (topic === "frame") this.frames.push(record);
    else if (topic === "decision") this.decisions.push(record);
    else if (topic === "status") this.#changes(tick, record.changes);
    else if (topic === "note") this.#note(record);
    else if (topic === "tree") this.#tree(record);
    else if (topic === "snapshot" && !this.steps.length) this.#snapshot(record);
    else if (topic === "end") this.#end(record);
    else if (topic === "episode") {
      this.head = record;
      this.first = tick;
      this.models.push({ tick, versions: record.models });
    }
  }

  #end({ tick, result }) {
    this.result = result;
    const { failed, halted } = this.trees.at(-1) ?? {};
    // What no node failed with, such as a time limit, is laid at the leaf that it cut short.
    const cause = [...(failed ?? [])].findLast(([reason]) => reason === result.reason || result.reason.endsWith(`; ${reason}`));
    const row = cause?.[1] ?? (halted?.tick === tick ? halted.row : null);
    this.#outcome(tick, result.status, result.reason, result.status === "failure" ? row : null);
  }

  /** An error, the failure that it causes and the end that this brings are one event. */
  #outcome(tick, kind, text, row) {
    const others = this.events.slice(indexAt(this.events, tick - 1) + 1);
    const told = others.some((event) => event.row && event.row === row && event.text.endsWith(text));
    if (!told) this.events.push({ tick, kind, text, row });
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
    tree.running = new Set();
    /** By reason, the row where that failure began. The rows above only pass it up. */
    tree.failed = new Map();
    /** By node. A row's modifiers and their conditions come between it and the next. */
    tree.rowOf = [];
    const above = [];
    tree.rows.forEach((row, index) => {
      above[row.depth] = row;
      row.path = above.slice(0, row.depth + 1);
      while (tree.rowOf.length < (tree.rows[index + 1]?.outer ?? tree.types.length)) tree.rowOf.push(row);
    });
    this.trees.push(tree);
    this.spans.push({ tick: tree.tick, row: null });
  }

  #changes(tick, changes) {
    const tree = this.trees.at(-1);
    const acting = this.spans.at(-1).row;
    for (const { node, status, reason } of changes) {
      const history = tree.histories[node];
      const row = tree.rowOf[node];
      if (status === "failure") {
        if (!tree.failed.get(reason)?.path.includes(row)) tree.failed.set(reason, row);
        // A guard that does not hold is routine, unless it brings down something that was running.
        if (history.at(-1)?.status === "running") this.#outcome(tick, status, reason, tree.failed.get(reason));
      }
      history.push({ tick, status, reason });
      if (!row.leaf || node !== row.core) continue;
      if (status === "running") tree.running.add(row);
      else tree.running.delete(row);
      if (status === "halted" && (row === acting || tree.halted?.tick !== tick)) tree.halted = { tick, row };
    }
    const running = [...tree.running];
    const row = running.findLast((each) => tree.types[each.core] !== "wait") ?? running[0] ?? null;
    if (row !== acting) this.spans.push({ tick, row, type: row && tree.types[row.core] });
  }

  #note({ tick, kind, facts }) {
    const { traceback, ...rest } = facts;
    const row = kind === "skill_error" && this.trees.at(-1)?.rowOf[facts.node];
    this.events.push({ tick, kind, text: `${spaced(kind)}: ${facts.error ?? words(rest)}`, traceback, row });
    if (kind === "model_swap") {
      this.models.push({ tick, versions: { ...this.models.at(-1).versions, [facts.name]: facts.version } });
    }
  }

  #snapshot(snapshot) {
    const states = Object.entries(snapshot.nodes).sort(([, a], [, b]) => a.since - b.since);
    for (const [node, { status, reason, since }] of states) {
      this.#changes(since, [{ node: Number(node), status, reason }]);
    }
    this.first = snapshot.tick;
    this.spans = [{ ...this.spans.at(-1), tick: snapshot.tick }];
    this.models.push({ tick: snapshot.tick, versions: snapshot.models });
    this.#held = new Set(Object.keys(snapshot.reached));
    if (snapshot.step) this.steps.push(snapshot.step);
    if (snapshot.decision) this.decisions.push(snapshot.decision);
  }
}

/** The rows that their author named, down to this one. */
const placeOf = (row) => row.path.filter((each) => each.name || each === row).map((each) => each.name || each.label);

const stateAt = (tree, node, tick) => entryAt(tree.histories[node], tick) ?? IDLE;
