"""Many sites at once as a learner sees them, in `agentd/Build-v0` and in the builder's training and play.

Blocks are numbered by type, from 1. `tops` and `goals` hold each column's built and wanted height.
"""

import math
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.rules import DX, DZ, NOWHERE, Cell, Grid, Pose
from agentd.worlds.building.verbs import DEFAULT_PLACE_DEPTH

Numbers = NDArray[np.int64]
Heights = NDArray[np.int16]
Floats = NDArray[np.float32]
_Width = Annotated[int, msgspec.Meta(ge=1, le=31)]
_Height = Annotated[int, msgspec.Meta(ge=1, le=15)]

RUNNING, FINISHED, LEFT_SITE = range(3)
FORWARD, LEFT, RIGHT, PLACE = range(4)
"""The first actions. There is a `place` for each block type, and then `break`."""
MOVES = np.array([rules.FORWARD, rules.LEFT, rules.RIGHT], np.int8)
"""The verbs of the actions before `place`."""
ATTACK_PITCH = 60
_NEARNESS_POWER = 0.4

# The map's rings widen with distance. The last takes in everything out to _MAP_RADIUS.
_RING_STARTS = (1, 2, 3, 4, 6, 9)
_MAP_RADIUS = 32
_OFFSETS = np.arange(-_MAP_RADIUS, _MAP_RADIUS + 1)
_BINS = len(_RING_STARTS) + np.sign(_OFFSETS) * np.searchsorted(_RING_STARTS, abs(_OFFSETS), side="right")
MAP_SIDE = 2 * len(_RING_STARTS) + 1


