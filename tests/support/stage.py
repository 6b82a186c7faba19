"""A survival world with a flat stone floor, on which a test sets out what it needs."""

from agentd.worlds.protocol import Task
from agentd.worlds.sim.blocks import AIR, BLOCKS, ID, STONE
from agentd.worlds.sim.body import new_body
from agentd.worlds.sim.sight_maps import map_cover, map_skips
from agentd.worlds.sim.survival_world import SurvivalWorld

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
