"""A resolved tree as its author wrote it: one row for each node together with its modifiers."""

from collections.abc import Sequence

import msgspec

from agentd.trees.grammar import MODIFIERS
from agentd.trees.spec import NodeSpec, children_of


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
