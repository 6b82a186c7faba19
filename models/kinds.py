"""The kinds of model that the store can check and the daemon can load."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeAlias, cast

from numpy.typing import NDArray

from agentd.base.errors import InputError, suggest

Tensors: TypeAlias = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class ModelKind:
    name: str
    load: Callable[[Tensors, Mapping[str, Any]], Any]
    """Makes what skills use from the weights and the manifest's settings. Raises on a wrong shape."""
    trial: Callable[[Any], Any]
    """Makes one decision with a loaded model, and returns numbers that must be finite."""


# Each of these modules has a `KIND`, and is imported only when a tree needs it.
BUILT_IN = {"survival": "agentd.models.survival.model", "builder": "agentd.models.builder.model"}

_REGISTERED: dict[str, ModelKind] = {}


def register_model(kind: ModelKind) -> None:
    """For plugins: let models named `kind.name` be published, checked and loaded."""
    _REGISTERED[kind.name] = kind


def is_known(name: str) -> bool:
    return name in _REGISTERED or name in BUILT_IN


def kind_of(name: str) -> ModelKind:
    if name in _REGISTERED:
        return _REGISTERED[name]
    if name in BUILT_IN:
        return cast(ModelKind, import_module(BUILT_IN[name]).KIND)
    hint = suggest(name, [*BUILT_IN, *_REGISTERED])
    raise InputError(f"unknown kind of model {name!r} (a plugin's kind needs its --plugin); {hint}")
