"""A survival world with a flat stone floor, on which a test sets out what it needs."""

from agentd.worlds.protocol import Task
from agentd.worlds.sim.blocks import AIR, BLOCKS, ID, STONE
from agentd.worlds.sim.body import new_body
from agentd.worlds.sim.survival_world import SurvivalWorld
from agentd.worlds.sim.terrain import map_cover, map_skips

FLOOR = 64


class Stage:
    """The player stands in the middle of cell (0, 0, 0), facing +z. Heights count from the floor."""

    def __init__(self, world=None, inventory=None, task="survival", **options):
        self.world = world or SurvivalWorld()
        self.world.reset(0, Task(task, inventory=inventory, options={"inventory_lag": 0, **options}))
        self.game = self.world.game
        terrain = self.game.terrain
        terrain.grid[1:FLOOR], terrain.grid[FLOOR:] = STONE, AIR
        map_skips(terrain.grid, terrain.skips, FLOOR)
        map_cover(terrain.grid, terrain.cover)
        self.game.bodies[:] = new_body((0, FLOOR, 0), options.get("speed", 1.0))
        self.reward = 0.0
        self.step()

    def __setitem__(self, cell, name):
        self.game.terrain[cell[0], FLOOR + cell[1], cell[2]] = ID[name]

    def __getitem__(self, cell):
        return BLOCKS[self.game.terrain[cell[0], FLOOR + cell[1], cell[2]]].name

    def step(self, ticks=1, **action):
        for _ in range(ticks):
            self.state = self.world.step(action)
            self.reward += self.state.reward
        return self.state

    def ticks_until(self, done, **action):
        for tick in range(1, 2000):
            self.step(**action)
            if done():
                return tick
        raise AssertionError("it never happened")

    @property
    def position(self):
        x, y, z = self.state.debug["position"]
        return x, y - FLOOR, z

    @property
    def inventory(self):
        return self.state.obs["inventory"]


class Staged(SurvivalWorld):
    """Starts every episode on a flat floor that `arrange` has furnished."""

    def __init__(self, arrange):
        super().__init__()
        self._arrange = arrange

    def reset(self, seed, task):
        if "inventory_lag" in task.options:  # This is the reset that `Stage` makes.
            return super().reset(seed, task)
        stage = Stage(self, task.inventory)
        self._arrange(stage)
        stage.step()
        self._state.tick = 0
        return self._state
