"""How a tree is shown: its nodes' labels, one row for each node with its modifiers, and their statuses."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from agentd.base.located import Place
from agentd.trees.grammar import COMPOSITES, MODIFIERS
from agentd.trees.spec import NodeSpec, children_of

MAX_LABEL = 80
MARKS = {"running": ">", "success": "+", "failure": "x", "halted": "-"}


@dataclass(slots=True)
class Draft:
    type: str
    place: Place
    params: dict[str, Any] = field(default_factory=dict)
    children: list["Draft"] = field(default_factory=list)
    name: str = ""
    as_default: Container[str] = ()
    """The parameters that say nothing new, and stay out of the label."""


def flatten(draft: Draft, depth: int = 0) -> Iterator[NodeSpec]:
    label = _label(draft)
    yield NodeSpec(
        type=draft.type,
        name=draft.name or label,
        label=label,
        depth=depth,
        params=draft.params,
        source=draft.place,
    )
    for child in draft.children:
        yield from flatten(child, depth + 1)


def _label(draft: Draft) -> str:
    words = [draft.type]
    if draft.type in MODIFIERS and len(draft.children) == 2:
        words.append(_condition(draft.children[0]))
    for index, (name, value) in enumerate(draft.params.items()):
        if name in draft.as_default:
            continue
        bare = index == 0 and not isinstance(value, bool) and draft.type not in COMPOSITES
        words.append(_words(value) if bare else f"{name}={_words(value)}")
    label = " ".join(words)
    return label if len(label) <= MAX_LABEL else label[: MAX_LABEL - 3] + "..."


def _condition(draft: Draft) -> str:
    if draft.name or not draft.children:
        return draft.name or _label(draft)
    parts = [
        f"({_condition(child)})" if child.children[1:] else _condition(child) for child in draft.children
    ]
    if draft.type == "invert":
        return f"not {parts[0]}"
    return (" or " if draft.type == "selector" else " and ").join(parts)


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={_words(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_words, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


class Modifier(msgspec.Struct):
    type: str
    label: str
    condition: int | None


class Row(msgspec.Struct):
    depth: int
    outer: int
    """The number of the outermost modifier, whose status is the row's."""
    core: int
    name: str
    """What the author called it, if anything."""
    label: str
    modifiers: list[Modifier]
    leaf: bool

    @property
    def title(self) -> str:
        return self.name or self.label

    @property
    def guards(self) -> list[int]:
        """The conditions of its `if`."""
        return [each.condition for each in self.modifiers if each.type == "if" and each.condition]

    def __str__(self) -> str:
        head = f"{self.name}: {self.label}" if self.name else self.label
        return "  " * self.depth + head + "".join(f" [{modifier.label}]" for modifier in self.modifiers)


def outline(nodes: Sequence[NodeSpec]) -> list[Row]:
    children = children_of(nodes)
    rows = []
    pending = [(0, 0)] if nodes else []
    while pending:
        outer, depth = pending.pop()
        chain = [outer]
        while nodes[chain[-1]].type in MODIFIERS and children[chain[-1]]:
            chain.append(children[chain[-1]][-1])
        *wrappers, core = chain
        modifiers = [
            Modifier(nodes[each].type, nodes[each].label, children[each][0] if children[each][1:] else None)
            for each in reversed(wrappers)
        ]
        name = next((nodes[each].name for each in chain if nodes[each].name != nodes[each].label), "")
        rows.append(Row(depth, outer, core, name, nodes[core].label, modifiers, leaf=not children[core]))
        pending += [(child, depth + 1) for child in reversed(children[core])]
    return rows


class NodeState(msgspec.Struct):
    status: str = "idle"
    reason: str = ""
    since: int = 0
    ticks: int = 0
    """How long it has run in all, the present run aside."""
    successes: int = 0
    failures: int = 0
    halts: int = 0


class RowStatus(NamedTuple):
    row: Row
    status: str
    """A row that failed only because its `if` did not hold is idle."""
    reason: str
    """Its own, and not one that it only passes up from the rows under it."""
    on_path: bool

    @property
    def mark(self) -> str:
        return MARKS.get(self.status, " ")


class TreeStatus:
    """A tree at one tick, as `replay show`, `ctl watch` and the films draw it."""

    def __init__(self, nodes: Sequence[NodeSpec], states: Mapping[int, NodeState]) -> None:
        self.nodes, self._states = nodes, states

    def state_of(self, node: int) -> NodeState:
        return self._states.get(node) or NodeState()

    def rows(self) -> list[RowStatus]:
        path, shown = set(self.path()), []
        for row in outline(self.nodes):
            outer, core = self.state_of(row.outer), self.state_of(row.core)
            is_skipped = any(self.state_of(guard).status == "failure" for guard in row.guards)
            is_passed_up = not row.leaf and outer.reason == core.reason
            reason = "" if is_passed_up else outer.reason or (core.reason if row.leaf else "")
            shown.append(RowStatus(row, "idle" if is_skipped else outer.status, reason, row.outer in path))
        return shown

    def path(self) -> list[int]:
        """From the root to the node that is running, or that failed or was halted at the end."""
        if not self.nodes or self.state_of(0).status in ("idle", "success"):
            return []
        path = [0]
        # Nodes come depth first, so a later sibling that qualifies replaces an earlier one.
        parents = {0: 0}
        for number, node in enumerate(self.nodes[1:], 1):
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


def in_focus(rows: list[RowStatus], room: int) -> list[RowStatus]:
    """As many rows as there is room for, round the end of the path."""
    focus = max((index for index, each in enumerate(rows) if each.on_path), default=0)
    first = max(0, min(focus - room // 2, len(rows) - room))
    return rows[first : first + room]
