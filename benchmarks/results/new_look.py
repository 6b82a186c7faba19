"""Records play in a look that the shipped model fails on: `python -m benchmarks.results.new_look FOLDER`.

The agent plays in the usual look, and its actions are played again under the neon one. Like a person's,
the recordings hold only frames, actions, rewards and the inventory.
"""

import sys
from pathlib import Path

import msgspec

from agentd.models.provider import Models
from agentd.runtime.events import Ticked
from agentd.runtime.loop import play
from agentd.training.demos.writer import write_demo
from agentd.trees.loader import load_tree
from agentd.worlds.sim.survival_world import SurvivalWorld

EPISODES, TICKS = 120, 1000


def record(folder: Path, episodes: int = EPISODES) -> None:
    world, models = SurvivalWorld(), Models()
    tree = load_tree("chop_trees.yaml", {"task.max_ticks": TICKS})
    for seed in range(episodes):
        events = []
        play(tree, world, seed, models, [events.append])
        actions = [event.action for event in events if isinstance(event, Ticked)][:-1]
        first = world.reset(seed, msgspec.structs.replace(tree.task, options={"look": "neon"}))
        write_demo(folder, f"v4_neon_{seed}", [first, *map(world.step, actions)], actions)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
