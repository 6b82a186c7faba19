"""How nodes are shown: their labels, and the outline with one row for each node and its modifiers."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from agentd.base.located import Place
from agentd.trees.grammar import COMPOSITES, MODIFIERS
from agentd.trees.spec import NodeSpec, children_of

MAX_LABEL = 80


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
