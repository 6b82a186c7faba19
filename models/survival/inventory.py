"""Learned inventory dynamics: the next state is `state + g(state, command)`.

A state is the 18 counts and the latent's two station readouts. `g` is a learned effect for each command,
times a learned gate that closes when something is lacking. Nothing here knows a recipe.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from agentd.models.kinds import Tensors
from agentd.models.survival.numpy_network import Floats, tensor
from agentd.models.survival.readouts import STATIONS
from agentd.worlds import survival
from agentd.worlds.survival import ITEMS

COMMANDS = tuple(
    (verb, item) for verb, items in survival.COMMANDS.items() if verb != "equip" for item in items
)
PARTS = (*ITEMS, *(f"{station} at hand" for station in STATIONS))
LEVELS = 12
"""The gate tells counts apart up to this."""
SHAPES = {
    "effects": (len(COMMANDS), len(PARTS)),
    "lacks": (len(COMMANDS), len(PARTS) * LEVELS),
    "any_of": (len(COMMANDS), len(PARTS) * LEVELS),
    "none_of": (len(COMMANDS),),
}


def state_of(inventory: Mapping[str, int], stations: Mapping[str, float]) -> tuple[int, ...]:
    return (
        *(inventory.get(item, 0) for item in ITEMS),
        *(int(stations.get(name, 0) > 0.5) for name in STATIONS),
    )


def lacking(states: Any) -> Floats:
    """For each part and each level, 1 if the count is below it."""
    return (np.asarray(states)[..., None] <= np.arange(LEVELS)).reshape(len(states), -1).astype(np.float32)


class InventoryDynamics(NamedTuple):
    """Holds numpy arrays in play, and torch tensors while it is fitted."""

    effects: Any
    lacks: Any
    """What each lack costs a command."""
    any_of: Any
    """Parts that can stand in for each other, as fuels do."""
    none_of: Any
    """What it costs to have none of those."""

    @classmethod
    def untrained(cls) -> Self:
        return cls(**{name: np.zeros(shape, np.float32) for name, shape in SHAPES.items()})

    @classmethod
    def load(cls, tensors: Tensors) -> Self:
        return cls(**{name: tensor(tensors, f"inventory.{name}", *shape) for name, shape in SHAPES.items()})

    def tensors(self) -> Tensors:
        return {f"inventory.{name}": value for name, value in self._asdict().items()}

    def hindrance(self, lacks: Any) -> Any:
        """Minus the log of each command's gate, from `lacking(states)`."""
        return lacks @ self.lacks.T + self.none_of * ((1 - lacks) @ self.any_of.T == 0)

    def gates(self, states: Any) -> Floats:
        gates: Floats = np.exp(-self.hindrance(lacking(states)))
        return gates

    def works(self, states: Any) -> NDArray[np.bool_]:
        """A command does all of its effect or none, so the prediction is the likelier of the two."""
        return self.gates(states) > 0.5

    def changes(self, states: Any) -> Floats:
        """`g` for every state and command: [states, commands, parts]."""
        changes: Floats = self.works(states)[..., None] * self.effects
        return changes
