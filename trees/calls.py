"""The function and the arguments behind each leaf of a resolved tree."""

from functools import cache
from typing import Any, NamedTuple

from agentd.base.errors import InputError
from agentd.skills.registry import FromFile, Leaf
from agentd.trees.parameters import parameters_of, typed_arguments
from agentd.trees.plugins import leaves
from agentd.trees.spec import TreeSpec
from agentd.trees.watchdog import blaming


class Call(NamedTuple):
    leaf: Leaf
    arguments: dict[str, Any]


def calls_of(spec: TreeSpec) -> dict[int, Call]:
    """By node number."""

    @cache
    def restore(name: str, file: FromFile) -> Any:
        if name not in spec.files:
            raise InputError(f"the tree names the file {name!r} but does not carry it")
        with blaming(f"restoring {name}"):
            return file.restore(spec.files[name])

    return {
        number: Call(leaf, typed_arguments(node.params, parameters_of(leaf), restore))
        for number, node in enumerate(spec.nodes)
        if (leaf := leaves().get(node.type))
    }
