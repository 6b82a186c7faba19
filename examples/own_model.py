"""As a plugin: a kind of model, and a skill that uses it. As a script: its training, by Q-learning."""

import sys

import gymnasium
import numpy as np

from agentd.models.kinds import ModelKind, register_model
from agentd.models.store import publish
from agentd.skills.registry import skill
from agentd.worlds.survival import ITEMS

CRAFTS = ("planks", "stick", "crafting_table")
SHAPE = (3, 9, 2, 2, len(CRAFTS))
register_model(ModelKind("crafter", load=lambda tensors, _: tensors["q"].reshape(SHAPE), trial=np.max))


def situation(inventory):
    return tuple(np.minimum([inventory.get(item, 0) for item in ("log", *CRAFTS)], [2, 8, 1, 1]))


@skill(needs=("inventory", "craft"), models=("crafter",))
def my_craft(agent):
    """Make the craft that the table values most, and wait for the inventory to show it."""
    values = agent.model("crafter")[situation(agent.inventory)]
    yield from [{"craft": CRAFTS[values.argmax()]}, {}, {}]


def train(episodes):
    env = gymnasium.make("agentd.worlds.gym:agentd/Survival-v0", inventory={"log": 2})
    q, random = np.zeros(SHAPE), np.random.default_rng(0)
    for _ in range(episodes):
        env.reset(seed=0)
        before = situation({"log": 2})
        for choice in random.integers(len(CRAFTS), size=12):
            steps = [env.step(action) for action in ({"craft": CRAFTS[choice]}, {}, {})]
            after = situation(dict(zip(ITEMS, steps[-1][0]["inventory"], strict=True)))
            q[before][choice] = sum(step[1] for step in steps) + 0.9 * q[after].max()
            before = after
    print("published crafter@" + publish("crafter", {"q": q}, scores={"episodes": episodes}))


if __name__ == "__main__":
    train(int(sys.argv[1]))
