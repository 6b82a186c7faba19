"""Compares ways of choosing chop actions on the same forests: `python -m benchmarks.results.chop_planners`.

Arguments pick rows by their first words, in lower case.
"""

import copy
import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from agentd.models.provider import Loaded, Models
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.protocol import Task
from agentd.worlds.sim.survival_world import SurvivalWorld
from benchmarks.results import mine_jepa

SEEDS = range(2_100_000, 2_100_100)
FOREST = {"task.name": "forest", "task.max_ticks": 3000}


def with_wrong_centroid(model, world, pitch):
    """Plans towards the mean latent of views from spawns. Searching still uses the true centroid."""
    latents = []
    for seed in range(100):
        world.reset(seed, Task("survival"))
        latents.append(model.perceive(world.step({"camera": [pitch, 0]}).obs["pov"]).latent)
    misled, wrong = copy.copy(model), copy.copy(model)
    misled.centroid = np.mean(latents, 0)
    wrong.imagine = misled.imagine
    return wrong


def tree_of(leaf):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "baseline.yaml"
        path.write_text(f"tree: {leaf}")
        return load_tree(str(path), FOREST)


def main():
    world, shipped = SurvivalWorld(), Models()("survival")
    planner = load_tree("chop_trees.yaml", FOREST)
    contenders = {
        "Centroid MPC (shipped)": lambda: (planner, shipped),
        "Proposal policy alone": lambda: (
            load_tree("chop_trees.yaml", FOREST | {"planner": "policy"}),
            shipped,
        ),
        "Wrong centroid: the horizon": lambda: (planner, with_wrong_centroid(shipped, world, 0)),
        "Wrong centroid: the ground": lambda: (planner, with_wrong_centroid(shipped, world, 90)),
        "Random actions": lambda: (tree_of("random_actions"), shipped),
        "Mine-JEPA's recipe": lambda: (tree_of("random_shooting"), mine_jepa.train()),
    }
    print("| Chooses the actions | Episodes with a log | Mean logs (95% interval) |\n|---|---|---|")
    for name, prepare in contenders.items():
        if not name.lower().startswith(tuple(sys.argv[1:]) or ""):
            continue
        tree, model = prepare()
        models = Models(given={"survival": Loaded(name, model)})
        logs = np.array([play(tree, world, seed, models).inventory.get("log", 0) for seed in SEEDS])
        error = 1.96 * logs.std(ddof=1) / np.sqrt(len(logs))
        print(f"| {name} | {(logs > 0).sum()} of {len(logs)} | {logs.mean():.1f} ± {error:.1f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
