"""Whatever a plugin hands over, as data that JSON and msgpack both carry unchanged."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

MAX_DEPTH = 32
_INTEGERS = range(-(2**63), 2**64)


def plain_text(text: str) -> str:
    """With lone surrogates, which UTF-8 cannot hold, spelt out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def plain_data(value: Any, within: tuple[int, ...] = ()) -> Any:
    """A copy. Keys and unknown objects become text, NaN and infinities None, and a cycle "..."."""
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else None
    if kind is str:
        return plain_text(value)
    if value is None or kind is bool or (kind is int and value in _INTEGERS):
        return value
    if id(value) in within or len(within) >= MAX_DEPTH:
        return "..."
    within = (*within, id(value))
    try:
        if kind is dict or isinstance(value, Mapping):
            # The tests in line spare two calls for each of a decision's many numbers.
            return {
                key if type(key) is str and key.isascii() else str(plain_data(key)): (
                    each if type(each) is float and math.isfinite(each) else plain_data(each, within)
                )
                for key, each in value.items()
            }
        if isinstance(value, list | tuple | set | frozenset):
            return [plain_data(each, within) for each in value]
        return plain_data(_simpler(value), within)
    except Exception:  # The object's own methods are a plugin's code too.
        return f"<{kind.__name__}>"


def _simpler(value: Any) -> Any:
    if type(value) is int:
        return str(value)
    return msgspec.to_builtins(
        value, enc_hook=lambda odd: odd.tolist() if hasattr(odd, "tolist") else str(odd)
    )
