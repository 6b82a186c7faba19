"""The simulator: one world that has the survival tasks and the building ones."""

from agentd.base.errors import suggest
from agentd.worlds.building.world import BuildingWorld
from agentd.worlds.protocol import BUILD, Action, Capabilities, State, Task, World, WorldError, check_keys
from agentd.worlds.sim.homestead import HomesteadWorld
from agentd.worlds.sim.survival_world import SurvivalWorld
from agentd.worlds.sim.tasks import HELLO, HOMESTEAD, SURVIVAL_TASKS


class Simulator:
    def __init__(self) -> None:
        survival = SurvivalWorld()
        self._worlds: dict[str, World] = dict.fromkeys(SURVIVAL_TASKS, survival)
        self._worlds |= {BUILD: BuildingWorld(), HOMESTEAD: HomesteadWorld(survival)}
        self._playing: World = survival
        self._keys = frozenset(HELLO.actions)

    def hello(self) -> Capabilities:
        return HELLO

    def reset(self, seed: int, task: Task) -> State:
        if task.name not in self._worlds:
            raise WorldError("unsupported", f"no task '{task.name}'; {suggest(task.name, self._worlds)}")
        state = self._worlds[task.name].reset(seed, task)
        self._playing, self._keys = self._worlds[task.name], frozenset(HELLO.for_task(task.name).actions)
        return state

    def observe(self) -> State:
        return self._playing.observe()

    def step(self, action: Action) -> State:
        check_keys(action, self._keys)
        return self._playing.step(action)

    def close(self) -> None:
        for world in self._worlds.values():
            world.close()
