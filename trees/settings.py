"""A tree file's own parameters: their defaults, `--set`, and the `$name` references to them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from agentd.base.errors import suggest
from agentd.base.located import LocatedError, Place, Value, error_at
from agentd.base.yamlfile import MAX_VALUES, parse_option

MAX_TEXT = 10_000
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(rf"\$(?:({_NAME})|\{{({_NAME})\}}|\$)")


def located(settings: Mapping[str, Any]) -> dict[str, Value]:
    return {
        key: parse_option(value, f"--set {key}")
        if isinstance(value, str)
        else Value.of(value, Place(f"--set {key}"))
        for key, value in settings.items()
    }


def overridden(base: Value, path: list[str], value: Value) -> Value:
    """`base` with `value` at a dotted key's path."""
    if not path:
        return value
    if not isinstance(base.data, dict | None):
        raise value.error(f"{base.describe()} has no key {path[0]!r}; set the whole value")
    entries = base.data or {}
    inner = overridden(entries.get(path[0], Value(None, value.place)), path[1:], value)
    return replace(base, data=entries | {path[0]: inner})


def resolve(
    declared: Mapping[str, Value], given: Mapping[str, Value], file: str, caller: Place | None
) -> dict[str, Value]:
    """Each parameter's value: the one given, or else the default. `caller` is a subtree's node."""
    for name, default in declared.items():
        if not re.fullmatch(_NAME, name) or name == "task":
            raise default.key_error(f"{name!r} cannot name a parameter; use another word of letters and _")
    values = dict(declared)
    for key, value in given.items():
        name, *path = key.split(".")
        if name not in declared:
            hint = suggest(name, declared) if declared else "it declares none under 'params'"
            raise value.key_error(f"{file} has no parameter {name!r}; {hint}")
        values[name] = overridden(values[name], path, value)
    for name, value in values.items():
        if value is declared[name] and value.text == "required":
            how = f"add 'with: {{{name}: ...}}'" if caller else f"add --set {name}=VALUE"
            raise error_at(caller or value.place, f"{file} needs the parameter {name!r}; {how}")
    return values


class Substitution:
    """Puts values in place of `$name`. One serves a whole tree, so that subtrees cannot multiply a value."""

    def __init__(self, note: Callable[[LocatedError], None]) -> None:
        self._values = 0
        self._note = note

    @property
    def exhausted(self) -> bool:
        return self._values > MAX_VALUES

    def __call__(self, value: Value, params: Mapping[str, Value]) -> Value:
        before, data = self._values, value.data
        if isinstance(data, str) and "$" in data:
            value = self._referred(data, value, params)
        elif isinstance(data, list):
            value = Value([self(item, params) for item in data], value.place, None, value.key_place)
        elif isinstance(data, dict):
            value = Value(self._entries(data, params), value.place, None, value.key_place)
        self._values += value.size
        if self.exhausted:
            raise value.error(f"the tree grows past {MAX_VALUES:,} values here; use fewer subtrees")
        if isinstance(data, list | dict):
            value.size = self._values - before
        return value

    def _entries(self, data: dict[str, Value], params: Mapping[str, Value]) -> dict[str, Value]:
        entries = {}
        for key, item in data.items():
            name = self._text(key, item.key_place or item.place, params) if "$" in key else key
            if name in entries:
                self._note(item.key_error(f"duplicate key {name!r}; keep one of them"))
            entries[name] = self(item, params)
        return entries

    def _referred(self, text: str, value: Value, params: Mapping[str, Value]) -> Value:
        whole = _REFERENCE.fullmatch(text)
        if whole and (name := whole[1] or whole[2]) in params:
            return replace(params[name], key_place=value.key_place)
        return Value(self._text(text, value.place, params), value.place, None, value.key_place)

    def _text(self, text: str, place: Place, params: Mapping[str, Value]) -> str:
        room = MAX_TEXT - len(text)

        def fill(match: re.Match[str]) -> str:
            nonlocal room
            name = match[1] or match[2]
            if name is None:
                return "$"
            if name not in params:
                hint = suggest(name, params) if params else "declare it under 'params'"
                self._note(error_at(place, f"unknown parameter '${name}'; {hint}"))
                return match[0]
            words = params[name].text or str(params[name].plain())
            room -= len(words)
            if room < 0:
                raise error_at(place, f"this text grows past {MAX_TEXT:,} characters; shorten it")
            return words

        return _REFERENCE.sub(fill, text)
