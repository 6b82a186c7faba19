"""What the survival model's inputs and outputs stand for, and how weights are loaded by those names.

A model records the names that it was trained with, so the tables here may grow or change their order.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np

from agentd.models.kinds import Tensors

Command: TypeAlias = tuple[str, str]
"""An action key and its choice."""

MAP_SIZE = 32
MASKS = ("trunk", "leaves", "water", "iron_ore", "coal", "crafting_table")
"""Per-pixel classes. One more map, the last, holds log(1 + depth)."""
MAPS = len(MASKS) + 1

TARGETS = ("nothing", "log", "leaves", "soil", "rock", "iron_ore", "coal", "crafting_table", "other")
"""What the crosshair can be on."""
STATIONS = ("crafting_table", "furnace")
FLAGS = ("swimming", "submerged", "underground", *STATIONS)
"""A station's flag says that it is near and in view."""
BEARINGS = (-60.0, -40.0, -20.0, 0.0, 20.0, 40.0, 60.0)
AHEAD = BEARINGS.index(0)
HAZARDS = ("wall", "cliff", "water", "step")
"""What a walk of a few blocks along each bearing would meet."""

# The scene's readouts are the targets, the range, the flags and the hazards.
RANGE_AT = len(TARGETS)
FLAGS_AT = RANGE_AT + 1
HAZARDS_AT = FLAGS_AT + len(FLAGS)
SCENE_SIZE = HAZARDS_AT + len(HAZARDS) * len(BEARINGS)

LEVELS = 12
"""The inventory model tells counts apart up to this."""


class Move(NamedTuple):
    """Turns the camera on its first tick, and holds its keys for `ticks`."""

    name: str
    pitch: float = 0
    yaw: float = 0
    keys: tuple[str, ...] = ()
    ticks: int = 1


WALK_TICKS = 7
MOVES = (
    Move("strike", keys=("attack",)),  # Held until the block gives way, however long that takes.
    *(Move(f"walk {yaw:+}", 0, yaw, ("forward",), WALK_TICKS) for yaw in (0, -12, 12, -30, 30)),
    *(Move(f"hop {yaw:+}", 0, yaw, ("forward", "jump"), WALK_TICKS) for yaw in (0, -20, 20)),
    *(Move(f"turn {yaw:+}", 0, yaw) for yaw in (-7, 7, -18, 18, -45, 45)),
    *(Move(f"tilt {pitch:+}", pitch, 0) for pitch in (-12, 12, -35, 35)),
)
STRIKE = [move.name for move in MOVES].index("strike")


