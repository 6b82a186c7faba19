"""A resolved tree: plain data that needs no file, so it can be logged or sent to another process."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec

from agentd.base.located import Place
from agentd.worlds.protocol import Task

VERSION = 1
MAX_NODES = 50_000
MAX_DEPTH = 64


class NodeSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    type: str
    name: str
    """The author's name for it, or else its label."""
    label: str
    """Its type and parameters in a few words."""
    depth: int
    params: dict[str, Any]
    source: Place


class TreeSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int = VERSION
    name: str
    about: str = ""
    params: dict[str, Any] = {}
    """The values that the file's parameters took."""
    task: Task
    pins: dict[str, str] = {}
    nodes: list[NodeSpec]
    """Depth first. A node's number is its index."""
    files: dict[str, Any] = {}
    """What was read from the files that the nodes name."""

    @property
    def file(self) -> str:
        return self.nodes[0].source.file

    def to_data(self) -> dict[str, Any]:
        return cast(dict[str, Any], msgspec.to_builtins(self))


def children_of(nodes: Sequence[NodeSpec]) -> list[list[int]]:
    """For each node, the numbers of its children."""
    children: list[list[int]] = [[] for _ in nodes]
    ancestors: list[int] = []
    for number, node in enumerate(nodes):
        del ancestors[node.depth :]
        if ancestors:
            children[ancestors[-1]].append(number)
        ancestors.append(number)
    return children
