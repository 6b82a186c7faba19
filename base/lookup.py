"""Finding what a user names: in a registry that plugins add to, or on disk and then among shipped files."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from pkgutil import resolve_name
from typing import Generic, TypeVar

from agentd.base.errors import InputError, suggest
from agentd.base.located import Place, error_at

NEAR_ENOUGH = 0.75


def find(what: str, name: str, place: Place, shipped: Sequence[Path], *, is_folder: bool = False) -> Path:
    """A file, whose `.yaml` may be left out, or a folder. `place` is where the name was written."""
    folders, pattern = [place.folder, *shipped], "*/" if is_folder else "*.*"
    try:
        relative = Path(name).expanduser()
        for path in (folder / f"{relative}{suffix}" for suffix in ("", ".yaml") for folder in folders):
            if path.exists() and path.is_dir() == is_folder:
                return path
    except (OSError, RuntimeError) as error:
        raise error_at(place, f"cannot look for the {what} {name[:200]!r}: {str(error)[:60]}") from None
    beside = [path.name for folder in folders for path in (folder / relative).parent.glob(pattern)]
    hint = "check the path"
    if nearest := get_close_matches(relative.name, beside, n=1, cutoff=NEAR_ENOUGH):
        hint = f"did you mean '{relative.with_name(nearest[0])}'?"
    elif shipped:
        hint += ", or use a shipped one: " + ", ".join(sorted(path.name for path in shipped[0].glob(pattern)))
    raise error_at(place, f"no such {what} {name!r}; {hint}")


T = TypeVar("T")


class Registry(Generic[T]):
    """`built_in` gives each name's MODULE:ATTRIBUTE, which is imported only when it is asked for."""

    def __init__(self, what: str, built_in: Mapping[str, str] | None = None) -> None:
        self.added: dict[str, T] = {}
        self._what, self._built_in = what, built_in or {}

    def __iter__(self) -> Iterator[str]:
        return iter({**self._built_in, **self.added})

    def __contains__(self, name: object) -> bool:
        return name in self.added or name in self._built_in

    def __getitem__(self, name: str) -> T:
        if (found := self.get(name)) is None:
            raise InputError(
                f"unknown {self._what} {name!r}; {suggest(name, self)} (a plugin's needs its --plugin)"
            )
        return found

    def get(self, name: str) -> T | None:
        if name in self._built_in and name not in self.added:
            self.added[name] = resolve_name(self._built_in[name])
        return self.added.get(name)
