"""Batched training steps, and whole builds through `build.yaml`."""

import tempfile
import time
from pathlib import Path

import numpy as np

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.blueprints import Blueprint, save_schem
from agentd.worlds.building.generators import floor_plan
from agentd.worlds.building.kernels.batch import Rewards, Senses, SiteBatch
from agentd.worlds.building.verbs import DEFAULT_SIZE
from agentd.worlds.building.world import BuildingWorld
from benchmarks.figure import Figure

SITES, STEPS = 256, 1000
ROOM, STOREY, STOREYS = 8, 4, 3


def house(rooms_x: int, rooms_z: int) -> Blueprint:
    """Three storeys of rooms under a flat roof, with doorways in the inner walls and windows outside."""
    x, y, z = np.indices((rooms_x * ROOM + 1, STOREYS * STOREY + 1, rooms_z * ROOM + 1))
    wall = (x % ROOM == 0) | (z % ROOM == 0)
    outer = (x % x.max() == 0) | (z % z.max() == 0)
    opening = wall & ((x + z) % ROOM == ROOM // 2)
    cells = np.select(
        [
            y == y.max(),
            y % STOREY == 0,
            opening & outer & (y % STOREY == 2),
            outer,
            opening & (y % STOREY < 3),
            wall,
        ],
        [1, 2, 3, 4, 0, 5],
    )
    return Blueprint.from_cells(cells, ("air", "bricks", "oak_planks", "glass", "stone_bricks", "sandstone"))


def training_steps_per_second() -> float:
    random = np.random.default_rng(0)
    batch = SiteBatch(SITES, DEFAULT_SIZE, Senses(), Rewards())
    for index in range(SITES):
        batch.load(index, floor_plan(random, DEFAULT_SIZE, layers=4))
    spent = []
    for _ in range(STEPS + 1):
        actions = (random.random(batch.allowed.shape) * batch.allowed).argmax(axis=1)
        start = time.perf_counter()
        batch.step(actions if spent else np.ones_like(actions))
        batch.observe()
        spent.append(time.perf_counter() - start)
    return SITES * STEPS / sum(spent[1:])


def seconds_to_build(blueprint: Blueprint) -> float:
    """From the file to the finished site, with the default policy and the world in this process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "house.schem"
        save_schem(blueprint, path)
        start = time.perf_counter()
        result = play(load_tree("build.yaml", {"blueprint": str(path)}), BuildingWorld(), 0, Models())
    if result.status != "success":
        raise RuntimeError(f"the build failed: {result.reason}")
    return time.perf_counter() - start


def measure() -> list[Figure]:
    seconds_to_build(house(1, 1))  # Compiles.
    small, large = house(5, 5), house(16, 17)
    seconds = seconds_to_build(small)
    scaled = seconds_to_build(large) / seconds * (10 * small.blocks / large.blocks)
    return [
        Figure("Building: batched training steps", training_steps_per_second(), "steps/s", at_least=300_000),
        Figure(f"Building: a house of {small.blocks:,} blocks", seconds, "s", at_most=30),
        Figure("Building: ten times the blocks", scaled, "times as long", at_most=15),
    ]
