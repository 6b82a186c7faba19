"""How commands write and delete. A file is whole or as it was, and a user's file is left alone.

The rule: a command replaces or deletes a file only if it wrote that file and nobody has changed it since,
or if it was given --force. `Outputs` applies it.
"""

import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from platformdirs import user_state_path

from agentd.base.errors import AgentdError, InputError
from agentd.base.plain import to_json


def home(*inside: str) -> Path:
    """AGENTD_HOME, or a folder inside it. One that is new is made so that only this user can enter it."""
    folder = Path(os.environ.get("AGENTD_HOME") or user_state_path("agentd")).expanduser().absolute()
    with suppress(OSError):  # Whoever goes on to write there says what is wrong.
        for depth in range(len(inside) + 1):
            folder.joinpath(*inside[:depth]).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.joinpath(*inside)


T = TypeVar("T")

MAX_JSON_BYTES = 16 << 20
DRAFT = ".agentd-draft-"


class _Versioned(msgspec.Struct):
    format: int


class Outputs:
    """The files that one kind of command has written under `root`.

    Each has a receipt: an empty file, named by the hash of the output's path and content.
    """

    def __init__(self, root: Path, receipts: Path) -> None:
        self.root = root
        self.receipts = receipts

    def is_own(self, path: Path) -> bool:
        return path.is_file() and self._receipt(path, path).exists()

    def check(self, paths: Iterable[Path], force: bool = False) -> None:
        """Refuse if writing one of `paths` would destroy something of the user's."""
        for path in paths:
            if path.is_dir():
                raise InputError(f"{path} is a folder, where this command would write a file")
            if has_content(path) and not force and not self.is_own(path):
                raise refusal(path)

    def adopt(self, paths: Iterable[Path]) -> None:
        """Take these files, as they are now, for our own."""
        self.receipts.mkdir(parents=True, exist_ok=True)
        for path in filter(Path.is_file, paths):
            self._receipt(path, path).touch()

    @contextmanager
    def writing(self, path: Path, force: bool = False) -> Iterator[Path]:
        """A draft that becomes `path`, or the file that it links to, when the block ends."""
        self.check([path], force)
        with replacing(Path(os.path.realpath(path))) as draft:
            yield draft
            self.check([path], force)
            old, new = self._receipt(path, path) if path.is_file() else None, self._receipt(path, draft)
            # The receipt comes first, so that a kill never leaves our file looking like the user's.
            with suppress(OSError):  # A home may be read-only. Without a receipt, the file is only safer.
                self.receipts.mkdir(parents=True, exist_ok=True)
                new.touch()
        if old and old != new:
            old.unlink(missing_ok=True)

    def write(self, path: Path, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.writing(path) as draft:
            draft.write_bytes(data)

    def move_in(self, draft: Path, folder: Path) -> None:
        """Give a whole folder of new files its name, which must be free."""
        for file in filter(Path.is_file, draft.rglob("*")):
            self._receipt(folder / file.relative_to(draft), file).touch()
        draft.rename(folder)

    def remove(self, path: Path) -> None:
        """Delete our own files at or under `path`, and the folders that this empties."""
        if path.is_symlink():
            return
        if path.is_dir():
            children = list(path.iterdir())
            for child in children:
                self.remove(child)
            if children and not any(path.iterdir()):
                path.rmdir()
        elif path.is_file() and (receipt := self._receipt(path, path)).exists():
            path.unlink()
            receipt.unlink()

    def _receipt(self, path: Path, content: Path) -> Path:
        place = os.path.relpath(os.path.realpath(path), os.path.realpath(self.root))
        name = hashlib.sha256(os.fsencode(place) + b"\0")
        with content.open("rb") as file:
            return self.receipts / hashlib.file_digest(file, lambda: name).hexdigest()[:32]


@contextmanager
def output_file(path: Path, command: str, force: bool, source: Path) -> Iterator[Path]:
    """A draft of the one file that `command` makes from `source`. Do the slow work inside the block."""
    if path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} would replace the file that it is made from; choose another name")
    if _is_stream(path):
        with tempfile.TemporaryDirectory() as scratch:
            yield (draft := Path(scratch, path.name))
            with draft.open("rb") as made, path.open("ab") as stream:
                shutil.copyfileobj(made, stream)
        return
    folder = Path(os.path.realpath(path)).parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {path}: its folder does not exist, or is read-only")
    receipts = home("receipts") / hashlib.sha256(os.fsencode(command)).hexdigest()[:16]
    try:
        with Outputs(Path("/"), receipts).writing(path, force) as draft:
            yield draft
    except OSError as error:
        raise AgentdError(f"cannot write {path}: {error.strerror or error}") from error


def refusal(path: Path) -> InputError:
    return InputError(
        f"{path} exists already, and this command did not write it as it stands; "
        "move it, choose another place for the output, or give --force"
    )


def has_content(path: Path) -> bool:
    """An empty file, as `mktemp` makes, holds nothing to lose."""
    return path.exists() and not (path.is_file() and path.stat().st_size == 0)


def numbered(path: Path) -> Iterator[Path]:
    """`path`, then the names to try when it is taken."""
    yield path
    yield from (path.with_name(f"{path.name}_{number}") for number in count(2))


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or whatever standard output has been sent to."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or os.path.samestat(path.stat(), os.fstat(1))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` in one step. This alone is for agentd's own state."""
    draft = path.with_name(f"{DRAFT}{secrets.token_hex(6)}{path.suffix[:16]}")
    try:
        draft.touch(path.stat().st_mode & 0o777 | 0o600 if path.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_durably(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def json_text(value: Any) -> bytes:
    return msgspec.json.format(to_json(value)) + b"\n"


def digest(value: Any, length: int = 12) -> str:
    """A short name for JSON data, whatever the order of its keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:length]


def write_json(path: Path, value: Any) -> None:
    write_durably(path, json_text(value))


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
