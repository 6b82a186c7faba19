"""Immutable, numbered versions of each model, and which one is current.

<store>/<name>/<version>/    a manifest and weights, moved here in one step
<store>/<name>/current.json  the versions that were made current, in order
"""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agentd.base.errors import AgentdError, InputError, suggest
from agentd.base.files import DRAFT, home, read_json, write_json
from agentd.base.locks import Lock
from agentd.models.kinds import MODEL_KINDS
from agentd.models.package import BadModel, Package, checking, read_manifest

SHIPPED = "shipped"
SHIPPED_FOLDER = Path(__file__).with_name("shipped")
HISTORY_LENGTH = 100

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_NUMBER = re.compile(r"[1-9][0-9]{0,17}")


class _Current(msgspec.Struct):
    history: list[str]
    format: int = 1


class InUse(NamedTuple):
    version: str
    model: Any
    passed_over: list[tuple[str, InputError]]
    """The later versions that cannot be loaded, the current one first."""


class Store:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or home() / "models"

    def names(self) -> list[str]:
        folders = [*self.root.glob("*/"), *SHIPPED_FOLDER.glob("*/")]
        return sorted({folder.name for folder in folders if _NAME.fullmatch(folder.name)})

    def versions(self, name: str) -> list[str]:
        """Oldest first, starting with the shipped one if there is one."""
        return [*self._shipped(name), *map(str, sorted(self._numbers(name)))]

    def history(self, name: str) -> list[str]:
        """The current version last, and before it those that `rollback` returns to."""
        path = self._folder(name) / "current.json"
        made_current = read_json(path, _Current, 1).history if path.exists() else []
        return [*self._shipped(name), *made_current]

    def current(self, name: str) -> str | None:
        return next(reversed(self.history(name)), None)

    def describe(self, name: str) -> list[dict[str, Any]]:
        """Each version with its manifest's fields, or with the `error` that reading the manifest gave."""
        current = self.current(name)
        entries = []
        for version in self.versions(name):
            path = self.path(name, version)
            try:
                facts = msgspec.structs.asdict(read_manifest(path))
            except BadModel as error:
                facts = {"error": str(error)}
            entries.append(
                facts | {"name": name, "version": version, "current": version == current, "path": path}
            )
        return entries

    def path(self, name: str, version: str) -> Path:
        folder = self._folder(name) / version
        if version == SHIPPED and self._shipped(name):
            return SHIPPED_FOLDER / name
        if _NUMBER.fullmatch(version) and folder.is_dir():
            return folder
        versions = self.versions(name)
        if not versions:
            raise self._unknown(name)
        raise InputError(f"{name} has no version {version!r}; its latest are {', '.join(versions[-5:])}")

    def resolve(self, name: str, pin: str | None = None) -> str:
        """The version to use: the pinned one, else the current one, else the shipped one."""
        version = pin or self.current(name)
        if version is None and self.versions(name):
            raise InputError(f"no version of {name} is current; choose one with `agentd model use`")
        if version is None:
            raise self._unknown(name)
        return version

    def read(self, name: str, version: str) -> Package:
        package = Package.read(self.path(name, version))
        if package.manifest.name != name:
            raise BadModel(f"its manifest is that of a {package.manifest.name!r} model")
        return package

    def load(self, name: str, version: str) -> Any:
        with checking(f"{name}@{version}"):
            return self.read(name, version).load()

    def in_use(self, name: str) -> InUse:
        """What a daemon loads: the current version or, if that is bad, the latest good one before it."""
        self.resolve(name)
        faults: list[tuple[str, InputError]] = []
        for version in reversed(self.history(name)):
            try:
                return InUse(version, self.load(name, version), faults)
            except InputError as error:
                faults.append((version, error))
        raise faults[0][1]

    def add(self, package: Package, *, make_current: bool = True) -> str:
        """Check `package` and store it as the next version, whose number is returned."""
        name = package.manifest.name
        package.load()
        with self._locked(name) as folder:
            draft = folder / ".draft"
            shutil.rmtree(draft, ignore_errors=True)
            package.write(draft)
            numbers = list(self._numbers(name))
            # The number of a deleted version may still stand for the current one.
            with suppress(InputError):
                numbers += [int(each) for each in self.history(name) if each.isdecimal()]
            version = str(max(numbers, default=0) + 1)
            draft.rename(folder / version)
            if make_current:
                self._set_history(name, [*self.history(name), version])
        return version

    def use(self, name: str, version: str) -> None:
        """Check a stored version and make it current."""
        self._recheck(name, version)
        with self._locked(name):
            try:
                history = self.history(name)
            except InputError:
                history = []  # Choosing a version is how a damaged current.json is repaired.
            if history[-1:] != [version]:
                self._set_history(name, [*history, version])

    def rollback(self, name: str) -> str:
        """Return to the version that was current before this one, past any that are deleted or damaged."""
        self.resolve(name)
        with self._locked(name):
            *earlier, current = self.history(name)
            for position, version in reversed(list(enumerate(earlier, 1))):
                if version != current:
                    with suppress(InputError):
                        self._recheck(name, version)
                        self._set_history(name, earlier[:position])
                        return version
        left = " that is still there and sound" if earlier else ""
        raise AgentdError(f"nothing was current before {name}@{current}{left}")

    def _recheck(self, name: str, version: str) -> None:
        """Without its plugin, the hash shows that a version is still what was checked when it was stored."""
        if name in MODEL_KINDS:
            self.load(name, version)
        else:
            self.read(name, version).tensors()

    def _folder(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError(f"a model's name is up to 64 letters, digits, '_' and '-', not {name!r}")
        return self.root / name

    def _shipped(self, name: str) -> list[str]:
        return [SHIPPED] if (SHIPPED_FOLDER / name).is_dir() else []

    def _numbers(self, name: str) -> list[int]:
        return [int(path.name) for path in self._folder(name).glob("*") if _NUMBER.fullmatch(path.name)]

    def _set_history(self, name: str, history: list[str]) -> None:
        made_current = history[1:] if history[:1] == [SHIPPED] else history
        write_json(self._folder(name) / "current.json", _Current(made_current[-HISTORY_LENGTH:]))

    def _unknown(self, name: str) -> InputError:
        others = [other for other in self.names() if other != name]
        hint = f"; {suggest(name, others)}" if others else ""
        return InputError(f"no model named {name!r} has been published in {self.root}{hint}")

    @contextmanager
    def _locked(self, name: str) -> Iterator[Path]:
        folder = self._folder(name)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with Lock(folder / ".lock", wait=True):
                for left_by_a_kill in folder.glob(f"{DRAFT}*"):
                    left_by_a_kill.unlink()
                yield folder
        except OSError as error:
            raise AgentdError(f"cannot write to {folder}: {error.strerror}") from error


def publish(name: str, tensors: Mapping[str, Any], *, make_current: bool = True, **facts: Any) -> str:
    """Check a model and add it to the store, from any training loop. Returns its version.

    `tensors` are numpy arrays or a torch `state_dict()`. `facts` go into the manifest: `settings`, `seed`,
    `parent` and `scores`.
    """
    return Store().add(Package.of(name, tensors, **facts), make_current=make_current)


def split_reference(reference: str) -> tuple[str, str]:
    """The two parts of NAME@VERSION."""
    name, _, version = reference.partition("@")
    if not name or not version:
        raise InputError(f"expected NAME@VERSION, such as survival@3 or survival@shipped, not {reference!r}")
    return name, version
