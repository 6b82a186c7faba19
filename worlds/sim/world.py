"""The simulator: one world that has the survival tasks and the building ones."""

import msgspec

from agentd.base.errors import suggest
from agentd.worlds.actions import check_keys, keys_of
from agentd.worlds.building.world import BuildingWorld
from agentd.worlds.homestead import HomesteadWorld
from agentd.worlds.protocol import Action, Capabilities, State, Task, World, WorldError
from agentd.worlds.sim.survival_world import SurvivalWorld


class Simulator:
    def __init__(self) -> None:
        survival = SurvivalWorld()
        self._worlds: list[World] = [survival, BuildingWorld(), HomesteadWorld(survival)]
        self._playing = self._worlds[0]
        self._keys = keys_of(self.hello())

    def hello(self) -> Capabilities:
        parts = [world.hello() for world in self._worlds]
        merged = {
            field: list(dict.fromkeys(name for part in parts for name in getattr(part, field)))
            for field in ("tasks", "observations", "actions", "build_verbs")
        }
        return msgspec.structs.replace(parts[0], **merged)

    def reset(self, seed: int, task: Task) -> State:
        for world in self._worlds:
            if task.name in world.hello().tasks:
                state = world.reset(seed, task)
                self._playing = world
                return state
        raise WorldError("unsupported", f"no task '{task.name}'; {suggest(task.name, self.hello().tasks)}")

    def observe(self) -> State:
        return self._playing.observe()

    def step(self, action: Action) -> State:
        check_keys(action, self._keys)
        return self._playing.step(action)

    def close(self) -> None:
        for world in self._worlds:
            world.close()
