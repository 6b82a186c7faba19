"""The one YAML reader, for files and for `--set KEY=VALUE`. It builds plain data, so it can never run code.

Scalars follow YAML 1.2: `no` and `12:30` are text, and `1e-4` is a number. Keys are always text.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import yaml

from agentd.base.errors import InputError
from agentd.base.located import LocatedError, Place, Scalar, Value, error_at
from agentd.base.typecheck import convert

T = TypeVar("T")

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 150
MAX_VALUES = 1_000_000

_CONSTANTS: dict[str, Scalar] = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,17}(?<!_)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_HINTS = {
    "cannot start any token": "indent with spaces, not tabs, drop any ``` lines, "
    "and quote text that starts with @ or %",
    "tab character": "indent with spaces, not tabs",
    "mapping values are not allowed": "check the indentation and the colon on the line above, "
    "or quote text that holds ': '",
    "expected ':'": "put a colon and a space after the key",
    "expected ','": "close the bracket, or put a comma between entries",
    "nesting depth": "flatten it",
    "end of stream": "close the quotation",
}


def load_yaml(path: Path | str, kind: type[T]) -> T:
    """Read a file into a msgspec type. Unknown keys are errors, and an empty file is an empty mapping."""
    document = read_yaml(path)
    return convert(replace(document, data={}) if document.data is None else document, kind)


def read_yaml(path: Path | str) -> Value:
    try:
        with Path(path).open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise error_at(Place(str(path)), f"cannot read it: {error.strerror}") from None
    if len(source) > MAX_BYTES:
        raise error_at(Place(str(path)), f"larger than the limit of {MAX_BYTES // 2**20} MiB")
    return parse_yaml(source, str(path))


def parse_yaml(source: bytes | str, file: str) -> Value:
    source = source if isinstance(source, bytes) else source.encode(errors="surrogateescape")
    try:
        return _Composer(source, file).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source, file) from None
    except yaml.reader.ReaderError as error:
        before = source[: error.position].split(b"\n")
        place = Place(file, len(before), len(before[-1]) + 1)
        raise error_at(place, f"not text ({error.reason}); save the file as UTF-8") from None


def parse_option(text: str, option: str) -> Value:
    """A value from a command line: a scalar as it stands, or YAML if it opens a bracket or a quotation."""
    if not text.startswith(("[", "{", "'", '"')):
        return Value(_scalar(text), Place(option), text)
    try:
        return Value.of(parse_yaml(text, option).plain(), Place(option))
    except LocatedError as error:
        raise error_at(Place(option), error.problems[0].message) from None


class _Composer:
    def __init__(self, source: bytes, file: str) -> None:
        self._next = yaml.CBaseLoader(source).get_event
        self._file = file
        self._anchors: dict[str, tuple[Value, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Value:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return Value(None, Place(self._file, 1, 1))
        value = self._value(self._next(), 0)
        self._next()
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.DocumentStartEvent | yaml.DocumentEndEvent):
                extra = self._value(event, 0)
                if extra.data is not None:
                    raise extra.error("a second document starts here; remove the '---' above it")
        return value

    def _value(self, event: Any, depth: int) -> Value:
        place = _place(self._file, event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise error_at(place, f"no finished anchor '&{event.anchor}' comes before this alias")
            value, height = self._anchors[event.anchor]
            self._count(value.size, depth + height, place)
            return replace(value)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise error_at(place, f"tags such as {event.tag!r} are not allowed; write plain data")
        before, deepest_outside, self._deepest = self._values, self._deepest, 0
        self._count(1, depth, place)
        if isinstance(event, yaml.ScalarEvent):
            quoted = event.style or event.tag
            value = Value(event.value, place) if quoted else Value(_scalar(event.value), place, event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = Value(self._items(depth + 1), place)
        else:
            value = Value(self._entries(depth + 1), place)
        value.size = self._values - before
        if event.anchor:
            self._anchors[event.anchor] = value, self._deepest - depth
        self._deepest = max(self._deepest, deepest_outside)
        return value

    def _count(self, values: int, depth: int, place: Place) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise error_at(place, f"nested more than {MAX_DEPTH} deep; flatten it")
        if self._values > MAX_VALUES:
            raise error_at(place, f"more than {MAX_VALUES:,} values with aliases expanded; use fewer")

    def _items(self, depth: int) -> list[Value]:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
        return items

    def _entries(self, depth: int) -> dict[str, Value]:
        entries: dict[str, Value] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._value(event, depth)
            name = key.data if key.text is None else key.text
            if not isinstance(name, str):
                raise key.error(f"a key must be a word, not {key.describe()}")
            if name in entries:
                first = entries[name].key_place or key.place
                raise key.error(f"duplicate key {name!r}, first on line {first.line}; keep one of them")
            entries[name] = self._value(self._next(), depth)
            entries[name].key_place = key.place
        return _merged(entries.pop("<<")) | entries if "<<" in entries else entries


def _merged(value: Value) -> dict[str, Value]:
    entries: dict[str, Value] = {}
    for source in value.data if isinstance(value.data, list) else [value]:
        if not isinstance(source.data, dict):
            raise value.key_error(f"'<<' merges mappings, not {source.describe()}")
        entries = source.data | entries
    return entries


def _scalar(text: str) -> Scalar:
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text


def _place(file: str, mark: Any) -> Place:
    return Place(file, mark.line + 1, mark.column + 1)


def _syntax_error(error: yaml.MarkedYAMLError, source: bytes, file: str) -> LocatedError:
    problem = error.problem or "unreadable"
    hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "check the indentation")
    if "\N{NO-BREAK SPACE}".encode() in source:
        hint = f"replace the no-break spaces in the file with plain ones, or {hint}"
    start = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return error_at(_place(file, error.problem_mark), f"bad YAML: {problem}{start}; {hint}")


def parse_assignments(assignments: Iterable[str] | None) -> dict[str, str]:
    """The values of `--set KEY=VALUE`, still as text. The last one for a key wins."""
    values = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: expected KEY=VALUE")
        values[key.strip()] = value
    return values


def read_overrides(settings: Mapping[str, Any]) -> dict[str, Value]:
    """Text is read as on the command line, and other values stay as they are."""
    return {
        key: parse_option(value, f"--set {key}")
        if isinstance(value, str)
        else Value.of(value, Place(f"--set {key}"))
        for key, value in settings.items()
    }


def overridden(base: Value, path: Sequence[str], value: Value) -> Value:
    """`base` with `value` at a dotted key's path. In a list, a key is a position."""
    if not path:
        return value
    key, *rest = path
    if isinstance(base.data, list):
        if not key.isdecimal() or int(key) >= len(base.data):
            raise value.error(f"expected a position below {len(base.data)} in place of {key!r}")
        items = list(base.data)
        items[int(key)] = overridden(items[int(key)], rest, value)
        return replace(base, data=items)
    if not isinstance(base.data, dict | None):
        raise value.error(f"{base.describe()} has no key {key!r}; set the whole value")
    entries = base.data or {}
    return replace(
        base, data=entries | {key: overridden(entries.get(key, Value(None, value.place)), rest, value)}
    )
