"""JSON Schemas of the records, in the plain form that Foxglove reads: no references and no unions."""

from typing import Any

from msgspec import inspect

from agentd.runtime.replay.records import Frame, RecordKind
from agentd.worlds.survival import COMMANDS, ITEMS, KEYS

Schema = dict[str, Any]

_SCALARS: dict[type, Schema] = {
    inspect.IntType: {"type": "integer"},
    inspect.FloatType: {"type": "number"},
    inspect.BoolType: {"type": "boolean"},
    inspect.StrType: {"type": "string"},
    inspect.LiteralType: {"type": "string"},
    inspect.BytesType: {"type": "string", "contentEncoding": "base64"},
}
# Open mappings whose usual keys are worth offering to a plot.
_KEYS: dict[str, Schema] = {
    "inventory": {item: {"type": "integer"} for item in ITEMS},
    "action": {key: {"type": "integer"} for key in KEYS}
    | {key: {"type": "string"} for key in (*COMMANDS, "build", "block")}
    | {"camera": {"type": "array", "items": {"type": "number"}}},
}


def schema_name(kind: RecordKind) -> str:
    return "foxglove.CompressedImage" if kind is Frame else f"agentd.{kind.__name__}"


def schema_of(kind: RecordKind) -> Schema | None:
    return _schema(inspect.type_info(kind), "")


def _schema(info: inspect.Type, name: str) -> Schema | None:
    """None for a field that this form cannot describe, which is then left out."""
    match info:
        case inspect.StructType():
            fields = {field.name: _schema(field.type, field.name) for field in info.fields}
            nullable = {field.name for field in info.fields if _may_be_written_null(field, info)}
            return {
                "type": "object",
                "properties": {k: v for k, v in fields.items() if v and k not in nullable},
            }
        case inspect.DictType():
            return {"type": "object", "properties": _KEYS.get(name, {})}
        case inspect.UnionType():
            return _schema(info.types[0], name)
        case inspect.ListType():
            items = _schema(info.item_type, name)
            return items and {"type": "array", "items": items}
    return _SCALARS.get(type(info))


def _may_be_written_null(field: inspect.Field, owner: inspect.StructType) -> bool:
    optional = isinstance(field.type, inspect.UnionType) and field.type.includes_none
    return optional and not owner.cls.__struct_config__.omit_defaults
