"""The `survival` model: all that the survival skills have learned, and what it makes of a frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentd.models.kinds import ModelKind, Tensors
from agentd.models.survival import names
from agentd.models.survival.inventory import InventoryDynamics
from agentd.models.survival.names import MAP_SIZE, MOVES, TrainedNames, rearranged
from agentd.models.survival.network import LATENT_SIZE, Floats, Network, NumpyLayers, goal_distance, tensor
from agentd.worlds.survival import FRAME_SIZE

ARCHITECTURE = 1
_NEVER = {f"layers.{name}.bias": -1e4 for name in ("maps", "scene", "policy_out")}
"""A model never sees, or proposes, something that it was not trained with."""
_ONE_HOT = np.eye(len(MOVES), dtype=np.float32)

ON_TRUNK, FAINT_TRUNK = 0.3, 0.25
"""The chances from which the crosshair counts as on a trunk, and a pixel as part of one."""
LEAST_TRUNK = 1.0
"""In map pixels. Less than this is a speck."""
LEAST_WATER, WATER_WITHIN = 6.0, 4.0
MIDDLE = slice(MAP_SIZE // 2 - 1, MAP_SIZE // 2 + 1)
STRAIGHT_ON = slice(MAP_SIZE // 2 - 3, MAP_SIZE // 2 + 3)


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


@dataclass(frozen=True)
class Percept:
    """What the encoder makes of one frame. Skills, conditions and `agentd see` all read this."""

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
        return names.TARGETS[self.scene[: names.RANGE_AT].argmax()]

    @cached_property
    def range(self) -> float:
        """The blocks from the eye to whatever is under the crosshair."""
        return math.expm1(min(self.scene[names.RANGE_AT], 10))

    @cached_property
    def flags(self) -> dict[str, float]:
        return dict(
            zip(names.FLAGS, sigmoid(self.scene[names.FLAGS_AT : names.HAZARDS_AT]).tolist(), strict=True)
        )

    @cached_property
    def hazards(self) -> dict[str, Floats]:
        """Each hazard's chance along each of `BEARINGS`."""
        chances = sigmoid(self.scene[names.HAZARDS_AT :]).reshape(len(names.HAZARDS), -1)
        return dict(zip(names.HAZARDS, chances, strict=True))

    @cached_property
    def depth(self) -> Floats:
        """Along the gaze, in blocks."""
        return np.expm1(np.minimum(self.maps[..., -1], 5))

    def mask(self, name: str) -> Floats:
        return sigmoid(self.maps[..., names.MASKS.index(name)])

    def at_crosshair(self, name: str) -> float:
        return float(self.mask(name)[MIDDLE, MIDDLE].mean())

    @property
    def aimed(self) -> bool:
        return self.target == "log" or self.at_crosshair("trunk") > ON_TRUNK

    @property
    def trunk_column(self) -> int | None:
        """The frame's column of the trunk that shows most."""
        mask = self.mask("trunk")
        heights = np.where(mask > FAINT_TRUNK, mask, 0).sum(0)
        nearby = np.convolve(heights, [0.5, 1, 1, 1, 0.5], "same")
        if nearby.max() < LEAST_TRUNK:
            return None
        runs = np.cumsum(nearby < nearby.max() / 3)
        weights = heights * (runs == runs[nearby.argmax()])
        return round(float(weights @ (2 * np.arange(MAP_SIZE) + 0.5) / weights.sum()))

    @property
    def water_ahead(self) -> bool:
        near = self.depth[:, STRAIGHT_ON] < WATER_WITHIN
        return bool(((self.mask("water")[:, STRAIGHT_ON] > 0.5) & near).sum() >= LEAST_WATER)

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


def settings_for(trained: TrainedNames) -> dict[str, Any]:
    """What the manifest says of weights that are laid out by these names."""
    return {"architecture": ARCHITECTURE, "names": msgspec.to_builtins(trained)}


def names_in(settings: Mapping[str, Any]) -> TrainedNames:
    if settings.get("architecture", ARCHITECTURE) != ARCHITECTURE:
        raise ValueError(f"this agentd runs architecture {ARCHITECTURE}, not {settings['architecture']!r}")
    return msgspec.convert(settings.get("names", {}), TrainedNames)


class SurvivalModel:
    def __init__(self, tensors: Tensors, settings: Mapping[str, Any]) -> None:
        self.trained_with = names_in(settings)
        current = self.trained_with.with_current_tables()
        tensors = rearranged(tensors, self.trained_with, current, _NEVER)
        self.network = Network(NumpyLayers(tensors))
        self.centroid = tensor(tensors, "centroid", LATENT_SIZE)
        self.inventory = InventoryDynamics.load(tensors, current)

    def perceive(self, frame: NDArray[np.uint8]) -> Percept:
        maps, summary = self.network.features(frame[None].astype(np.float32))
        scene, latent = self.network.read(summary)
        return Percept(maps[0], scene[0], latent[0], float(goal_distance(latent[0], self.centroid)))

    def imagine(self, latents: Floats, moves: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """The latents that the moves lead to, and their distances to the centroid."""
        following = self.network.predict(latents, _ONE_HOT[moves])
        return following, goal_distance(following, self.centroid)


def _trial(model: SurvivalModel) -> list[Any]:
    percept = model.perceive(np.full((FRAME_SIZE, FRAME_SIZE, 3), 100, np.uint8))
    latents = percept.latent[None]
    future = model.imagine(latents, model.network.propose(latents).argmax(1))
    changes = model.inventory.changes([model.inventory.names.state_of({"log": 1}, {})])
    return [percept.maps, percept.scene, *future, changes]


KIND = ModelKind("survival", SurvivalModel, _trial)
