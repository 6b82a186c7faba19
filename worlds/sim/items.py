"""The items, recipes and fuels, and the player's slots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentd.worlds import survival
from agentd.worlds.sim.blocks import TOOL_RULES
from agentd.worlds.survival import SLOTS, STACK

ITEMS = survival.ITEMS
"""Those that the player is told of. It may carry others, such as sand."""
PLACEABLE = survival.COMMANDS["place"]


class Recipe(NamedTuple):
    command: str
    takes: dict[str, int]
    gives: int = 1


_HEADS = {"wooden": "planks", "stone": "cobblestone", "iron": "iron_ingot"}

RECIPES = {
    "planks": Recipe("craft", {"log": 1}, 4),
    "stick": Recipe("craft", {"planks": 2}, 4),
    "crafting_table": Recipe("craft", {"planks": 4}),
    "torch": Recipe("craft", {"coal": 1, "stick": 1}, 4),
    "furnace": Recipe("nearbyCraft", {"cobblestone": 8}),
    **{
        f"{material}_{kind}": Recipe("nearbyCraft", {"stick": 2, head: 3})
        for material, head in _HEADS.items()
        for kind in ("axe", "pickaxe")
    },
    "iron_ingot": Recipe("nearbySmelt", {"iron_ore": 1}),
    "coal": Recipe("nearbySmelt", {"log": 1}),
}

STATIONS = {"nearbyCraft": "crafting_table", "nearbySmelt": "furnace"}
STATION_DISTANCE, STATION_ANGLE = 5.0, 65.0

SMELT_TICKS = 200
FUEL_TICKS = {"coal": 1600, "stick": 100, "sapling": 100}
FUEL_TICKS |= dict.fromkeys(("log", "planks", "crafting_table"), 300)
FUEL_TICKS |= dict.fromkeys(("wooden_axe", "wooden_pickaxe"), 200)


@dataclass
class Slot:
    item: str = "air"
    count: int = 0
    wear: int = 0


class Inventory:
    """Slot 0 is the hand, and slot order decides what burns first."""

    def __init__(self, reported: Sequence[str], recipes: Mapping[str, Recipe]) -> None:
        self._reported, self._recipes = reported, recipes
        self.slots = [Slot() for _ in range(SLOTS)]
        self.counts: dict[str, int] = {}
        self.changed = True
        self._heat = 0

    @property
    def held(self) -> str:
        return self.slots[0].item

    def report(self) -> tuple[dict[str, int], str]:
        """The counts and the held item, as the player is told of them."""
        held = self.held if self.held in TOOL_RULES or self.held == "air" else "other"
        return {item: self.counts[item] for item in self._reported if self.counts.get(item)}, held

    def add(self, item: str, count: int = 1) -> bool:
        """False if some did not fit."""
        limit = 1 if item in TOOL_RULES else STACK
        for wanted in (item, "air"):
            for slot in self.slots:
                if count and slot.item == wanted and slot.count < limit:
                    fits = min(count, limit - slot.count)
                    self._adjust(slot, item, fits)
                    count -= fits
        return not count

    def take(self, items: Mapping[str, int]) -> bool:
        """All of `items`, or nothing."""
        if any(self.counts.get(item, 0) < count for item, count in items.items()):
            return False
        for item, count in items.items():
            for slot in self.slots:
                if count and slot.item == item:
                    taken = min(count, slot.count)
                    self._adjust(slot, item, -taken)
                    count -= taken
        return True

    def equip(self, item: str) -> None:
        if item == "air" or self.counts.get(item):
            index = next((index for index, slot in enumerate(self.slots) if slot.item == item), 0)
            self.slots[0], self.slots[index] = self.slots[index], self.slots[0]
            self.changed |= index > 0

    def wear_tool(self) -> None:
        hand = self.slots[0]
        if hand.item in TOOL_RULES:
            hand.wear += 1
            if hand.wear > TOOL_RULES[hand.item].durability:
                self._adjust(hand, hand.item, -1)

    def craft(self, item: str) -> None:
        recipe = self._recipes[item]
        if self.take(recipe.takes):
            self.add(item, recipe.gives)

    def smelt(self, item: str) -> None:
        recipe = self._recipes[item]
        fuel = sum(
            ticks * (self.counts.get(name, 0) - recipe.takes.get(name, 0))
            for name, ticks in FUEL_TICKS.items()
        )
        if self._heat + fuel < SMELT_TICKS or not self.take(recipe.takes):
            return
        for slot in self.slots:
            while self._heat < SMELT_TICKS and slot.item in FUEL_TICKS:
                self._heat += FUEL_TICKS[slot.item]
                self._adjust(slot, slot.item, -1)
        self._heat -= SMELT_TICKS
        self.add(item, recipe.gives)

    def _adjust(self, slot: Slot, item: str, change: int) -> None:
        slot.count += change
        slot.item, slot.wear = (item, slot.wear) if slot.count else ("air", 0)
        self.counts[item] = self.counts.get(item, 0) + change
        self.changed = True
