"""Recipes, fuels and rewards."""

from typing import NamedTuple


class Recipe(NamedTuple):
    takes: dict[str, int]
    gives: int = 1


_HEADS = {"wooden": "planks", "stone": "cobblestone", "iron": "iron_ingot"}

RECIPES = {
    "planks": Recipe({"log": 1}, 4),
    "stick": Recipe({"planks": 2}, 4),
    "crafting_table": Recipe({"planks": 4}),
    "torch": Recipe({"coal": 1, "stick": 1}, 4),
    "furnace": Recipe({"cobblestone": 8}),
    **{
        f"{tier}_{tool}": Recipe({"stick": 2, head: 3})
        for tier, head in _HEADS.items()
        for tool in ("axe", "pickaxe")
    },
    "iron_ingot": Recipe({"iron_ore": 1}),
    "coal": Recipe({"log": 1}),
}

STATIONS = {"nearbyCraft": "crafting_table", "nearbySmelt": "furnace"}
STATION_DISTANCE = 5.0
STATION_ANGLE = 65.0

SMELT_TICKS = 200
FUEL_TICKS = {
    "coal": 1600,
    "log": 300,
    "planks": 300,
    "crafting_table": 300,
    "wooden_axe": 200,
    "wooden_pickaxe": 200,
    "stick": 100,
    "sapling": 100,
}

MILESTONES = {
    "log": 1,
    "planks": 2,
    "stick": 4,
    "crafting_table": 4,
    "wooden_pickaxe": 8,
    "cobblestone": 16,
    "furnace": 32,
    "stone_pickaxe": 32,
    "iron_ore": 64,
    "iron_ingot": 128,
    "iron_pickaxe": 256,
}
