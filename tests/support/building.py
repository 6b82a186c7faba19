"""Plays build.yaml in this process."""

import numpy as np

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.blueprints import Blueprint, save_schem
from agentd.worlds.building.world import BuildingWorld

NAMES = ("air", "stone", "oak_planks", "bricks", "glass", "dirt")
MODELS = Models()


def saved(cells, folder, names=NAMES):
    path = folder / "blueprint.schem"
    save_schem(Blueprint.from_cells(np.asarray(cells), names), path)
    return path


def build(path, world=None, observers=(), **params):
    """The result, and the world as it was left. `task_inventory=` sets `task.inventory`."""
    world = world or BuildingWorld()
    params = {key.replace("task_", "task."): value for key, value in params.items()}
    spec = load_tree("build.yaml", {"blueprint": str(path), "policy": "planner"} | params)
    return play(spec, world, 0, MODELS, observers), world


def blocks_of(grid, palette):
    return {tuple(cell): palette[grid[tuple(cell)]] for cell in np.argwhere(grid).tolist()}


def standing(world):
    obs = world.observe().obs
    return blocks_of(obs["grid"], obs["palette"])
