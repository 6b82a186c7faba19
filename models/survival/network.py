"""The visual world model: encoder, perception head, predictor and proposal policy.

The wiring is written once, for any array type. Training gives it torch layers, and the daemon numpy ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from agentd.models.survival.moves import MOVES
from agentd.models.survival.readouts import MASKS, SCENE_SIZE

Array: TypeAlias = Any
LATENT_SIZE = 48
MAPS = len(MASKS) + 1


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
        return latents + layer(
            "predictor_out", layer("predictor", layer("predictor_in", latents, layer("move", moves)))
        )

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
