"""The builder's Q-network in numpy, for play. Training uses its twin in `training/builder/network.py`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from agentd.models.kinds import ModelKind, Tensors
from agentd.worlds.building.arena import Senses

Floats = NDArray[np.float32]
Width = Annotated[int, msgspec.Meta(ge=1, le=4096)]

_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}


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

    def __post_init__(self) -> None:
        if min(self.sides()[-1]) < 1:
            raise ValueError(f"the convolutions do not fit in a window of {self.senses.window_shape[:3]}")

    def sides(self) -> list[tuple[int, ...]]:
        """The shape that enters each convolution, and the one that leaves the last."""
        shapes: list[tuple[int, ...]] = [self.senses.window_shape]
        for layer in self.network.convolutions:
            shrunk = (side - kernel + 1 for side, kernel in zip(shapes[-1], layer.kernel, strict=False))
            shapes.append((*shrunk, layer.filters))
        return shapes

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


class BuilderModel:
    def __init__(self, tensors: Tensors, settings: Mapping[str, Any]) -> None:
        design = msgspec.convert(settings, Design)
        self.senses = design.senses
        self._activate = _ACTIVATIONS[design.network.activation]
        self._convolutions = []
        for index, (layer, shape) in enumerate(
            zip(design.network.convolutions, design.sides(), strict=False)
        ):
            cells = np.arange(np.prod(shape)).reshape(shape)
            patches = sliding_window_view(cells, layer.kernel, axis=(0, 1, 2))
            weight, bias = _layer(tensors, f"convolutions.{index}", (layer.filters, shape[-1], *layer.kernel))
            self._convolutions.append((patches.reshape(-1, len(weight)), weight, bias))
        self._stacks = {
            name: [
                _layer(tensors, f"stacks.{name}.{at}", (sizes[at + 1], sizes[at]))
                for at in range(len(sizes) - 1)
            ]
            for name, sizes in design.stacks().items()
        }

    def values(self, observation: NDArray[np.uint8]) -> Floats:
        """The Q-value of each action, from one row of `SiteBatch.observations`."""
        inputs = observation.astype(np.float32)
        window = inputs[: self.senses.window_size]
        for patches, weight, bias in self._convolutions:
            window = self._activate(window.take(patches) @ weight + bias)
        coarse = self._through("coarse", inputs[self.senses.window_size :])
        features = self._through("dense", np.concatenate([window.ravel(), coarse]))
        advantage = self._through("advantage", features, head=True)
        if not self._stacks["value"]:
            return advantage
        advantage += self._through("value", features, head=True) - advantage.mean()
        return advantage

    def _through(self, name: str, x: Floats, head: bool = False) -> Floats:
        layers = self._stacks[name]
        for number, (weight, bias) in enumerate(layers, 1):
            x = x @ weight + bias
            if not head or number < len(layers):
                x = self._activate(x)
        return x


def _layer(tensors: Tensors, name: str, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    if (weight.shape, bias.shape) != (shape, shape[:1]):
        raise ValueError(
            f"{name} has the shapes {weight.shape} and {bias.shape}, not {shape} and {shape[:1]}"
        )
    return np.ascontiguousarray(weight.reshape(len(bias), -1).T, np.float32), bias.astype(np.float32)


def _trial(model: BuilderModel) -> Floats:
    return model.values(np.ones(model.senses.window_size + model.senses.map_size, np.uint8))


KIND = ModelKind("builder", BuilderModel, _trial)