class TrainedNames(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A manifest's `names`. The defaults are what release 0.1.0 meant without saying: never change them."""

    # fmt: off
    items: tuple[str, ...] = (
        "coal", "cobblestone", "crafting_table", "dirt", "furnace", "iron_axe", "iron_ingot", "iron_ore",
        "iron_pickaxe", "log", "planks", "stick", "stone", "stone_axe", "stone_pickaxe", "torch",
        "wooden_axe", "wooden_pickaxe",
    )
    commands: tuple[Command, ...] = (
        *product(["place"], ["dirt", "stone", "cobblestone", "crafting_table", "furnace", "torch"]),
        *product(["craft"], ["torch", "stick", "planks", "crafting_table"]),
        *product(["nearbyCraft"], ["furnace", "wooden_axe", "wooden_pickaxe", "stone_axe", "stone_pickaxe"]),
        *product(["nearbyCraft"], ["iron_axe", "iron_pickaxe"]),
        *product(["nearbySmelt"], ["iron_ingot", "coal"]),
    )
    stations: tuple[str, ...] = ("crafting_table", "furnace")
    masks: tuple[str, ...] = ("trunk", "leaves", "water", "iron_ore", "coal", "crafting_table")
    targets: tuple[str, ...] = (
        "nothing", "log", "leaves", "soil", "rock", "iron_ore", "coal", "crafting_table", "other",
    )
    flags: tuple[str, ...] = ("swimming", "submerged", "underground", "crafting_table", "furnace")
    hazards: tuple[str, ...] = ("wall", "cliff", "water", "step")
    bearings: tuple[float, ...] = (-60.0, -40.0, -20.0, 0.0, 20.0, 40.0, 60.0)
    moves: tuple[str, ...] = (
        "strike", "walk +0", "walk -12", "walk +12", "walk -30", "walk +30", "hop +0", "hop -20", "hop +20",
        "turn -7", "turn +7", "turn -18", "turn +18", "turn -45", "turn +45",
        "tilt -12", "tilt +12", "tilt -35", "tilt +35",
    )
    # fmt: on

    def __post_init__(self) -> None:
        for table, names in msgspec.structs.asdict(self).items():
            if len(set(names)) < len(names):
                raise ValueError(f"the model's {table} have a name twice")

    def changed(self, **tables: Any) -> Self:
        return msgspec.structs.replace(self, **tables)

    def with_current_tables(self) -> Self:
        """The model's own items and commands, and for the rest the tables that the code indexes by."""
        scene = {"targets": TARGETS, "flags": FLAGS, "hazards": HAZARDS, "bearings": BEARINGS}
        return self.changed(stations=STATIONS, masks=MASKS, moves=tuple(move.name for move in MOVES), **scene)

    @property
    def parts(self) -> tuple[str, ...]:
        """What the numbers of an inventory state count."""
        return (*self.items, *(f"{station} at hand" for station in self.stations))

    def state_of(self, inventory: Mapping[str, int], stations: Mapping[str, float]) -> tuple[int, ...]:
        """Items that are not among these names are left out."""
        counts = (inventory.get(item, 0) for item in self.items)
        return (*counts, *(int(stations.get(name, 0) > 0.5) for name in self.stations))

    def axes(self) -> dict[str, dict[int, Sequence[Hashable]]]:
        """For each tensor that is indexed by names: what each place along those axes stands for."""
        maps = list(product(range(4), [*self.masks, "depth"]))  # A cell of this layer is 2 x 2 map pixels.
        scene: list[Hashable] = [*product(["target"], self.targets), "range", *product(["flag"], self.flags)]
        scene += product(self.hazards, self.bearings)
        outputs: dict[str, Sequence[Hashable]] = {"maps": maps, "scene": scene, "policy_out": self.moves}
        levels = list(product(self.parts, range(LEVELS)))
        return {
            **{f"layers.{name}.weight": {0: labels} for name, labels in outputs.items()},
            **{f"layers.{name}.bias": {0: labels} for name, labels in outputs.items()},
            "layers.move.weight": {1: self.moves},
            "inventory.effects": {0: self.commands, 1: self.parts},
            "inventory.lacks": {0: self.commands, 1: levels},
            "inventory.any_of": {0: self.commands, 1: levels},
            "inventory.none_of": {0: self.commands},
        }


RELEASED = TrainedNames()


def rearranged(tensors: Tensors, old: TrainedNames, new: TrainedNames, blanks: Mapping[str, Any]) -> Tensors:
    """Weights laid out by the `old` names, for the `new`. A new name gets its tensor's blank, or else 0."""
    result, new_axes = dict(tensors), new.axes()
    for name, axes in old.axes().items():
        for axis, labels in axes.items() if name in tensors else ():
            array, wanted = result[name], new_axes[name][axis]
            if array.shape[axis : axis + 1] != (len(labels),):
                raise ValueError(f"{name} has the shape {array.shape}, but its names need {len(labels)}")
            shape = (*array.shape[:axis], len(wanted), *array.shape[axis + 1 :])
            result[name] = np.full(shape, blanks.get(name, 0), array.dtype)
            places = {label: place for place, label in enumerate(labels)}
            kept = {place: places[label] for place, label in enumerate(wanted) if label in places}
            result[name].swapaxes(0, axis)[list(kept)] = array.swapaxes(0, axis)[list(kept.values())]
    return result
