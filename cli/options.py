"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

from cyclopts import Parameter

from agentd.base.text import parse_assignments as parse_assignments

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
