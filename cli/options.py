"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeAlias

from cyclopts import Parameter

from agentd.base.errors import InputError

Json: TypeAlias = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print one JSON document on standard output.")
]
Flag: TypeAlias = Annotated[bool, Parameter(negative=())]
Assignments: TypeAlias = Annotated[
    list[str] | None,
    Parameter(name="--set", negative=(), help="KEY=VALUE for a parameter of the tree. May be repeated."),
]
Plugins: TypeAlias = Annotated[
    list[Path] | None,
    Parameter(name="--plugin", negative=(), help="A Python file with your own nodes. May be repeated."),
]
Keys: TypeAlias = Annotated[
    Path | None,
    Parameter(name="--keys", help="A folder made by `agentd keys`. By default, `keys` in AGENTD_HOME."),
]


def parse_assignments(assignments: Iterable[str] | None) -> dict[str, str]:
    """The values of `--set KEY=VALUE`, still as text. The last one for a key wins."""
    values = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: expected KEY=VALUE")
        values[key.strip()] = value
    return values
