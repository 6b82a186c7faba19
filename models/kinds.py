"""The kinds of model that the store can check and the daemon can load."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from agentd.base.lookup import Registry

Tensors: TypeAlias = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class ModelKind:
    name: str
    load: Callable[[Tensors, Mapping[str, Any]], Any]
    """Makes what skills use from the weights and the manifest's settings. Raises on a wrong shape."""
    trial: Callable[[Any], Any]
    """Makes one decision with a loaded model, and returns numbers that must be finite."""


MODEL_KINDS = Registry[ModelKind](
    "kind of model",
    {"survival": "agentd.models.survival.model:KIND", "builder": "agentd.models.builder.model:KIND"},
)


def register_model(kind: ModelKind) -> None:
    """For plugins: let models named `kind.name` be published, checked and loaded."""
    MODEL_KINDS.added[kind.name] = kind
