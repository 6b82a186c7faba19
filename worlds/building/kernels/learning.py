"""A learner's view of building, for many sites at once: observations, the action mask and the reward.

Blocks are numbered by type, from 1. `tops` and `goals` hold each column's built and wanted height.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.rules import DX, DZ, NOWHERE, Grid, Pose

Numbers = NDArray[np.int64]
Heights = NDArray[np.int16]

RUNNING, FINISHED, LEFT_SITE = range(3)
ATTACK_PITCH = 60

# The map's rings widen with distance. The last takes in everything out to _MAP_RADIUS.
_RING_STARTS = (1, 2, 3, 4, 6, 9)
_MAP_RADIUS = 32
_OFFSETS = np.arange(-_MAP_RADIUS, _MAP_RADIUS + 1)
_BINS = len(_RING_STARTS) + np.sign(_OFFSETS) * np.searchsorted(_RING_STARTS, abs(_OFFSETS), side="right")
MAP_SIDE = 2 * len(_RING_STARTS) + 1
MAP_CHANNELS = 5
"""A column's next missing block is far below, just below, level with or above the feet; it is a step high."""


class Sites(NamedTuple):
    grids: Grid
    wanted: Grid
    tops: Heights
    goals: Heights
    poses: Numbers
    errors: Numbers
    """How many cells differ from the blueprint."""
    last_actions: Numbers


class View(NamedTuple):
    width: int
    height: int
    block_types: int
    coarse_map: bool
    mask: bool
    place_depth: int


class Pay(NamedTuple):
    step: float
    distance: float
    facing: float
    correct: float
    extra: float
    leave: float
    complete: float


@inline
def pose_of(sites: Sites, index: int) -> Pose:
    return sites.poses[index, 0], sites.poses[index, 1], sites.poses[index, 2], sites.poses[index, 3]


@kernel
def step(
    sites: Sites, view: View, pay: Pay, actions: Numbers, rewards: NDArray[np.float32], outcomes: Numbers
) -> None:
    """Actions are forward, left, right, one `place` for each block type, and then `break`."""
    for index, action in enumerate(actions):
        grid, wanted = sites.grids[index], sites.wanted[index]
        block = action - rules.PLACE + 1
        verb = rules.BREAK if block > view.block_types else min(action, rules.PLACE)
        pose, cell, before = rules.apply(
            grid, pose_of(sites, index), verb, ATTACK_PITCH, block, view.place_depth
        )
        sites.poses[index], sites.last_actions[index] = pose, action
        reward = pay.step
        if cell != NOWHERE:
            x, _, z = cell
            now = int(grid[cell])
            sites.errors[index] += int(now != wanted[cell]) - int(before != wanted[cell])
            top = 0
            while rules.solid(grid, x, top, z):
                top += 1
            sites.tops[index, x, z] = top
            worth = pay.correct if (now or before) == wanted[cell] else pay.extra
            reward += worth if now else -worth
        if not rules.on_site(grid, pose[0], pose[2]):
            rewards[index], outcomes[index] = pay.leave, LEFT_SITE
        elif sites.errors[index] == 0:
            rewards[index], outcomes[index] = pay.complete, FINISHED
        else:
            shaping = _shaping(grid, wanted, sites.tops[index], sites.goals[index], pose, pay)
            rewards[index], outcomes[index] = reward + shaping, RUNNING


@inline
def _shaping(grid: Grid, wanted: Grid, tops: Heights, goals: Heights, pose: Pose, pay: Pay) -> float:
    x, y, z, facing = pose
    ahead = x + DX[facing], y, z + DZ[facing]
    reward = pay.facing if rules.inside(grid, ahead) and wanted[ahead] and not grid[ahead] else 0.0
    if pay.distance:
        nearest = diagonal = grid.shape[0] ** 2 + grid.shape[1] ** 2 + grid.shape[2] ** 2
        for column_x in range(grid.shape[0]):
            for column_z in range(grid.shape[2]):
                top, goal = tops[column_x, column_z], goals[column_x, column_z]
                level = min(max(y, top), goal - 1)
                squared = (column_x - x) ** 2 + (level - y) ** 2 + (column_z - z) ** 2
                nearest = min(nearest, squared if top < goal else diagonal)
        reward += pay.distance * (1 - math.sqrt(nearest / diagonal) ** 0.4)
    return reward


@kernel
def observe(sites: Sites, view: View, observations: NDArray[np.uint8], allowed: NDArray[np.bool_]) -> None:
    """A row is the window, as [across, up, ahead, channel], and then the map, as [across, ahead, channel]."""
    observations.fill(0)
    allowed[:] = True
    for index in range(len(observations)):
        grid, wanted, pose = sites.grids[index], sites.wanted[index], pose_of(sites, index)
        if not rules.on_site(grid, pose[0], pose[2]):
            continue
        used = _window(grid, wanted, pose, view, observations[index])
        if view.coarse_map:
            _coarse_map(sites.tops[index], sites.goals[index], pose, observations[index, used:])
        if view.mask:
            _mask(grid, wanted, sites.tops[index], sites.goals[index], pose, view, allowed[index])
            allowed[index, rules.LEFT] = sites.last_actions[index] != rules.RIGHT
            allowed[index, rules.RIGHT] = sites.last_actions[index] != rules.LEFT


@inline
def _window(grid: Grid, wanted: Grid, pose: Pose, view: View, out: NDArray[np.uint8]) -> int:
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
                plan = built = kinds - 1
                if 0 <= cell_x < size_x and 0 <= cell_z < size_z and level >= 0:
                    plan = built = 0
                    if level < size_y:
                        plan, built = wanted[cell_x, level, cell_z], grid[cell_x, level, cell_z]
                out[at + plan] = out[at + kinds + built] = 1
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
    grid: Grid, wanted: Grid, tops: Heights, goals: Heights, pose: Pose, view: View, out: NDArray[np.bool_]
) -> None:
    """Drop one block at most. Lay only wanted blocks, and none two above an unfinished neighbour."""
    x, y, z, _ = after = rules.moved(grid, pose, rules.FORWARD)
    out[rules.FORWARD] = after != pose and rules.on_site(grid, x, z) and y >= pose[1] - 1
    out[rules.PLACE :] = False
    x, y, z = cell = rules.dropped(grid, pose, view.place_depth)
    if cell == NOWHERE or not wanted[cell]:
        return
    for way in range(4):
        beside = x + DX[way], z + DZ[way]
        if rules.on_site(grid, beside[0], beside[1]) and tops[beside] < min(y, goals[beside]):
            return
    out[rules.PLACE + wanted[cell] - 1] = True
