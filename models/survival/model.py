"""The `survival` model: everything that the survival skills have learned, as one version."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentd.models.kinds import ModelKind, Tensors
from agentd.models.survival.inventory import InventoryDynamics, state_of
from agentd.models.survival.moves import MOVES
from agentd.models.survival.network import LATENT_SIZE, Network, goal_distance
from agentd.models.survival.numpy_network import Floats, NumpyLayers, tensor
from agentd.models.survival.percept import Percept
from agentd.worlds.survival import FRAME_SIZE

ARCHITECTURE = 1
SETTINGS = {"architecture": ARCHITECTURE}
_ONE_HOT = np.eye(len(MOVES), dtype=np.float32)


class SurvivalModel:
    def __init__(self, tensors: Tensors, settings: Mapping[str, Any] = SETTINGS) -> None:
        if settings.get("architecture", ARCHITECTURE) != ARCHITECTURE:
            raise ValueError(
                f"this agentd runs architecture {ARCHITECTURE}, not {settings['architecture']!r}"
            )
        self.network = Network(NumpyLayers(tensors))
        self.centroid = tensor(tensors, "centroid", LATENT_SIZE)
        self.inventory = InventoryDynamics.load(tensors)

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
    return [percept.maps, percept.scene, *future, model.inventory.changes([state_of({"log": 1}, {})])]


KIND = ModelKind("survival", SurvivalModel, _trial)
