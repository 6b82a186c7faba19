"""Options of the commands that write results."""

from typing import Annotated, TypeAlias

from cyclopts import Parameter, validators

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
