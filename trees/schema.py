"""A JSON Schema of tree files, with which an editor completes and checks them."""

import inspect
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from agentd.base.typecheck import takes_mapping
from agentd.skills.registry import Count, Leaf
from agentd.trees.grammar import COMPOSITES, MACROS, MODIFIERS
from agentd.trees.parameters import REQUIRED, Parameter, parameters_of
from agentd.trees.plugins import leaves
from agentd.trees.spec import TASKS, VERSION
from agentd.worlds.protocol import Task

Schema = dict[str, Any]

_NODE = {"$ref": "#/definitions/node"}
_NODES = {"type": "array", "items": _NODE, "minItems": 1}
_REFERENCE = {"type": "string", "pattern": r"\$"}
_TEXT = {"type": ["string", "number"]}


def tree_schema() -> Schema:
    task_name = _value(Literal[TASKS])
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
        "definitions": {"node": _node()},
    }


def _node() -> Schema:
    bodies = dict.fromkeys(COMPOSITES, _NODES) | {"invert": _NODE, "subtree": _TEXT, "switch": {}}
    controls = COMPOSITES | MACROS
    types = {name: _with_help(bodies[name], control.help) for name, control in controls.items()}
    types |= {name: _with_help(_leaf(leaf), inspect.getdoc(leaf.function)) for name, leaf in leaves().items()}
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


def _leaf(leaf: Leaf) -> Schema:
    parameters = parameters_of(leaf)
    forms: list[Schema] = [] if _required(parameters) else [{"type": "null"}]
    if parameters:
        named = {name: _value(each.kind) for name, each in parameters.items()}
        (first, schema), *others = named.items()
        forms += [schema, _mapping(named) | {"required": _required(parameters)}]
        if takes_mapping(parameters[first].kind):
            spread = (form for form in schema["anyOf"] if form.get("type") == "object")
            forms += [form | {"properties": form.get("properties", {}) | dict(others)} for form in spread]
    return {"anyOf": forms}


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
