"""A batch of building sites as a learner sees them."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentd.worlds.building.kernels import learning, rules


class Senses(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a learner sees and may do."""

    window: tuple[Annotated[int, msgspec.Meta(ge=1, le=31)], Annotated[int, msgspec.Meta(ge=1, le=15)]] = (
        7,
        3,
    )
    """The width and height of the box round the agent, both odd."""
    block_types: Annotated[int, msgspec.Meta(ge=1, le=32)] = 1
    """With 1, every material looks alike and the blueprint says which to place."""
    coarse_map: bool = True
    mask: bool = True
    attack: bool = False
    """An action that breaks the block ahead."""

    def __post_init__(self) -> None:
        if not all(side % 2 for side in self.window):
            raise ValueError("the window's sides must be odd, so that the agent is at its centre")

    @property
    def window_shape(self) -> tuple[int, int, int, int]:
        width, height = self.window
        return width, height, width, 2 * (self.block_types + 2)

    @property
    def window_size(self) -> int:
        return int(np.prod(self.window_shape))

    @property
    def map_size(self) -> int:
        return learning.MAP_SIDE**2 * learning.MAP_CHANNELS * self.coarse_map

    @property
    def actions(self) -> int:
        return rules.PLACE + self.block_types + self.attack


class Rewards(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults are those of Collabuilder's plain network."""

    step: float = -0.002
    distance: float = 0.001
    """Times a number that rises from 0 to 1 as the nearest missing block gets closer."""
    facing: float = 0.001
    """For facing a wanted, empty cell at the height of the feet."""
    correct: float = 0.5
    extra: float = -0.5
    leave: float = -1.0
    complete: float = 1.0


def stack_heights(present: NDArray[np.bool_]) -> NDArray[np.int16]:
    """How many cells of each column are present, from the ground up to the first gap."""
    return np.asarray(np.logical_and.accumulate(present, axis=1).sum(axis=1), np.int16)


class SiteBatch:
    """`step` fills `rewards` and `outcomes`, and `observe` fills `observations` and `allowed`, in place."""

    def __init__(
        self, count: int, size: tuple[int, int, int], senses: Senses, rewards: Rewards, place_depth: int = 4
    ) -> None:
        grids, heights = (count, *size), (count, size[0], size[2])
        self.sites = learning.Sites(
            grids=np.zeros(grids, np.uint16),
            wanted=np.zeros(grids, np.uint16),
            tops=np.zeros(heights, np.int16),
            goals=np.zeros(heights, np.int16),
            poses=np.zeros((count, 4), np.int64),
            errors=np.zeros(count, np.int64),
            last_actions=np.zeros(count, np.int64),
        )
        self.view = learning.View(
            *senses.window, senses.block_types, senses.coarse_map, senses.mask, place_depth
        )
        self._pay = learning.Pay(
            **{key: float(value) for key, value in msgspec.structs.asdict(rewards).items()}
        )
        self.observations = np.zeros((count, senses.window_size + senses.map_size), np.uint8)
        self.allowed = np.ones((count, senses.actions), np.bool_)
        self.rewards = np.zeros(count, np.float32)
        self.outcomes = np.zeros(count, np.int64)

    def load(
        self, index: int, wanted: rules.Grid, pose: rules.Pose = (0, 0, 0, 0), built: rules.Grid | None = None
    ) -> None:
        """Start one site afresh. Block numbers above the number of types wrap round."""
        sites = self.sites
        sites.wanted[index] = self._types(wanted)
        sites.grids[index] = 0 if built is None else self._types(built)
        sites.goals[index] = stack_heights(wanted != 0)
        sites.tops[index] = stack_heights(sites.grids[index] != 0)
        sites.poses[index], sites.last_actions[index] = pose, rules.FORWARD
        sites.errors[index] = np.count_nonzero(sites.grids[index] != sites.wanted[index])

    def step(self, actions: NDArray[np.int64]) -> None:
        learning.step(self.sites, self.view, self._pay, actions, self.rewards, self.outcomes)

    def observe(self) -> None:
        learning.observe(self.sites, self.view, self.observations, self.allowed)

    def _types(self, grid: rules.Grid) -> rules.Grid:
        return np.where(grid, (grid - 1) % self.view.block_types + 1, 0).astype(np.uint16)
