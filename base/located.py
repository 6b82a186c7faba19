"""Data that remembers where it was written, so that an error can point there."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from agentd.base.errors import InputError

T = TypeVar("T")

Scalar: TypeAlias = str | int | float | bool | None


class Place(NamedTuple):
    """Lines and columns count from 1. Without a line, `file` may be an option such as `--set logs`."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    @property
    def folder(self) -> Path:
        """What a file name written here is relative to."""
        return Path(self.file).parent if self.line else Path()


class Problem(NamedTuple):
    place: Place
    message: str


class LocatedError(InputError):
    """One or more mistakes, each with its place."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(f"{place}: {message}" for place, message in self.problems)


def error_at(place: Place, message: str) -> LocatedError:
    return LocatedError([Problem(place, message)])


def all_of(check: Callable[..., T], cases: Iterable[tuple[Any, ...]]) -> list[T]:
    """The result of each check, or one error with the problems of them all."""
    results = []
    problems: list[Problem] = []
    for case in cases:
        try:
            results.append(check(*case))
        except LocatedError as error:
            problems += error.problems
    if problems:
        raise LocatedError(problems)
    return results


@dataclass(slots=True)
class Value:
    data: "Scalar | list[Value] | dict[str, Value]"
    place: Place
    text: str | None = None
    """An unquoted scalar as it was typed, for when text is expected: `1.10` is not `1.1`."""
    key_place: Place | None = None
    """Where its key is, for a value in a mapping."""
    size: int = 1
    """How many values it holds, itself included, with every alias expanded."""

    @classmethod
    def of(cls, data: Any, place: Place) -> "Value":
        """Plain data, all of it said to be at `place`."""
        if isinstance(data, dict):
            return cls({str(key): cls.of(item, place) for key, item in data.items()}, place)
        if isinstance(data, list | tuple):
            return cls([cls.of(item, place) for item in data], place)
        return cls(data, place)

    def plain(self) -> Any:
        if isinstance(self.data, dict):
            return {key: item.plain() for key, item in self.data.items()}
        if isinstance(self.data, list):
            return [item.plain() for item in self.data]
        return self.data

    def describe(self) -> str:
        if isinstance(self.data, dict | list):
            return "a mapping" if isinstance(self.data, dict) else f"a list of {len(self.data)}"
        if self.data is None:
            return "nothing"
        return (repr(self.data) if isinstance(self.data, str) else self.text or str(self.data))[:80]

    def error(self, message: str) -> LocatedError:
        return error_at(self.place, message)

    def key_error(self, message: str) -> LocatedError:
        return error_at(self.key_place or self.place, message)
