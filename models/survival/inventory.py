"""Learned inventory dynamics: the next state is `state + g(state, command)`.

A state is the items' counts and whether each station is at hand. `g` is a learned effect for each command,
times a learned gate that closes when something is lacking. Nothing here knows a recipe.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from agentd.models.kinds import Tensors
from agentd.models.survival.names import LEVELS, RELEASED, TrainedNames, rearranged
from agentd.models.survival.network import Floats, tensor

_WEIGHTS = ("effects", "lacks", "any_of", "none_of")


def lacking(states: Any) -> Floats:
    """For each part and each level, 1 if the count is below it."""
    return (np.asarray(states)[..., None] <= np.arange(LEVELS)).reshape(len(states), -1).astype(np.float32)


class InventoryDynamics(NamedTuple):
    """Holds numpy arrays in play, and torch tensors while it is fitted."""

    names: TrainedNames
    effects: Any
    lacks: Any
    """What each lack costs a command."""
    any_of: Any
    """Parts that can stand in for each other, as fuels do."""
    none_of: Any
    """What it costs to have none of those."""

    @classmethod
    def untrained(cls, names: TrainedNames = RELEASED) -> Self:
        return cls(names, *(np.zeros(shape, np.float32) for shape in _shapes(names).values()))

    @classmethod
    def load(cls, tensors: Tensors, names: TrainedNames) -> Self:
        return cls(names, *(tensor(tensors, name, *shape) for name, shape in _shapes(names).items()))

    def tensors(self) -> Tensors:
        return {f"inventory.{name}": getattr(self, name) for name in _WEIGHTS}

    def renamed(self, names: TrainedNames) -> Self:
        """What it knows of these names. It expects nothing of a new command, and ignores a new item."""
        return self.load(rearranged(self.tensors(), self.names, names, {}), names)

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


def _shapes(names: TrainedNames) -> dict[str, list[int]]:
    axes = names.axes()
    return {key: [*map(len, axes[key].values())] for key in (f"inventory.{name}" for name in _WEIGHTS)}
