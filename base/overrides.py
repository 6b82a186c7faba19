"""`--set KEY=VALUE`, for trees and jobs alike. A key with dots reaches inside a value."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from agentd.base.errors import InputError
from agentd.base.located import Place, Value
from agentd.base.yamlfile import parse_option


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
