"""A world that shares no name with Minecraft's: its own task, items, keys, observations and frame."""

import numpy as np

from agentd.worlds.protocol import VERSION, Capabilities, State, TaskDifferences

SKY, GRASS = (90, 160, 230), (60, 140, 60)
HARVEST = """
name: Harvest
task: harvest
tree:
  - {name: Shake, act: {shake: 1, ticks: 6}}
  - {name: Brew, act: {brew: cider}}
  - {wait: 1, if: {has: {pear: 99}}, optional: true}
  - {name: Rest, wait: 5}
"""


class Orchard:
    """Each `shake` gives a pear and costs stamina. `observed` adds to its observations, or replaces them."""

    def __init__(self, frame=(96, 128), revision=None, observed=lambda tick: {}):
        self.resets = 0
        self._frame, self._revision, self._observed = frame, revision, observed

    def hello(self):
        return Capabilities(
            version=VERSION,
            name="orchard",
            tasks=["harvest", "doze"],
            observations=["pov", "inventory", "stamina", "place", "weather", "depth"],
            actions=["shake"],
            items=["pear", "cider"],
            commands={"brew": ["cider"]},
            frame=self._frame,
            by_task={
                "harvest": TaskDifferences(revision=self._revision),
                "doze": TaskDifferences(observations=["inventory"]),
            },
        )

    def reset(self, seed, task):
        self.resets += 1
        self._seed, self._task, self._tick, self._inventory = seed, task, 0, {"pear": 0, "cider": 0}
        return self.observe()

    def observe(self):
        frame = np.full((*self._frame, 3), SKY, np.uint8)
        frame[len(frame) // 2 :] = GRASS
        obs = {
            "pov": frame,
            "inventory": dict(self._inventory),
            "stamina": 20 - self._inventory["pear"],
            "place": np.array([self._tick / 2, 64, -3], np.float32),
            "weather": "drizzle",
            "depth": np.arange(600, dtype=np.float32).reshape(20, 30) + self._tick,
        }
        return State(seed=self._seed, task=self._task, tick=self._tick, obs=obs | self._observed(self._tick))

    def step(self, action):
        self._tick += 1
        self._inventory["pear"] += action.get("shake", 0)
        self._inventory["cider"] += action.get("brew") == "cider"
        return self.observe()

    def close(self):
        pass
