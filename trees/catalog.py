"""Describes the nodes that a tree can use: as a list, and as a JSON Schema for editors."""

import inspect
from collections.abc import Mapping
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import msgspec

from agentd.base.plain import plain_data
from agentd.base.typecheck import Vocabulary, describe_type, takes_mapping
from agentd.skills.registry import Count, Leaf, vocabulary_of
from agentd.trees.grammar import COMPOSITES, MACROS, MODIFIERS
from agentd.trees.parameters import REQUIRED, Parameter, parameters_of
from agentd.trees.plugins import leaves
from agentd.trees.spec import VERSION
from agentd.worlds.protocol import Capabilities, Task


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
            None if each.default is REQUIRED else plain_data(each.default),
        )
        for name, each in parameters.items()
    ]


Schema = dict[str, Any]

_NODE = {"$ref": "#/definitions/node"}
_NODES = {"type": "array", "items": _NODE, "minItems": 1}
_REFERENCE = {"type": "string", "pattern": r"\$"}
_TEXT = {"type": ["string", "number"]}


def tree_schema(world: Capabilities) -> Schema:
    """With the names that any of the world's tasks has."""
    tasks = [world.for_task(name) for name in world.tasks]
    items = dict.fromkeys(item for task in tasks for item in task.item_names or ())
    actions = dict.fromkeys(key for task in tasks for key in task.actions)
    commands: dict[str, list[str]] = {}
    for key, choices in (pair for task in tasks for pair in task.commands.items()):
        commands[key] = list(dict.fromkeys([*commands.get(key, ()), *choices]))
    words = vocabulary_of(
        msgspec.structs.replace(world, items=list(items), actions=list(actions), commands=commands)
    )
    task_name = _value(Literal[tuple(world.tasks)])
    task = {field.name: _value(field.type) for field in msgspec.structs.fields(Task)}
    task |= {"name": task_name, "inventory": _value(dict[str, Count])}
    top = {
        "version": {"const": VERSION},
        "name": _TEXT,
        "about": _TEXT,
        "params": {"type": ["object", "null"], "description": "Each parameter's default, or 'required'."},
        "task": {"anyOf": [task_name, _mapping(task)]},
        "models": {"type": ["object", "null"], "description": "The version to pin for each model."},
        "tree": _NODE,
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "agentd tree",
        **_mapping(top),
        "required": ["tree"],
        "definitions": {"node": _node(words)},
    }


def _node(words: Vocabulary) -> Schema:
    bodies = dict.fromkeys(COMPOSITES, _NODES) | {"invert": _NODE, "subtree": _TEXT, "switch": {}}
    controls = COMPOSITES | MACROS
    types = {name: _with_help(bodies[name], control.help) for name, control in controls.items()}
    types |= {
        name: _with_help(_leaf(leaf, words), inspect.getdoc(leaf.function)) for name, leaf in leaves().items()
    }
    beside = {
        key: _value(each.kind) for control in controls.values() for key, each in control.parameters.items()
    }
    beside |= {"name": _TEXT, "cases": {"type": "object", "additionalProperties": _NODE}}
    for name, modifier in MODIFIERS.items():
        kind = next((each.kind for each in modifier.parameters.values()), bool)
        beside[name] = _with_help(_NODE if modifier.children == 2 else _value(kind), modifier.help)
    bare = [name for name, leaf in leaves().items() if not _required(parameters_of(leaf))]
    one_type = {"oneOf": [{"required": [name]} for name in types]}
    return {"anyOf": [{"enum": bare}, _REFERENCE, _NODES, _mapping(types | beside) | one_type]}


def _leaf(leaf: Leaf, words: Vocabulary) -> Schema:
    parameters = parameters_of(leaf)
    forms: list[Schema] = [] if _required(parameters) else [{"type": "null"}]
    if parameters:
        named = {name: _value(_in_words(each.kind, words)) for name, each in parameters.items()}
        (first, schema), *others = named.items()
        forms += [schema, _mapping(named) | {"required": _required(parameters)}]
        if takes_mapping(parameters[first].kind):
            spread = (form for form in schema["anyOf"] if form.get("type") == "object")
            forms += [form | {"properties": form.get("properties", {}) | dict(others)} for form in spread]
    return {"anyOf": forms}


def _in_words(kind: Any, words: Vocabulary) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType, dict, list, tuple) and parts:
        return (Union if origin is UnionType else origin)[tuple(_in_words(part, words) for part in parts)]
    narrower = words.types.get(kind, kind)
    return str if narrower == Literal[()] else narrower


def _value(kind: Any) -> Schema:
    (schema,), definitions = msgspec.json.schema_components([kind], ref_template="{name}")
    return _loosened(schema, definitions)


def _loosened(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    """The same schema without references, in which any value may also be null or a `$parameter`."""
    forms = []
    for form in schema.get("anyOf", [schema]):
        inner = {name: each for name, each in definitions.items() if name != form.get("$ref")}
        form = dict(definitions.get(form["$ref"], {}) if "$ref" in form else form)
        if "prefixItems" in form:
            del form["prefixItems"], form["items"]
        for key in ("items", "additionalProperties"):
            if isinstance(form.get(key), dict):
                form[key] = _loosened(form[key], inner)
        if "propertyNames" in form:
            form["propertyNames"] = {"anyOf": [form["propertyNames"], _REFERENCE]}
        if "properties" in form:
            form |= _mapping({name: _loosened(each, inner) for name, each in form["properties"].items()})
        forms.append(form)
    return {"anyOf": [*forms, _REFERENCE, {"type": "null"}]}


def _mapping(properties: Mapping[str, Any]) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _required(parameters: Mapping[str, Parameter]) -> list[str]:
    return [name for name, each in parameters.items() if each.default is REQUIRED]


def _with_help(schema: Any, text: str | None) -> Schema:
    return {"allOf": [schema], "description": text or ""}
