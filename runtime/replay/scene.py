"""Adds records up into the state of things at one tick."""

from agentd.runtime.events import Result
from agentd.runtime.replay import records
from agentd.runtime.replay.records import NodeState, Record, Snapshot
from agentd.trees.outline import Row

KEPT_NOTES = 20


class Scene:
    def __init__(self) -> None:
        self.now = Snapshot(tick=0)
        self.tree: records.Tree | None = None
        self.result: Result | None = None

    def apply(self, record: Record) -> None:
        now = self.now
        now.tick = record.tick
        match record:
            case records.Step():
                now.step = record
                for item in record.inventory:
                    now.reached.setdefault(item, record.tick)
            case records.Decision():
                now.decision = record
            case records.Statuses():
                for change in record.changes:
                    _change(now.nodes.setdefault(change.node, NodeState()), change, record.tick)
            case records.Note():
                now.notes = [*now.notes[1 - KEPT_NOTES :], record]
                now.note_counts[record.kind] = now.note_counts.get(record.kind, 0) + 1
                if record.kind == "model_swap" and {"name", "version"} <= record.facts.keys():
                    now.models[str(record.facts["name"])] = str(record.facts["version"])
            case records.Tree():
                self.tree, now.tree_number, now.tree_tick, now.nodes = record, record.number, record.tick, {}
            case records.Episode():
                now.models = dict(record.models)
            case records.End():
                self.result = record.result
            case Snapshot():
                self.now = record

    def state_of(self, node: int) -> NodeState:
        return self.now.nodes.get(node) or NodeState()

    def skipped(self, row: Row) -> bool:
        """Whether the row failed only because its `if` did not hold."""
        return any(self.state_of(guard).status == "failure" for guard in row.guards)

    def path(self) -> list[int]:
        """From the root to the node that is running, or that failed or was halted at the end."""
        nodes = self.tree.tree.nodes if self.tree else []
        if not nodes or self.state_of(0).status in ("idle", "success"):
            return []
        path = [0]
        # Nodes come depth first, so a later sibling that qualifies replaces an earlier one.
        parents = {0: 0}
        for number, node in enumerate(nodes[1:], 1):
            parents[node.depth] = number
            on_path = 0 < node.depth <= len(path) and path[node.depth - 1] == parents[node.depth - 1]
            if on_path and self._explains(number, path[node.depth - 1]):
                path[node.depth :] = [number]
        return path

    def _explains(self, child: int, parent: int) -> bool:
        below, above = self.state_of(child), self.state_of(parent)
        if above.status == "running":
            return below.status == "running"
        halted_with_it = below.status == "halted" and below.since == above.since
        return halted_with_it or (below.status == "failure" and below.reason == above.reason)


def _change(state: NodeState, change: records.Change, tick: int) -> None:
    if state.status == "running":
        state.ticks += tick - state.since
    state.status, state.reason, state.since = change.status, change.reason, tick
    state.successes += change.status == "success"
    state.failures += change.status == "failure"
    state.halts += change.status == "halted"
