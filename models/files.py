"""Files that survive a kill at any point: they are whole, or as they were."""

import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from agentd.base.errors import InputError

T = TypeVar("T")

MAX_JSON_BYTES = 16 << 20


class _Versioned(msgspec.Struct):
    format: int


def write_durably(path: Path, data: bytes) -> None:
    """Replace `path` in one step. Only one process may write it at a time."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_durably(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def read_json(path: Path, shape: type[T], known_format: int) -> T:
    """Read a JSON object whose `format` must be `known_format`."""
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{path}: larger than {MAX_JSON_BYTES >> 20} MiB")
        text = path.read_text(encoding="utf-8-sig")
        if (found := msgspec.json.decode(text, type=_Versioned).format) != known_format:
            raise InputError(f"{path}: format {found}, but this agentd reads format {known_format}")
        return msgspec.json.decode(text, type=shape)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
