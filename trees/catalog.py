"""Describes every node that a tree can use, for `agentd nodes`."""

import inspect
from collections.abc import Mapping
from typing import Any

import msgspec

from agentd.base.typecheck import describe_type
from agentd.trees.grammar import COMPOSITES, MACROS, MODIFIERS
from agentd.trees.parameters import REQUIRED, Parameter, parameters_of
from agentd.trees.plugins import leaves


class ParameterInfo(msgspec.Struct):
    name: str
    type: str
    required: bool
    default: Any


class NodeInfo(msgspec.Struct):
    name: str
    kind: str
    help: str
    parameters: list[ParameterInfo]


def catalog() -> list[NodeInfo]:
    controls = [
        NodeInfo(name, kind, control.help, _described(control.parameters))
        for kind, group in (("control", COMPOSITES | MACROS), ("modifier", MODIFIERS))
        for name, control in group.items()
    ]
    return controls + [
        NodeInfo(leaf.name, leaf.kind, inspect.getdoc(leaf.function) or "", _described(parameters_of(leaf)))
        for leaf in sorted(leaves().values(), key=lambda leaf: (leaf.kind, leaf.name))
    ]


def _described(parameters: Mapping[str, Parameter]) -> list[ParameterInfo]:
    return [
        ParameterInfo(
            name,
            "a file" if each.file else describe_type(each.kind),
            each.default is REQUIRED,
            None if each.default is REQUIRED else msgspec.to_builtins(each.default, enc_hook=repr),
        )
        for name, each in parameters.items()
    ]
