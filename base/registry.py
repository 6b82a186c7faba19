"""Things that are asked for by name: agentd's own, and those that plugins add."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Generic, TypeVar

from agentd.base.errors import InputError, suggest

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
