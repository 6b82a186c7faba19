"""Whatever a plugin or a library hands over, as data that JSON and msgpack both carry unchanged."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

MAX_DEPTH = 32
_INTEGERS = range(-(2**63), 2**64)


def builtin(value: Any) -> Any:
    """What stands for a value that JSON and msgpack lack: an array's numbers, or else its text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


to_json = msgspec.json.Encoder(enc_hook=builtin).encode
to_msgpack = msgspec.msgpack.Encoder(enc_hook=builtin).encode


def encodable(text: str) -> str:
    """The text with lone surrogates, which UTF-8 cannot hold, spelt out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def plain_data(value: Any, within: tuple[int, ...] = ()) -> Any:
    """A copy. Keys and unknown objects become text, NaN and infinities None, and a cycle "..."."""
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else None
    if kind is str:
        return encodable(value)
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
    return str(value) if type(value) is int else msgspec.to_builtins(value, enc_hook=builtin)
