"""One survival episode: checks an action, and applies it to the body, the inventory and the terrain."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import suggest
from agentd.base.jit import kernel
from agentd.worlds.protocol import Action, WorldError
from agentd.worlds.sim.blocks import AIR, BLOCKS, ID, PLACED_AS, TALL_GRASS, TORCH, break_ticks, harvests
from agentd.worlds.sim.body import ATTACK, KEY_BITS, Bodies, aim, dig, move, new_body, occupies, turn
from agentd.worlds.sim.drops import Drops
from agentd.worlds.sim.grid import HEIGHT, Cell, Grid
from agentd.worlds.sim.items import STATION_ANGLE, STATION_DISTANCE, STATIONS, Inventory
from agentd.worlds.sim.terrain import Terrain
from agentd.worlds.survival import COMMANDS, REACH

Spellings: TypeAlias = dict[str, dict[Any, str]]
"""For each command, the choice that each name or number stands for."""
Controls: TypeAlias = tuple[int, float, float, dict[str, str]]
"""The bits of the held keys, the changes of pitch and yaw, and each command's choice."""

CHOICES = {verb: tuple(sorted(("none", *items))) for verb, items in COMMANDS.items()}
"""As in MineRL, one of MineRL's choices may also be given as its place here."""
MAKING_ORDER = ("craft", "nearbyCraft", "nearbySmelt")
MINERL_STATION_EYE = 1.6
_BITS = {key: {0: 0, 1: bit} for key, bit in KEY_BITS.items()}


def spellings_of(commands: Mapping[str, Sequence[str]]) -> Spellings:
    return {
        verb: {name: name for name in ("none", *names)}
        | {index: name for index, name in enumerate(CHOICES[verb]) if name in ("none", *names)}
        for verb, names in commands.items()
    }


def read_controls(action: Action, spellings: Spellings) -> Controls:
    keys, commands = 0, {}
    try:
        for key, bits in _BITS.items():
            keys |= bits[action.get(key, 0)]
    except (KeyError, TypeError):
        raise WorldError("bad_request", f"'{key}' must be 0 or 1, not {action[key]!r:.40}") from None
    try:
        for verb, names in spellings.items():
            if (item := names[action.get(verb, "none")]) != "none":
                commands[verb] = item
    except (KeyError, TypeError):
        given = f"{action[verb]!s:.40}"
        hint = suggest(given, sorted(set(names.values())))
        raise WorldError("unsupported", f"cannot {verb} '{given}'; {hint}") from None
    if "build" in action:
        raise WorldError("unsupported", "a survival task has no 'build' action")
    return keys, *_camera(action.get("camera", (0, 0))), commands


def _camera(value: Any) -> tuple[float, float]:
    try:
        pitch, yaw = value.tolist() if isinstance(value, np.ndarray) else value
        if -180 <= pitch <= 180 and -180 <= yaw <= 180:
            return float(pitch), float(yaw)
    except (TypeError, ValueError):
        pass
    problem = f"must be [pitch, yaw], each from -180 to 180, not {value!r:.40}"
    raise WorldError("bad_request", f"'camera' {problem}")


class Game:
    def __init__(
        self, terrain: Terrain, random: np.random.Generator, inventory: Inventory, speed: float
    ) -> None:
        self.terrain = terrain
        self.random = random
        self.bodies = new_body(terrain.dry_spot(random), speed)
        self.body = self.bodies[0]
        self.inventory = inventory
        self.drops = Drops()
        self.stations: dict[Cell, str] = {}
        self.death: str | None = None

    def tick(self, controls: Controls) -> None:
        """Place, equip, turn, dig, move, craft, smelt and pick up, in that order."""
        keys, pitch, yaw, commands = controls
        inventory, grid = self.inventory, self.terrain.grid
        if "place" in commands:
            self._place(commands["place"])
        if "equip" in commands:
            inventory.equip(commands["equip"])
        broke, dead = _act(self.bodies, grid, keys, pitch, yaw, _break_ticks(inventory.held))
        for verb in MAKING_ORDER:
            if (item := commands.get(verb)) and (verb not in STATIONS or self.faces_station(STATIONS[verb])):
                make = inventory.smelt if verb == "nearbySmelt" else inventory.craft
                make(item)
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
    cell = hit if block == TALL_GRASS else before
    return block != AIR and cell[1] < HEIGHT and not (solid and occupies(body, cell)), cell


@kernel
def _faces(bodies: Bodies, cell: Cell) -> bool:
    """MineRL's test: the angle from the gaze, once without the sideways offset and once without the vertical.

    It takes away only cos(pitch) of each offset, and divides by zero when the view is straight down.
    """
    body = bodies[0]
    x, y, z = cell[0] + 0.5 - body.x, cell[1] + 0.5 - body.y - MINERL_STATION_EYE, cell[2] + 0.5 - body.z
    yaw, pitch = math.radians(body.yaw), math.radians(body.pitch)
    level, aside = z * math.cos(yaw) - x * math.sin(yaw), x * math.cos(yaw) + z * math.sin(yaw)
    ahead, up = level * math.cos(pitch) - y * math.sin(pitch), level * math.sin(pitch) + y * math.cos(pitch)
    kept = 1 - math.cos(pitch)
    offset = max(math.hypot(aside * kept, up), math.hypot(aside, up * kept))
    near = math.sqrt(x * x + y * y + z * z) <= STATION_DISTANCE
    return bool(body.pitch < 90 and near and math.degrees(math.atan2(offset, ahead)) <= STATION_ANGLE)
