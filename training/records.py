"""The files that a long run keeps in its folder."""

import csv
import glob
import hashlib
import io
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from filelock import FileLock, Timeout

from agentd.base.errors import InputError
from agentd.base.home import home
from agentd.models.files import write_durably

T = TypeVar("T")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Journal(Generic[T]):
    """Rows as JSON Lines, written as they come. A last line that a kill cut short is dropped."""

    def __init__(self, path: Path, row: type[T], keep: int | None = None) -> None:
        self._path = path
        lines = path.read_bytes().split(b"\n")[:-1][:keep] if path.exists() else []
        try:
            self.rows = list(map(msgspec.json.Decoder(row).decode, lines))
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from error
        with path.open("ab") as file:
            file.truncate(sum(len(line) + 1 for line in lines))

    def append(self, row: T) -> None:
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(row) + b"\n")
        self.rows.append(row)


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Columns in the order of first use. Text that a spreadsheet would run as a formula gets a quote."""
    cells = [{_cell(key): _cell(value) for key, value in row.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in cells for key in row))
    writer.writeheader()
    writer.writerows(cells)
    write_durably(path, text.getvalue().encode())


def plain_data(value: Any) -> Any:
    """JSON values, from anything that may hold numpy or torch numbers."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda number: number.tolist()))


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


def new_folder(group: str, name: str) -> Path:
    """A folder in AGENTD_HOME that nobody else has. `claim` makes it."""
    return home() / group / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def unfinished_folder(group: str, name: str, is_unfinished: Callable[[Path], bool]) -> Path | None:
    """The latest folder of this name, if its work was cut short and nobody is doing it now."""
    folders = (home() / group).glob(f"{glob.escape(name)}-*/")
    latest = max(folders, key=lambda folder: folder.stat().st_mtime, default=None)
    if latest:
        with suppress(InputError), claim(latest):
            return latest if is_unfinished(latest) else None
    return None


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Be the only process that writes in `folder`."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{folder} is in use by another agentd command") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder for results: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def _cell(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
