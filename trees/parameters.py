"""A node's parameters, read from its function's signature and checked against what a tree gives."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, get_args, get_type_hints

import msgspec

from agentd.base.errors import InputError, suggest
from agentd.base.located import LocatedError, Place, Problem, Value
from agentd.base.typecheck import ANY_NAMES, Vocabulary, convert, takes_mapping
from agentd.skills.registry import FromFile, Leaf

REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    kind: Any
    default: Any = REQUIRED
    file: FromFile | None = None


@cache
def parameters_of(leaf: Leaf) -> dict[str, Parameter]:
    try:
        hints = get_type_hints(leaf.function, include_extras=True)
        declared = list(inspect.signature(leaf.function).parameters.values())
        if not declared or any(each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL) for each in declared):
            raise TypeError("it must take the agent, then named parameters")
        return {each.name: _parameter(hints.get(each.name), each.default) for each in declared[1:]}
    except (NameError, TypeError) as error:
        raise InputError(f"the node {leaf.name!r} in {leaf.function.__module__}: {error}") from None


def _parameter(kind: Any, default: Any) -> Parameter:
    if file := _file_mark(kind):
        return Parameter(str, default, file)
    if kind is None:
        kind = type(default) if isinstance(default, bool | int | float | str) else Any
    msgspec.json.Decoder(kind)  # Refuses a type that cannot be checked.
    return Parameter(kind, default)


def _file_mark(kind: Any) -> FromFile | None:
    if isinstance(kind, FromFile):
        return kind
    return next(filter(None, map(_file_mark, get_args(kind))), None)


def name_arguments(value: Value, parameters: Mapping[str, Parameter], node: str) -> dict[str, Value]:
    """Undo the short forms: a lone value, and keys that name no parameter, go to the first parameter."""
    if value.data is None:
        return {}
    if not parameters:
        raise value.error(f"{node} takes no parameters; remove {value.describe()}")
    first, *others = parameters
    if not isinstance(value.data, dict):
        return {first: value}
    named_in_full = first in value.data and isinstance(value.data[first].data, dict)
    if named_in_full or not takes_mapping(parameters[first].kind):
        return value.data
    # A slip in a parameter's name is reported as that, not as a wrong key of the first parameter.
    given = {key: item for key, item in value.data.items() if _resembles(key, tuple(others))}
    entries = {key: item for key, item in value.data.items() if key not in given}
    return {first: Value(entries, value.place)} | given


@lru_cache(maxsize=1024)
def _resembles(word: str, names: tuple[str, ...]) -> bool:
    return bool(get_close_matches(word, names, cutoff=0.88))


def check_arguments(
    given: Mapping[str, Value],
    parameters: Mapping[str, Parameter],
    node: str,
    place: Place,
    words: Vocabulary = ANY_NAMES,
) -> dict[str, Any]:
    """The arguments as plain data. A null stands for the parameter's default."""
    arguments: dict[str, Any] = {}
    problems: list[Problem] = []
    for name, value in given.items():
        try:
            if name not in parameters:
                raise value.key_error(f"{node} has no parameter {name!r}; {suggest(name, parameters)}")
            if value.data is not None:
                label = f"{node}: {name}" if len(given) > 1 else node
                arguments[name] = msgspec.to_builtins(convert(value, parameters[name].kind, label, words))
        except LocatedError as error:
            problems += error.problems
    missing = [
        name for name, each in parameters.items() if each.default is REQUIRED and name not in arguments
    ]
    if missing and not problems:
        problems.append(Problem(place, f"{node} needs a value for {missing[0]!r}; add it"))
    if problems:
        raise LocatedError(problems)
    return {name: arguments[name] for name in parameters if name in arguments}
