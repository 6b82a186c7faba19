"""The blocks of the survival world, and what breaking each one takes and gives."""

import math
from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    name: str
    hardness: float = math.inf
    tool: str | None = None
    tier: int = 0
    """The least tier of `tool` that gets the drop; 0 means any hand."""
    drop: str | None = None
    chance: float = 1.0
    solid: bool = True


WOODS = ("oak", "birch", "spruce", "dark_oak")

BLOCKS = (
    Block("air", solid=False),
    Block("water", solid=False),
    Block("lava", solid=False),
    Block("tall_grass", 0.0, drop="seeds", chance=0.125, solid=False),
    Block("torch", 0.0, drop="torch", solid=False),
    Block("bedrock"),
    Block("grass", 0.6, drop="dirt"),
    Block("dirt", 0.5, drop="dirt"),
    Block("sand", 0.5, drop="sand"),
    Block("sandstone", 0.8, "pickaxe", 1, "sandstone"),
    Block("stone", 1.5, "pickaxe", 1, "cobblestone"),
    Block("granite", 1.5, "pickaxe", 1, "stone"),
    Block("diorite", 1.5, "pickaxe", 1, "stone"),
    Block("andesite", 1.5, "pickaxe", 1, "stone"),
    Block("cobblestone", 2.0, "pickaxe", 1, "cobblestone"),
    Block("coal_ore", 3.0, "pickaxe", 1, "coal"),
    Block("iron_ore", 3.0, "pickaxe", 2, "iron_ore"),
    Block("gold_ore", 3.0, "pickaxe", 3, "gold_ore"),
    Block("diamond_ore", 3.0, "pickaxe", 3, "diamond"),
    Block("crafting_table", 2.5, "axe", 0, "crafting_table"),
    Block("furnace", 3.5, "pickaxe", 1, "furnace"),
    Block("planks", 2.0, "axe", 0, "planks"),
    *(Block(f"{wood}_log", 2.0, "axe", 0, "log") for wood in WOODS),
    *(Block(f"{wood}_leaves", 0.2, drop="sapling", chance=0.05) for wood in WOODS),
)
ID = {block.name: number for number, block in enumerate(BLOCKS)}
SOLID = np.array([block.solid for block in BLOCKS])

AIR, WATER, LAVA, TALL_GRASS, TORCH = (ID[name] for name in ("air", "water", "lava", "tall_grass", "torch"))
BEDROCK, GRASS, DIRT, STONE = (ID[name] for name in ("bedrock", "grass", "dirt", "stone"))
SAND, SANDSTONE = ID["sand"], ID["sandstone"]
FIRST_LOG, FIRST_LEAVES = ID["oak_log"], ID["oak_leaves"]

# The `stone` item only ever comes from granite, diorite and andesite, and goes back as one of them.
PLACED_AS = {"stone": "andesite"}


class Tier(NamedTuple):
    level: int
    speed: int
    durability: int


TIERS = {"wooden": Tier(1, 2, 59), "stone": Tier(2, 4, 131), "iron": Tier(3, 6, 250)}


def _tier_against(block: Block, held: str) -> Tier:
    material, _, tool = held.partition("_")
    return TIERS[material] if tool == block.tool else Tier(0, 1, 0)


def harvests(block: Block, held: str) -> bool:
    return _tier_against(block, held).level >= block.tier


def break_ticks(block: Block, held: str) -> float:
    """For a player who stands on the ground with a dry head."""
    return block.hardness * (30 if harvests(block, held) else 100) / _tier_against(block, held).speed
