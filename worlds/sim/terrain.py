"""A generated world, and the maps that the renderer keeps of it."""

import numpy as np

from agentd.worlds.sim.blocks import AIR, FIRST_LOG, SOLID, TALL_GRASS, TORCH
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SIDE, Cell, Grid, block_at, column
from agentd.worlds.sim.ground import carve_caves, lay_ground
from agentd.worlds.sim.land import forest_land, wild_land
from agentd.worlds.sim.plants import plant
from agentd.worlds.sim.sight_maps import SKIP_MAP_SIZE, map_cover, map_skips, remap_cell


class Terrain:
    """Its arrays are large, so one instance serves episode after episode."""

    def __init__(self) -> None:
        self.grid: Grid = np.zeros((HEIGHT, COLUMNS), np.uint8)
        self.skips = np.zeros(SKIP_MAP_SIZE, np.uint16)
        self.cover = np.zeros(COLUMNS, np.uint16)
        self.torches: set[Cell] = set()

    def generate(self, random: np.random.Generator, *, forest: bool, relief: float = 1.0) -> None:
        """Training also asks for steeper hills than the tasks have, as the real game does."""
        self.land = (forest_land if forest else wild_land)(random, relief)
        lay_ground(self.grid, self.land, random)
        if not forest:
            carve_caves(self.grid, self.land, random)
        plant(self.grid, self.land, random)
        self.torches.clear()
        map_skips(self.grid, self.skips, int(self.land.height.min()))
        map_cover(self.grid, self.cover)

    def __getitem__(self, cell: Cell) -> int:
        return block_at(self.grid, *cell)

    def __setitem__(self, cell: Cell, block: int) -> None:
        x, y, z = cell
        self.grid[y, column(x, z)] = block
        remap_cell(self.grid, self.skips, self.cover, x, y, z)
        if block == TORCH:
            self.torches.add(cell)
        else:
            self.torches.discard(cell)

    def dry_spot(self, random: np.random.Generator) -> Cell:
        """Any cell on the surface where a player can stand, each as likely as the next."""
        while True:
            x, z = map(int, random.integers(0, SIDE, 2))
            y = int(self.land.height[column(x, z)])
            below, feet, head = (self[x, y + up, z] for up in (-1, 0, 1))
            if SOLID[below] and below < FIRST_LOG and feet in (AIR, TALL_GRASS) and head == AIR:
                return x, y, z
