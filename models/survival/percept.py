"""What the encoder makes of one frame. Skills, conditions and `agentd see` all read this."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from agentd.models.survival.numpy_network import Floats
from agentd.models.survival.readouts import (
    FLAGS,
    FLAGS_AT,
    HAZARDS,
    HAZARDS_AT,
    MAP_SIZE,
    MASKS,
    RANGE_AT,
    TARGETS,
)

LEAST_TRUNK = 1.0
"""In map pixels. Less than this is a speck."""
LEAST_WATER, WATER_WITHIN = 6.0, 4.0
MIDDLE = slice(MAP_SIZE // 2 - 1, MAP_SIZE // 2 + 1)
AHEAD = slice(MAP_SIZE // 2 - 3, MAP_SIZE // 2 + 3)


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


@dataclass(frozen=True)
class Percept:
    maps: Floats
    scene: Floats
    latent: Floats
    goal_distance: float
    """From the latent to the "log obtained" centroid."""

    @property
    def moves_to_log(self) -> float:
        return math.expm1(min(self.goal_distance, 10))

    @cached_property
    def target(self) -> str:
        """What the crosshair is on, within reach."""
        return TARGETS[self.scene[:RANGE_AT].argmax()]

    @cached_property
    def range(self) -> float:
        """The blocks from the eye to whatever is under the crosshair."""
        return math.expm1(min(self.scene[RANGE_AT], 10))

    @cached_property
    def flags(self) -> dict[str, float]:
        return dict(zip(FLAGS, sigmoid(self.scene[FLAGS_AT:HAZARDS_AT]).tolist(), strict=True))

    @cached_property
    def hazards(self) -> dict[str, Floats]:
        """Each hazard's chance along each of `BEARINGS`."""
        return dict(zip(HAZARDS, sigmoid(self.scene[HAZARDS_AT:]).reshape(len(HAZARDS), -1), strict=True))

    @cached_property
    def depth(self) -> Floats:
        """Along the gaze, in blocks."""
        return np.expm1(np.minimum(self.maps[..., -1], 5))

    def mask(self, name: str) -> Floats:
        return sigmoid(self.maps[..., MASKS.index(name)])

    @property
    def aimed(self) -> bool:
        return self.target == "log" or bool(self.mask("trunk")[MIDDLE, MIDDLE].mean() > 0.3)

    @property
    def trunk_column(self) -> int | None:
        """The frame's column of the trunk that shows most."""
        mask = self.mask("trunk")
        heights = np.where(mask > 0.25, mask, 0).sum(0)
        nearby = np.convolve(heights, [0.5, 1, 1, 1, 0.5], "same")
        if nearby.max() < LEAST_TRUNK:
            return None
        runs = np.cumsum(nearby < nearby.max() / 3)
        weights = heights * (runs == runs[nearby.argmax()])
        return round(float(weights @ (2 * np.arange(MAP_SIZE) + 0.5) / weights.sum()))

    @property
    def water_ahead(self) -> bool:
        near = self.depth[:, AHEAD] < WATER_WITHIN
        return bool(((self.mask("water")[:, AHEAD] > 0.5) & near).sum() >= LEAST_WATER)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return {
            "aimed": self.aimed,
            "trunk_column": self.trunk_column,
            "water_ahead": self.water_ahead,
            "target": self.target,
            "range": round(self.range, 2),
            "centroid_distance": round(self.goal_distance, 3),
        }
