"""The rows that a long run keeps: as JSON Lines while it goes, and as CSV for spreadsheets."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from agentd.base.errors import InputError
from agentd.base.text import printable

T = TypeVar("T")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t")


class Journal(Generic[T]):
    """Rows as JSON Lines, written as they come. A last line that a kill cut short is dropped."""

    def __init__(self, path: Path, row: type[T], keep: int | None = None) -> None:
        self._path = path
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        filled = [number for number, line in enumerate(lines) if line.strip()][:keep]
        lines = lines[: filled[-1] + 1] if filled else []
        try:
            self.rows = list(map(msgspec.json.Decoder(row).decode, filter(bytes.strip, lines)))
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from error
        with path.open("ab") as file:
            file.truncate(sum(len(line) + 1 for line in lines))

    def append(self, row: T) -> None:
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(row) + b"\n")
        self.rows.append(row)


def csv_text(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Columns in the order of first use. Control characters are spelt out, and a formula gets a quote."""
    cells = [{_cell(key): _cell(value) for key, value in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in cells for key in row))
    writer.writeheader()
    writer.writerows(cells)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