class Names(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What each action means, and each channel of the window and of the map, in order."""

    verbs: tuple[str, ...]
    window: tuple[str, ...]
    map: tuple[str, ...]


NAMES = Names(
    verbs=("forward", "left", "right", "place", "break"),
    window=("wanted_air", "wanted_block", "wanted_edge", "built_air", "built_block", "built_edge"),
    # Where a column's next missing block is, from the feet, and whether its top is within a step of them.
    map=("missing_far_below", "missing_below", "missing_level", "missing_above", "within_a_step"),
)
"""As the kernels below lay them out."""
MAP_CHANNELS = len(NAMES.map)
MAP_SHAPE = MAP_SIDE, MAP_SIDE, MAP_CHANNELS


class Senses(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a learner sees and may do."""

    window: tuple[_Width, _Height] = (7, 3)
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
        return math.prod(self.window_shape)

    @property
    def map_size(self) -> int:
        return math.prod(MAP_SHAPE) * self.coarse_map

    @property
    def size(self) -> int:
        return self.window_size + self.map_size

    @property
    def actions(self) -> int:
        return PLACE + self.block_types + self.attack

    def spell_out(self, names: Names | None = None) -> Names:
        """Those of `names`, or of today's, that these senses use, with a number for each block type."""
        names = names or NAMES

        def by_type(name: str) -> list[str]:
            is_repeated = self.block_types > 1 and name.endswith(("place", "block"))
            return [f"{name}_{n + 1}" for n in range(self.block_types)] if is_repeated else [name]

        verbs = (each for verb in names.verbs if verb != "break" or self.attack for each in by_type(verb))
        window = (each for name in names.window for each in by_type(name))
        return Names(tuple(verbs), tuple(window), names.map if self.coarse_map else ())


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


class Sites(NamedTuple):
    grids: Grid
    wanted: Grid
    tops: Heights
    goals: Heights
    poses: Numbers
    errors: Numbers
    """How many cells differ from the blueprint."""
    last_actions: Numbers


class _View(NamedTuple):
    """`Senses` in a form that kernels take."""

    width: int
    height: int
    block_types: int
    coarse_map: bool
    mask: bool
    depth: int


class SiteBatch:
    """`step` fills `rewards` and `outcomes`, and `observe` fills `observations` and `allowed`, in place."""

    def __init__(
        self, count: int, size: Cell, senses: Senses, rewards: Rewards, place_depth: int = DEFAULT_PLACE_DEPTH
    ) -> None:
        grids, heights = (count, *size), (count, size[0], size[2])
        self.sites = Sites(
            grids=np.zeros(grids, np.uint16),
            wanted=np.zeros(grids, np.uint16),
            tops=np.zeros(heights, np.int16),
            goals=np.zeros(heights, np.int16),
            poses=np.zeros((count, 4), np.int64),
            errors=np.zeros(count, np.int64),
            last_actions=np.zeros(count, np.int64),
        )
        self._view = _View(*senses.window, senses.block_types, senses.coarse_map, senses.mask, place_depth)
        fields = [(name, np.float64) for name in Rewards.__struct_fields__]
        self._worth: Any = np.array(msgspec.structs.astuple(rewards), fields)[()]  # Kernels take no struct.
        self.observations = np.zeros((count, senses.size), np.uint8)
        self.allowed = np.ones((count, senses.actions), np.bool_)
        self.rewards = np.zeros(count, np.float32)
        self.outcomes = np.zeros(count, np.int64)

    def load(self, index: int, wanted: Grid, pose: Pose = (0, 0, 0, 0), built: Grid | None = None) -> None:
        """Start one site afresh. Block numbers above the number of types wrap round."""
        sites = self.sites
        sites.wanted[index] = self._types(wanted)
        sites.grids[index] = 0 if built is None else self._types(built)
        sites.goals[index] = rules.grounded(wanted != 0).sum(axis=1)
        sites.tops[index] = rules.grounded(sites.grids[index] != 0).sum(axis=1)
        sites.poses[index], sites.last_actions[index] = pose, FORWARD
        sites.errors[index] = np.count_nonzero(sites.grids[index] != sites.wanted[index])

    def step(self, actions: NDArray[np.int64]) -> None:
        _step(self.sites, self._view, self._worth, actions, self.rewards, self.outcomes)

    def observe(self) -> None:
        _observe(self.sites, self._view, self.observations, self.allowed)

    def _types(self, grid: Grid) -> Grid:
        return np.where(grid, (grid - 1) % self._view.block_types + 1, 0).astype(np.uint16)


@inline
def pose_at(table: NDArray[np.integer], row: int) -> Pose:
    return int(table[row, 0]), int(table[row, 1]), int(table[row, 2]), int(table[row, 3])


@kernel
def _step(sites: Sites, view: _View, worth: Rewards, actions: Numbers, paid: Floats, ends: Numbers) -> None:
    for index, action in enumerate(actions):
        grid, wanted, pose = sites.grids[index], sites.wanted[index], pose_at(sites.poses, index)
        block = action - PLACE + 1
        verb = MOVES[action] if action < PLACE else rules.BREAK if block > view.block_types else rules.PLACE
        pose, cell, before = rules.apply(grid, pose, verb, ATTACK_PITCH, block, view.depth)
        sites.poses[index], sites.last_actions[index] = pose, action
        reward = worth.step
        if cell != NOWHERE:
            x, _, z = cell
            now = int(grid[cell])
            sites.errors[index] += int(now != wanted[cell]) - int(before != wanted[cell])
            top = 0
            while rules.solid(grid, x, top, z):
                top += 1
            sites.tops[index, x, z] = top
            placing = worth.correct if (now or before) == wanted[cell] else worth.extra
            reward += placing if now else -placing
        if not rules.on_site(grid, pose[0], pose[2]):
            paid[index], ends[index] = worth.leave, LEFT_SITE
        elif sites.errors[index] == 0:
            paid[index], ends[index] = worth.complete, FINISHED
        else:
            shaping = _shaping(grid, wanted, sites.tops[index], sites.goals[index], pose, worth)
            paid[index], ends[index] = reward + shaping, RUNNING


@inline
def _shaping(grid: Grid, wanted: Grid, tops: Heights, goals: Heights, pose: Pose, worth: Rewards) -> float:
    x, y, z, facing = pose
    ahead = x + DX[facing], y, z + DZ[facing]
    reward = worth.facing if rules.inside(grid, ahead) and wanted[ahead] and not grid[ahead] else 0.0
    if worth.distance:
        nearest = diagonal = grid.shape[0] ** 2 + grid.shape[1] ** 2 + grid.shape[2] ** 2
        for column_x in range(grid.shape[0]):
            for column_z in range(grid.shape[2]):
                top, goal = tops[column_x, column_z], goals[column_x, column_z]
                level = min(max(y, top), goal - 1)
                squared = (column_x - x) ** 2 + (level - y) ** 2 + (column_z - z) ** 2
                nearest = min(nearest, squared if top < goal else diagonal)
        reward += worth.distance * (1 - math.sqrt(nearest / diagonal) ** _NEARNESS_POWER)
    return reward


@kernel
def _observe(sites: Sites, view: _View, observations: NDArray[np.uint8], allowed: NDArray[np.bool_]) -> None:
    """A row is the window, as [across, up, ahead, channel], and then the map, as [across, ahead, channel]."""
    observations.fill(0)
    allowed[:] = True
    for index in range(len(observations)):
        grid, wanted, pose = sites.grids[index], sites.wanted[index], pose_at(sites.poses, index)
        if not rules.on_site(grid, pose[0], pose[2]):
            continue
        used = _window(grid, wanted, pose, view, observations[index])
        if view.coarse_map:
            _coarse_map(sites.tops[index], sites.goals[index], pose, observations[index, used:])
        if view.mask:
            _mask(grid, wanted, sites.tops[index], sites.goals[index], pose, view, allowed[index])
            allowed[index, LEFT] = sites.last_actions[index] != RIGHT
            allowed[index, RIGHT] = sites.last_actions[index] != LEFT


@inline
def _window(grid: Grid, wanted: Grid, pose: Pose, view: _View, out: NDArray[np.uint8]) -> int:
    """Each cell is one-hot over air, the block types and the edge: first in the blueprint, then as built."""
    x, y, z, facing = pose
    dx, dz = DX[facing], DZ[facing]
    size_x, size_y, size_z = grid.shape
    half, kinds = view.width // 2, view.block_types + 2
    at = 0
    for across in range(-half, half + 1):
        for level in range(y - view.height // 2, y + view.height // 2 + 1):
            for ahead in range(-half, half + 1):
                cell_x, cell_z = x + ahead * dx + across * dz, z + ahead * dz - across * dx
                planned = built = kinds - 1
                if 0 <= cell_x < size_x and 0 <= cell_z < size_z and level >= 0:
                    planned = built = 0
                    if level < size_y:
                        planned, built = wanted[cell_x, level, cell_z], grid[cell_x, level, cell_z]
                out[at + planned] = out[at + kinds + built] = 1
                at += 2 * kinds
    return at


@inline
def _coarse_map(tops: Heights, goals: Heights, pose: Pose, out: NDArray[np.uint8]) -> None:
    x, y, z, facing = pose
    dx, dz = DX[facing], DZ[facing]
    for east in range(max(-x, -_MAP_RADIUS), min(tops.shape[0] - x, _MAP_RADIUS + 1)):
        for south in range(max(-z, -_MAP_RADIUS), min(tops.shape[1] - z, _MAP_RADIUS + 1)):
            across, ahead = east * dz - south * dx, east * dx + south * dz
            at = (_BINS[across + _MAP_RADIUS] * MAP_SIDE + _BINS[ahead + _MAP_RADIUS]) * MAP_CHANNELS
            top = tops[x + east, z + south]
            if top < goals[x + east, z + south]:
                out[at + min(max(top - y + 2, 0), 3)] = 1
            if abs(top - y) <= 1:
                out[at + 4] = 1


@inline
def _mask(
    grid: Grid, wanted: Grid, tops: Heights, goals: Heights, pose: Pose, view: _View, out: NDArray[np.bool_]
) -> None:
    """Drop one block at most. Lay only wanted blocks, and none two above an unfinished neighbour."""
    x, y, z, _ = after = rules.moved(grid, pose, rules.FORWARD)
    out[FORWARD] = after != pose and rules.on_site(grid, x, z) and y >= pose[1] - 1
    out[PLACE:] = False
    x, y, z = cell = rules.dropped(grid, pose, view.depth)
    if cell == NOWHERE or not wanted[cell]:
        return
    for way in range(4):
        beside = x + DX[way], z + DZ[way]
        if rules.on_site(grid, beside[0], beside[1]) and tops[beside] < min(y, goals[beside]):
            return
    out[PLACE + wanted[cell] - 1] = True
