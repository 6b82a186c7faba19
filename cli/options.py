"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

from cyclopts import Parameter, validators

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


Settings: TypeAlias = Annotated[
    list[str] | None,
    Parameter(name="--set", negative=(), help="KEY=VALUE for a setting, or gate.KEY=VALUE. May be repeated."),
]
WorkerCount: TypeAlias = Annotated[
    int | None,
    Parameter(validator=validators.Number(gte=1, lte=1024), help="Local processes. By default, one a core."),
]
Force: TypeAlias = Annotated[
    bool, Parameter(negative=(), help="Replace files that this command did not write, or that have changed.")
]
Cluster: TypeAlias = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler whose workers do the work.")
]
