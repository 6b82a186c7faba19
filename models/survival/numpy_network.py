"""Runs the trained network in numpy, so that the daemon needs no torch."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.models.kinds import Tensors
from agentd.models.survival.network import LAYERS, Layer

Floats: TypeAlias = NDArray[np.float32]
NORM_EPSILON = 1e-5


def tensor(tensors: Tensors, name: str, *shape: int) -> Floats:
    if tensors[name].shape != shape:
        raise ValueError(f"{name} has the shape {tensors[name].shape}, not {shape}")
    return tensors[name].astype(np.float32)


class NumpyLayers:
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
    gain, bias, mean, variance = (
        tensor(tensors, f"norms.{name}.{part}", outputs)
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / np.sqrt(variance + NORM_EPSILON)
    weight = tensor(tensors, f"layers.{name}.weight", outputs, inputs, kernel, kernel)
    return np.ascontiguousarray(
        weight.transpose(2, 3, 1, 0).reshape(-1, outputs) * scale
    ), bias - mean * scale


def _patches(x: Floats, layer: Layer) -> Floats:
    n, size, _, channels = x.shape
    padded = np.zeros((n, size + 2, size + 2, channels), np.float32)
    padded[:, 1:-1, 1:-1] = x
    frame, row, across, value = padded.strides
    out = size // layer.stride
    shape = (n, out, out, layer.kernel, layer.kernel * channels)
    strides = (frame, row * layer.stride, across * layer.stride, row, value)
    return np.ndarray(shape, np.float32, padded, strides=strides).reshape(n, out, out, -1)
