"""The folder of a job, an evaluation or a sweep, and the rows that are kept in it.

A command finds its folder again after a kill, and takes it without harm to a user's files.
"""

import csv
import glob
import io
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from agentd.base.errors import InputError
from agentd.base.files import Outputs, has_content, home, read_json, refusal, write_json
from agentd.base.locks import Lock, Taken
from agentd.base.text import printable

T = TypeVar("T")

RECEIPTS = ".agentd-receipts"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t")


@dataclass(frozen=True, kw_only=True)
class FolderKind(Generic[T]):
    state_file: str
    """If it reads as a `state`, the folder is of this kind."""
    state: type[T]
    journal: str | None = None
    """The file of its `Journal`, if it has one."""
    journal_key: str = ""
    """A key that each row has. A journal grows all the time, so it is known by this and not by a receipt."""
    files: tuple[str, ...]
    """The outputs whose names are fixed."""
    subfolders: tuple[str, ...] = ()
    """Patterns of names that a folder must be free of before it can become one of this kind."""

    def read(self, folder: Path) -> T:
        return read_json(folder / self.state_file, self.state, 1)

    def save(self, folder: Path, state: T) -> None:
        write_json(folder / self.state_file, state)

    def find(self, folder: Path) -> T | None:
        """The state, if the folder is of this kind."""
        with suppress(InputError):
            return self.read(folder)
        return None

    def outputs(self, folder: Path) -> Outputs:
        return Outputs(folder, folder / RECEIPTS / Path(self.state_file).stem)

    def drafts(self, folder: Path) -> Path:
        """A place for unfinished work, which `claim` empties."""
        return self.outputs(folder).receipts / "drafts"

    @contextmanager
    def claim(self, folder: Path, force: bool = False) -> Iterator[Outputs]:
        """Be the only process that writes in `folder`. Refuses, touching nothing, if a file is in the way."""
        with _locked(folder):
            outputs, files = self.outputs(folder), [folder / name for name in self.files]
            if self.find(folder) is None:
                self._make_room(folder, force)
            else:
                self._check_journal(folder, force)
                self._ensure_receipts(folder)
            outputs.check(files, force)
            outputs.adopt(files if force else [])
            shutil.rmtree(self.drafts(folder), ignore_errors=True)
            yield outputs

    def clear(self, folder: Path) -> None:
        """Delete our own files from a claimed folder."""
        outputs = self.outputs(folder)
        (folder / self.state_file).unlink(missing_ok=True)
        if self.journal:
            (folder / self.journal).unlink(missing_ok=True)
        for name in {*(Path(file).parts[0] for file in self.files), *self.subfolders}:
            for path in folder.glob(name):
                outputs.remove(path)

    def remove(self, folder: Path) -> None:
        """Delete a folder of this kind, but for the user's files in it."""
        if self.find(folder) is not None and not folder.is_symlink():
            self._ensure_receipts(folder)
            self.clear(folder)
            shutil.rmtree(self.outputs(folder).receipts)
            with suppress(OSError):
                (folder / RECEIPTS).rmdir()
                folder.rmdir()

    def _check_journal(self, folder: Path, force: bool) -> None:
        if not self.journal or not (path := folder / self.journal).is_file():
            return
        *rows, cut_short = path.read_bytes().split(b"\n")
        key = f'"{self.journal_key}":'.encode()
        is_cut_row = cut_short[:1] in b"{\0" and (key in cut_short or not cut_short.endswith(b"}"))
        foreign = [number for number, row in enumerate(rows, 1) if row.strip() and key not in row]
        if foreign or not is_cut_row:
            if not force:
                raise InputError(
                    f"{path}:{(foreign or [len(rows) + 1])[0]}: this command did not write that line; "
                    "move it or the file, or give --force to drop all the file's rows"
                )
            path.unlink()

    def _ensure_receipts(self, folder: Path) -> None:
        """A folder may have been copied without them, or made before there were any."""
        outputs = self.outputs(folder)
        if not outputs.receipts.exists():
            outputs.adopt(folder / name for name in self.files if not (folder / name).is_symlink())

    def _make_room(self, folder: Path, force: bool) -> None:
        own = [folder / name for name in (self.state_file, self.journal) if name]
        taken = [*filter(has_content, own), *(path for each in self.subfolders for path in folder.glob(each))]
        if taken and not force:
            raise refusal(taken[0])
        self.outputs(folder).check([*own, *(folder / name for name in self.files)], force)
        for path in own:
            path.unlink(missing_ok=True)


def new_folder(group: str, name: str) -> Path:
    """A folder in AGENTD_HOME that nobody else has. `claim` makes it."""
    return home(group) / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def folder_to_carry_on(
    group: str, name: str, fits: Callable[[Path], bool], is_finished: Callable[[Path], bool]
) -> Path:
    """The latest folder of this name that `fits`, or a new one if that is finished or in use."""
    folders = filter(fits, (home() / group).glob(f"{glob.escape(name)}-*/"))
    latest = max(folders, key=lambda folder: folder.stat().st_mtime, default=None)
    if latest and not is_finished(latest):
        with suppress(InputError), _locked(latest):
            return latest
    return new_folder(group, name)


def _locked(folder: Path) -> Lock:
    """The lock is on the folder itself, so it needs no file there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Lock(folder)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder for results: {error.strerror}") from error
    except Taken:
        raise InputError(f"{folder} is in use by another agentd command") from None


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
