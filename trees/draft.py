"""Nodes as the loader nests them, and the labelled list that they become."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any

from agentd.base.located import Place
from agentd.trees.grammar import COMPOSITES, MODIFIERS
from agentd.trees.spec import NodeSpec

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
