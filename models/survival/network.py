"""The visual world model: encoder, perception head, predictor and proposal policy.

The wiring is written once, for any array type. Training gives it torch layers, and the daemon numpy ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.models.kinds import Tensors
from agentd.models.survival.names import MAPS, MOVES, SCENE_SIZE

Array: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float32]
LATENT_SIZE = 48
NORM_EPSILON = 1e-5


class Layer(NamedTuple):
    """A convolution with batch norm if it has a kernel, and otherwise dense over the last axis."""

    inputs: int
    outputs: int
    kernel: int = 0
    stride: int = 1
    relu: bool = True


LAYERS = {
    "stem": Layer(3, 16, 4, 2),
    "fine_in": Layer(16, 32, 3, 2),
    "fine": Layer(32, 32, 3),
    "coarse_in": Layer(32, 64, 3, 2),
    "coarse": Layer(64, 64, 3),
    "coarsest": Layer(64, 64, 3, 2),
    "up": Layer(64, 4 * 32, relu=False),
    "merged": Layer(32, 32, 3),
    "maps": Layer(32, 4 * MAPS, relu=False),
    "centre": Layer(4 * 4 * 32, 256, relu=False),
    "whole": Layer(4 * 4 * 64, 256),
    "summary": Layer(256, 256),
    "scene": Layer(256, SCENE_SIZE, relu=False),
    "latent": Layer(256, LATENT_SIZE, relu=False),
    "move": Layer(len(MOVES), 160, relu=False),
    "predictor_in": Layer(LATENT_SIZE, 160),
    "predictor": Layer(160, 160),
    "predictor_out": Layer(160, LATENT_SIZE, relu=False),
    "policy_in": Layer(LATENT_SIZE, 128),
    "policy": Layer(128, 128),
    "policy_out": Layer(128, len(MOVES), relu=False),
}


class Network:
    def __init__(self, layer: Callable[..., Array]) -> None:
        """`layer(name, x, plus=None)` applies a layer to channels-last `x`, adding `plus` before its ReLU."""
        self._layer = layer

    def features(self, frames: Array) -> tuple[Array, Array]:
        """From float [n, 64, 64, 3] pixels to the maps [n, 32, 32, MAPS] and a summary of each frame."""
        layer, n = self._layer, len(frames)
        # The root spreads out the dark values, in which caves and the shade of trees are drawn.
        fine = layer("fine", layer("fine_in", layer("stem", frames**0.5 - 9)))
        coarse = layer("coarse", layer("coarse_in", fine))
        merged = layer("merged", fine + _unfold(layer("up", coarse)))
        # Aiming needs the pixels around the crosshair in more detail than the coarse layers keep.
        centre = layer("centre", merged[:, 6:10, 6:10].reshape(n, -1))
        summary = layer("summary", layer("whole", layer("coarsest", coarse).reshape(n, -1), centre))
        return _unfold(layer("maps", merged)), summary

    def read(self, summary: Array) -> tuple[Array, Array]:
        """The scene's readouts, and the latent."""
        return self._layer("scene", summary), self._layer("latent", summary)

    def predict(self, latents: Array, moves: Array) -> Array:
        """The latents after one-hot `moves`."""
        layer = self._layer
        hidden = layer("predictor", layer("predictor_in", latents, layer("move", moves)))
        return latents + layer("predictor_out", hidden)

    def propose(self, latents: Array) -> Array:
        """The proposal policy's logits."""
        return self._layer("policy_out", self._layer("policy", self._layer("policy_in", latents)))


def goal_distance(latents: Array, centroid: Array) -> Array:
    """Training shapes the latent so that this is log(1 + moves until the next log)."""
    return 2 * (((latents - centroid) ** 2).mean(-1) + 1e-4) ** 0.5


def _unfold(x: Array) -> Array:
    """Twice the rows and columns, from four times the channels."""
    n, size = x.shape[:2]
    return x.reshape(n, size, size, 2, -1).swapaxes(2, 3).reshape(n, 2 * size, 2 * size, -1)


def tensor(tensors: Tensors, name: str, *shape: int) -> Floats:
    if tensors[name].shape != shape:
        raise ValueError(f"{name} has the shape {tensors[name].shape}, not {shape}")
    return tensors[name].astype(np.float32)


class NumpyLayers:
    """Runs the trained layers, so that the daemon needs no torch."""

    def __init__(self, tensors: Tensors) -> None:
        self._layers = {name: (layer, *_matrix(tensors, name, layer)) for name, layer in LAYERS.items()}

    def __call__(self, name: str, x: Floats, plus: Floats | None = None) -> Floats:
        layer, weight, bias = self._layers[name]
        if layer.kernel:
            x = _patches(x, layer)
        y: Floats = (x.reshape(-1, len(weight)) @ weight).reshape(*x.shape[:-1], -1)
        y += bias
        if plus is not None:
            y += plus
        return np.maximum(y, 0, out=y) if layer.relu else y


def _matrix(tensors: Tensors, name: str, layer: Layer) -> tuple[Floats, Floats]:
    """A layer as one matrix and bias, with its batch norm folded in."""
    inputs, outputs, kernel, _, _ = layer
    if not kernel:
        weight = tensor(tensors, f"layers.{name}.weight", outputs, inputs)
        return weight.T.copy(), tensor(tensors, f"layers.{name}.bias", outputs)
    parts = ("weight", "bias", "running_mean", "running_var")
    gain, bias, mean, variance = (tensor(tensors, f"norms.{name}.{part}", outputs) for part in parts)
    scale = gain / np.sqrt(variance + NORM_EPSILON)
    weight = tensor(tensors, f"layers.{name}.weight", outputs, inputs, kernel, kernel)
    matrix = weight.transpose(2, 3, 1, 0).reshape(-1, outputs) * scale
    return np.ascontiguousarray(matrix), bias - mean * scale


def _patches(x: Floats, layer: Layer) -> Floats:
    n, size, _, channels = x.shape
    padded = np.zeros((n, size + 2, size + 2, channels), np.float32)
    padded[:, 1:-1, 1:-1] = x
    frame, row, across, value = padded.strides
    out = size // layer.stride
    shape = (n, out, out, layer.kernel, layer.kernel * channels)
    strides = (frame, row * layer.stride, across * layer.stride, row, value)
    return np.ndarray(shape, np.float32, padded, strides=strides).reshape(n, out, out, -1)
