"""One survival episode: applies an action to the body, the inventory and the terrain."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import kernel
from agentd.worlds.sim.blocks import AIR, BLOCKS, ID, PLACED_AS, TALL_GRASS, TORCH, break_ticks, harvests
from agentd.worlds.sim.body import ATTACK, HALF_WIDTH, TALL, Bodies, move, new_body, span, turn
from agentd.worlds.sim.controls import Controls
from agentd.worlds.sim.drops import Drops
from agentd.worlds.sim.grid import HEIGHT, Cell, Grid
from agentd.worlds.sim.hands import aim, dig
from agentd.worlds.sim.inventory import Inventory
from agentd.worlds.sim.recipes import STATION_ANGLE, STATION_DISTANCE, STATIONS, Recipe
from agentd.worlds.sim.terrain import Terrain
from agentd.worlds.survival import REACH


class Game:
    def __init__(
        self, terrain: Terrain, random: np.random.Generator, recipes: Mapping[str, Recipe], speed: float = 1.0
    ) -> None:
        self.terrain = terrain
        self.random = random
        self.recipes = recipes
        self.bodies = new_body(terrain.dry_spot(random), speed)
        self.body = self.bodies[0]
        self.inventory = Inventory()
        self.drops = Drops()
        self.stations: dict[Cell, str] = {}
        self.death: str | None = None

    def tick(self, controls: Controls) -> None:
        keys, pitch, yaw, commands = controls
        inventory, grid = self.inventory, self.terrain.grid
        if "place" in commands:
            self._place(commands["place"])
        if "equip" in commands:
            inventory.equip(commands["equip"])
        broke, dead = _act(self.bodies, grid, keys, pitch, yaw, _break_ticks(inventory.held))
        for verb, item in commands.items():
            if verb == "craft" or (self.stations and verb in STATIONS and self.faces_station(STATIONS[verb])):
                make = inventory.smelt if verb == "nearbySmelt" else inventory.craft
                make(item, self.recipes[item])
        if broke:
            self._break((int(self.body["dig_x"]), int(self.body["dig_y"]), int(self.body["dig_z"])))
        self.drops.tick(self.bodies, grid, inventory.add)
        if dead:
            self.death = "burned" if self.body["burning"] else "drowned" if self.body["submerged"] else "fell"

    def faces_station(self, kind: str) -> bool:
        """Whether one that the player placed is near and roughly ahead. Walls do not matter."""
        return any(station == kind and _faces(self.bodies, cell) for cell, station in self.stations.items())

    def _place(self, item: str) -> None:
        if not self.inventory.counts.get(item):
            return
        placed = ID[PLACED_AS.get(item, item)]
        fits, cell = _free_cell(self.bodies, self.terrain.grid, placed != TORCH)
        if fits and self.terrain[cell] != TORCH:
            self.inventory.take({item: 1})
            self.terrain[cell] = placed
            if item in STATIONS.values():
                self.stations[cell] = item

    def _break(self, cell: Cell) -> None:
        number = self.terrain[cell]
        block = BLOCKS[number]
        self.terrain[cell] = AIR
        self.stations.pop(cell, None)
        above = (cell[0], cell[1] + 1, cell[2])
        if self.terrain[above] == TALL_GRASS:
            self.terrain[above] = AIR
        if block.drop and harvests(block, self.inventory.held) and self.random.random() < block.chance:
            self.drops.add(block.drop, number, cell, self.random)
        if block.hardness:
            self.inventory.wear_tool()


@cache
def _break_ticks(held: str) -> NDArray[np.float64]:
    return np.array([break_ticks(block, held) for block in BLOCKS])


@kernel
def _act(
    bodies: Bodies, grid: Grid, keys: int, pitch: float, yaw: float, ticks: NDArray[np.float64]
) -> tuple[bool, bool]:
    body = bodies[0]
    turn(body, pitch, yaw)
    broke = dig(body, grid, keys & ATTACK > 0, ticks)
    move(body, grid, keys)
    return broke, body.health <= 0


@kernel
def _free_cell(bodies: Bodies, grid: Grid, solid: bool) -> tuple[bool, Cell]:
    body = bodies[0]
    block, _, hit, before = aim(body, grid, REACH)
    x, y, z = cell = hit if block == TALL_GRASS else before
    overlaps = (
        x in span(body.x - HALF_WIDTH, body.x + HALF_WIDTH)
        and y in span(body.y, body.y + TALL)
        and z in span(body.z - HALF_WIDTH, body.z + HALF_WIDTH)
    )
    return block != AIR and y < HEIGHT and not (solid and overlaps), cell


@kernel
def _faces(bodies: Bodies, cell: Cell) -> bool:
    """MineRL's test: the angle from the gaze, once without the sideways offset and once without the vertical.

    It takes away only cos(pitch) of each offset, and divides by zero when the view is straight down.
    """
    body = bodies[0]
    x, y, z = cell[0] + 0.5 - body.x, cell[1] + 0.5 - body.y - 1.6, cell[2] + 0.5 - body.z
    yaw, pitch = math.radians(body.yaw), math.radians(body.pitch)
    level, aside = z * math.cos(yaw) - x * math.sin(yaw), x * math.cos(yaw) + z * math.sin(yaw)
    ahead, up = level * math.cos(pitch) - y * math.sin(pitch), level * math.sin(pitch) + y * math.cos(pitch)
    kept = 1 - math.cos(pitch)
    offset = max(math.hypot(aside * kept, up), math.hypot(aside, up * kept))
    return bool(
        body.pitch < 90
        and math.sqrt(x * x + y * y + z * z) <= STATION_DISTANCE
        and math.degrees(math.atan2(offset, ahead)) <= STATION_ANGLE
    )
