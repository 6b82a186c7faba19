"""The builder's Q-network: its design and wiring, which training shares, and its numpy form, for play."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from agentd.models.kinds import ModelKind, Tensors
from agentd.worlds.building.kernels.batch import Names, Senses

Floats = NDArray[np.float32]
Width = Annotated[int, msgspec.Meta(ge=1, le=4096)]

_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}
_RELEASED_NAMES = Names(
    verbs=("forward", "left", "right", "place", "break"),
    window=("wanted_air", "wanted_block", "wanted_edge", "built_air", "built_block", "built_edge"),
    map=("missing_far_below", "missing_below", "missing_level", "missing_above", "within_a_step"),
)
"""The order of every model of release 0.1.0, whose manifests name nothing. It must never change."""


class Convolution(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    filters: Width
    kernel: tuple[Width, Width, Width]
    """Across, up and ahead. There is no padding."""


class Layout(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The window passes the convolutions, the map passes `map_layers`, and both then pass `dense`."""

    convolutions: tuple[Convolution, ...] = (Convolution(24, (3, 3, 3)), Convolution(48, (3, 1, 3)))
    map_layers: tuple[Width, ...] = (160,)
    dense: tuple[Width, ...] = (256, 128)
    dueling: bool = True
    value: tuple[Width, ...] = (32,)
    """The hidden layers of a dueling network's value branch."""
    advantage: tuple[Width, ...] = (64,)
    """The hidden layers of its other branch, or of a plain network's one head."""
    activation: Literal["elu", "relu", "tanh"] = "relu"


class Design(msgspec.Struct, frozen=True):
    """The manifest's settings."""

    senses: Senses
    network: Layout
    names: Names | None = None

    def __post_init__(self) -> None:
        if min(self.sides()[-1]) < 1:
            raise ValueError(f"the convolutions do not fit in a window of {self.senses.window_shape[:3]}")

    def trained_names(self) -> Names:
        return self.names or self.senses.spell_out(_RELEASED_NAMES)

    def sides(self) -> list[tuple[int, ...]]:
        """The shape that enters each convolution, and the one that leaves the last."""
        shapes: list[tuple[int, ...]] = [self.senses.window_shape]
        for layer in self.network.convolutions:
            shrunk = (side - kernel + 1 for side, kernel in zip(shapes[-1], layer.kernel, strict=False))
            shapes.append((*shrunk, layer.filters))
        return shapes

    def convolutions(self) -> list[tuple[Convolution, tuple[int, ...]]]:
        """Each with the shape that enters it."""
        return list(zip(self.network.convolutions, self.sides(), strict=False))

    def stacks(self) -> dict[str, list[int]]:
        """The widths in each stack of dense layers, from its input to its output."""
        network, senses = self.network, self.senses
        coarse = [senses.map_size, *network.map_layers] if senses.coarse_map else [0]
        dense = [int(np.prod(self.sides()[-1])) + coarse[-1], *network.dense]
        return {
            "coarse": coarse,
            "dense": dense,
            "value": [dense[-1], *network.value, 1] if network.dueling else [0],
            "advantage": [dense[-1], *network.advantage, senses.actions],
        }


def q_values(
    window: Any,
    coarse: Any,
    stacks: Mapping[str, Sequence[Callable[[Any], Any]]],
    activate: Callable[[Any], Any],
    concatenate: Callable[[list[Any], int], Any],
    as_float32: Callable[[Any], Any],
) -> Any:
    """The network after its convolutions, on numpy's arrays or on torch's."""

    def through(name: str, x: Any, head: bool = False) -> Any:
        for number, layer in enumerate(stacks[name], 1):
            x = layer(x) if head and number == len(stacks[name]) else activate(layer(x))
        return x

    features = through("dense", concatenate([window, through("coarse", coarse)], -1))
    advantage = as_float32(through("advantage", features, head=True))
    if not stacks["value"]:
        return advantage
    return advantage + (through("value", features, head=True) - advantage.mean(-1, keepdims=True))


class BuilderModel:
    def __init__(self, tensors: Tensors, settings: Mapping[str, Any]) -> None:
        design = msgspec.convert(settings, Design)
        self.senses = senses = design.senses
        self._activate = _ACTIVATIONS[design.network.activation]
        trained, today = design.trained_names(), senses.spell_out()
        self._actions = np.argsort(_positions(trained.verbs, today.verbs))
        window, coarse = np.split(np.arange(senses.size), [senses.window_size])
        self._window = _by_channel(window, trained.window, today.window)
        self._coarse = _by_channel(coarse, trained.map, today.map) if today.map else coarse
        self._convolutions = []
        for index, (layer, shape) in enumerate(design.convolutions()):
            cells = np.arange(np.prod(shape)).reshape(shape)
            patches = sliding_window_view(cells, layer.kernel, axis=(0, 1, 2))
            apply = _layer(tensors, f"convolutions.{index}", layer.filters, shape[-1], *layer.kernel)
            self._convolutions.append((patches.reshape(-1, np.prod(patches.shape[3:])), apply))
        self._stacks = {
            name: [_layer(tensors, f"stacks.{name}.{at}", *io[::-1]) for at, io in enumerate(pairwise(sizes))]
            for name, sizes in design.stacks().items()
        }

    def values(self, observation: NDArray[np.uint8]) -> Floats:
        """The Q-value of each action, from one row of `SiteBatch.observations`."""
        inputs = observation.astype(np.float32)
        window, coarse = inputs.take(self._window), inputs.take(self._coarse)
        for patches, layer in self._convolutions:
            window = self._activate(layer(window.take(patches)))
        values = q_values(window.ravel(), coarse, self._stacks, self._activate, np.concatenate, np.asarray)
        return np.take(values, self._actions)


def _positions(trained: Sequence[str], today: Sequence[str]) -> list[int]:
    if sorted(trained) != sorted(today):
        raise ValueError(f"it was trained with {', '.join(trained)}, and agentd has {', '.join(today)}")
    return [today.index(name) for name in trained]


def _by_channel(cells: NDArray[np.intp], trained: Sequence[str], today: Sequence[str]) -> NDArray[np.intp]:
    """Where in today's observation each of the network's inputs is."""
    return cells.reshape(-1, len(today))[:, _positions(trained, today)].ravel()


def _layer(tensors: Tensors, name: str, *shape: int) -> Callable[[Floats], Floats]:
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    if (found := (weight.shape, bias.shape)) != (shape, shape[:1]):
        raise ValueError(f"{name} has the shapes {found[0]} and {found[1]}, not {shape} and {shape[:1]}")
    weight, bias = np.ascontiguousarray(weight.reshape(len(bias), -1).T, np.float32), bias.astype(np.float32)
    return lambda x: x @ weight + bias


KIND = ModelKind("builder", BuilderModel, lambda model: model.values(np.ones(model.senses.size, np.uint8)))
