"""Turns located data into a typed object. msgspec judges; this module finds the place and the words."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, overload
from typing import get_type_hints as type_hints
from typing import is_typeddict as is_typed_dict

import msgspec

from agentd.base.errors import suggest
from agentd.base.located import Value, all_of

T = TypeVar("T")

_TRUTH = {"yes": True, "on": True, "no": False, "off": False}
_WORDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false", NoneType: "null"}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """Narrower types for some `NewType`s, such as the items of one world."""

    types: Mapping[Any, Any]
    unoffered: frozenset[str] = frozenset()
    """Keys that are understood, but never suggested."""


ANY_NAMES = Vocabulary({})


class _Shape(NamedTuple):
    """What a type, or one of the types of a union, accepts."""

    bases: frozenset[Any]
    choices: tuple[Any, ...]
    fields: dict[str, Any] | None
    entries: tuple[Any, Any] | None
    items: tuple[Any, ...] | None


@overload
def convert(value: Value, kind: type[T], name: str = "", words: Vocabulary = ANY_NAMES) -> T: ...
@overload
def convert(value: Value, kind: Any, name: str = "", words: Vocabulary = ANY_NAMES) -> Any: ...
def convert(value: Value, kind: Any, name: str = "", words: Vocabulary = ANY_NAMES) -> Any:
    """`value` as a `kind`, or a `LocatedError` for every unknown key and wrong value in it."""
    return _judge(_tidy(value, kind, name, words), value, kind, name)


def takes_mapping(kind: Any) -> bool:
    shape = _shape(kind, ANY_NAMES)
    return shape.fields is not None or shape.entries is not None


def describe_type(kind: Any) -> str:
    """A type in a user's words."""
    if hasattr(kind, "__supertype__"):
        inner = kind.__supertype__
        return f"the name of any {kind.__name__.lower()}" if inner is str else describe_type(inner)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        metas = [meta for meta in arguments[1:] if isinstance(meta, msgspec.Meta)]
        bounds = [(words, getattr(meta, key)) for meta in metas for key, words in _BOUNDS.items()]
        limits = " and ".join(f"{words} {bound}" for words, bound in bounds if bound is not None)
        return describe_type(arguments[0]) + (f" ({limits})" if limits else "")
    if origin in (Union, UnionType):
        return " or ".join(map(describe_type, arguments))
    if origin is Literal:
        return " | ".join(map(str, arguments))
    if origin is tuple and ... not in arguments:
        return f"a list of {len(arguments)}"
    if _shape(kind, ANY_NAMES).items is not None:
        return "a list"
    if takes_mapping(kind):
        return "a mapping"
    return "anything" if kind is Any else _WORDS.get(kind, getattr(kind, "__name__", str(kind)))


def _tidy(value: Value, kind: Any, name: str, words: Vocabulary) -> Any:
    """Plain data, whose parts have each been checked where they stand."""
    shape, data = _shape(kind, words), value.data
    if isinstance(data, dict) and takes_mapping(kind):
        return dict(all_of(_entry, [(key, item, shape, name, words) for key, item in data.items()]))
    if isinstance(data, list) and shape.items is not None:
        kinds = shape.items * len(data) if len(shape.items) == 1 else shape.items
        if len(kinds) == len(data):
            return all_of(_part, [(*pair, name, words) for pair in zip(data, kinds, strict=True)])
    if isinstance(data, str):
        return _word(data, value, shape, name)
    if (spelt := value.text or str(data).lower()) in shape.choices:  # A name such as `2` or `true`.
        return spelt
    fits = type(data) in shape.bases or (type(data) is int and float in shape.bases)
    if value.text and data is not None and str in shape.bases and not fits:
        return value.text
    return value.plain()


def _entry(key: str, item: Value, shape: _Shape, name: str, words: Vocabulary) -> tuple[Any, Any]:
    if shape.entries is not None:
        key_kind, kind = shape.entries
        typed_key = int(key) if key_kind is int and key.isdecimal() else key
        key_value = Value(typed_key, item.key_place or item.place)
        return _part(key_value, key_kind, name, words), _part(item, kind, key, words)
    assert shape.fields is not None
    if key not in shape.fields:
        raise item.key_error(f"unknown key {key!r}; {suggest(key, shape.fields.keys() - words.unoffered)}")
    return key, _part(item, shape.fields[key], key, words)


def _word(word: str, value: Value, shape: _Shape, name: str) -> Any:
    if str in shape.bases:
        return word
    if bool in shape.bases and word.lower() in _TRUTH:
        return _TRUTH[word.lower()]
    if shape.bases & {int, float}:
        with suppress(msgspec.ValidationError):  # A number in quotation marks.
            return msgspec.convert(word, int if int in shape.bases else float, strict=False)
    folded = {choice.lower(): choice for choice in shape.choices if isinstance(choice, str)}
    if word in shape.choices or not folded:
        return word
    if word.lower() in folded:
        return folded[word.lower()]
    if int in shape.bases:
        return word
    raise value.error(f"{_prefix(name)}unknown name {value.describe()}; {suggest(word, folded.values())}")


def _part(value: Value, kind: Any, name: str, words: Vocabulary) -> Any:
    data = _tidy(value, kind, name, words)
    _judge(data, value, kind, name)
    return data


def _judge(data: Any, value: Value, kind: Any, name: str) -> Any:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        if isinstance(data, dict) and takes_mapping(kind):
            message = str(error).replace("Object missing required field", "missing key").replace("`", "'")
        else:
            message = f"expected {describe_type(kind)}, got {value.describe()}"
        raise value.error(_prefix(name) + message) from None


def _prefix(name: str) -> str:
    return f"{name}: " if name else ""


@cache
def _shape(kind: Any, words: Vocabulary) -> _Shape:
    members = _members(kind, words)
    choices: tuple[Any, ...] = ()
    fields = entries = items = None
    records = [member for member in members if _fields(member) is not None]
    if len(records) == 1:
        fields = _fields(records[0])
    for member in members:
        origin, arguments = get_origin(member) or member, get_args(member)
        if origin is Literal:
            choices += arguments
        elif origin in (dict, Mapping):
            entries = (arguments[0], arguments[1]) if arguments else (str, Any)
        elif origin in (list, tuple, set, frozenset):
            items = tuple(argument for argument in arguments if argument is not ...) or (Any,)
    return _Shape(frozenset(members), choices, fields, entries, items)


def _members(kind: Any, words: Vocabulary) -> list[Any]:
    if hasattr(kind, "__supertype__"):
        return _members(words.types.get(kind, kind.__supertype__), words)
    if get_origin(kind) is Annotated:
        return _members(get_args(kind)[0], words)
    if get_origin(kind) in (Union, UnionType):
        return [member for argument in get_args(kind) for member in _members(argument, words)]
    return [kind]


def _fields(kind: Any) -> dict[str, Any] | None:
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        tag = kind.__struct_config__.tag_field
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
        return fields | ({tag: Any} if tag else {})
    if is_typed_dict(kind) or dataclasses.is_dataclass(kind):
        return type_hints(kind, include_extras=True)
    return None
