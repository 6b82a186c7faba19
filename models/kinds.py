"""The kinds of model that the store can check and the daemon can load."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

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
