"""A world that starts at once and keeps a record of what it was asked to do.

Run it as a process with: python -m support.tiny_world ENDPOINT [JSON of TinyWorld's arguments]
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from agentd.worlds.protocol import VERSION, Capabilities, State, Task, WorldError
from agentd.worlds.survival import ACTIONS, OBSERVATIONS


class TinyWorld:
    """Every `attack` gives a log, and `sneak` is fatal. `journal` gets a line for each step applied."""

    def __init__(self, *, reset_s=0.0, step_s=0.0, step_timeout_s=None, journal=None):
        self.applied = []
        self.resets = 0
        self._reset_s, self._step_s, self._step_timeout_s = reset_s, step_s, step_timeout_s
        self._journal = journal and Path(journal).open("a", buffering=1)  # noqa: SIM115

    def hello(self):
        return Capabilities(
            version=VERSION,
            name="tiny",
            tasks=["forest", "survival"],
            observations=list(OBSERVATIONS),
            actions=list(ACTIONS),
            step_timeout_s=self._step_timeout_s,
        )

    def reset(self, seed, task):
        time.sleep(self._reset_s)
        self.resets += 1
        self._seed, self._tick, self._dead = seed, 0, False
        self._task = Task(task.name, task.max_ticks or 10**9, task.inventory)
        self._inventory = dict(task.inventory or {})
        self._episode = time.monotonic_ns()
        return self.observe()

    def observe(self):
        frame = np.full((64, 64, 3), self._tick % 256, np.uint8)
        reason = "died" if self._dead else "out of time" if self._tick >= self._task.max_ticks else None
        obs = {"pov": frame, "inventory": dict(self._inventory), "equipped": "air"}
        return State(
            seed=self._seed, task=self._task, tick=self._tick, obs=obs, done=bool(reason), reason=reason
        )

    def step(self, action):
        if unknown := set(action) - set(ACTIONS):
            raise WorldError("unsupported", f"no such action: {min(unknown)}")
        if self._step_s:
            time.sleep(self._step_s)
        self.applied.append(action)
        if self._journal:
            print(json.dumps([self._episode, self._tick, action]), file=self._journal)
        self._tick += 1
        self._dead = bool(action.get("sneak"))
        if action.get("attack"):
            self._inventory["log"] = self._inventory.get("log", 0) + 1
        return self.observe()

    def close(self):
        pass


if __name__ == "__main__":
    from agentd.base.logs import configure_logs
    from agentd.worlds.wire.server import serve

    configure_logs()
    serve(TinyWorld(**json.loads(sys.argv[2] if sys.argv[2:] else "{}")), sys.argv[1])
