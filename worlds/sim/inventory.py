"""The player's 36 slots. Slot 0 is the hand, and slot order decides what burns first."""

from collections.abc import Mapping
from dataclasses import dataclass

from agentd.worlds.sim.blocks import TIERS
from agentd.worlds.sim.recipes import FUEL_TICKS, SMELT_TICKS, Recipe
from agentd.worlds.survival import ITEMS, SLOTS, STACK, TOOLS


@dataclass
class Slot:
    item: str = "air"
    count: int = 0
    wear: int = 0


class Inventory:
    def __init__(self) -> None:
        self.slots = [Slot() for _ in range(SLOTS)]
        self.counts: dict[str, int] = {}
        self.changed = True
        self._heat = 0

    @property
    def held(self) -> str:
        return self.slots[0].item

    def report(self) -> tuple[dict[str, int], str]:
        """The counts and the held item, in MineRL's names."""
        held = self.held if self.held in TOOLS or self.held == "air" else "other"
        return {item: self.counts[item] for item in ITEMS if self.counts.get(item)}, held

    def add(self, item: str, count: int = 1) -> bool:
        """False if some did not fit."""
        limit = 1 if item in TOOLS else STACK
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
        if hand.item in TOOLS:
            hand.wear += 1
            if hand.wear > TIERS[hand.item.partition("_")[0]].durability:
                self._adjust(hand, hand.item, -1)

    def craft(self, item: str, recipe: Recipe) -> None:
        if self.take(recipe.takes):
            self.add(item, recipe.gives)

    def smelt(self, item: str, recipe: Recipe) -> None:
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
