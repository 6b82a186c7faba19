"""Plays the building trees in this process."""

import json

import numpy as np

from agentd.models.provider import Models
from agentd.runtime.loop import Episode, play
from agentd.trees.checks import models_needed, task_for
from agentd.trees.loader import load_tree
from agentd.worlds.blueprints import Blueprint, save_schem
from agentd.worlds.building.world import BuildingWorld

NAMES = ("air", "stone", "oak_planks", "bricks", "glass", "dirt")
MODELS = Models()


def saved(cells, folder, names=NAMES):
    path = folder / "blueprint.schem"
    save_schem(Blueprint.from_cells(np.asarray(cells), names), path)
    return path


def tree(name, **params):
    return load_tree(name, {key.replace("task_", "task."): value for key, value in params.items()})


def build(path, world=None, observers=(), **params):
    """The result, and the world as it was left. `task_inventory=` sets `task.inventory`."""
    world = world or BuildingWorld()
    spec = tree("build.yaml", **{"blueprint": str(path), "policy": "planner"} | params)
    return play(spec, world, 0, MODELS, observers), world


def blocks_of(grid, palette):
    return {tuple(cell): palette[grid[tuple(cell)]] for cell in np.argwhere(grid).tolist()}


def standing(world):
    obs = world.observe().obs
    return blocks_of(obs["grid"], obs["palette"])


class Shift:
    """An episode that is interrupted as a daemon's is. `broken` lists the blocks that `break` took."""

    WAYS = ("reload", "restart", "restart without notes")

    def __init__(self, spec, world, seed=0):
        self.world, self.broken = world, []
        MODELS.require(models_needed(spec), spec.pins)
        state = world.reset(seed, task_for(spec, world.hello()))
        self.episode = Episode(spec, world, world.hello(), state, MODELS)

    def interrupt(self, way, spec):
        MODELS.require(models_needed(spec), spec.pins)
        before = self.episode.agent
        agent = before if way == "reload" else None
        self.episode.tree.close("interrupted")
        self.episode = Episode(spec, self.world, self.world.hello(), self.world.observe(), MODELS, (), agent)
        if way == "restart":
            self.episode.agent.notes = json.loads(json.dumps(before.notes))

    def play(self, until=lambda agent: False):
        episode = self.episode
        while episode.result is None and not until(episode.agent):
            episode.tick()
            site = episode.agent.site
            if episode.result is None and episode.agent.last_action.get("build") == "break":
                self.broken += [(tuple(cell), site.palette.names[block]) for *cell, block in site.changed]
        return episode.result

    def play_to(self, tick):
        return self.play(lambda agent: agent.tick >= tick)
