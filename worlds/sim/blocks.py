"""The blocks of the survival world, and what breaking each one takes and gives."""

import math
from typing import Literal, NamedTuple

import numpy as np


class Block(NamedTuple):
    name: str
    kind: Literal["air", "liquid", "plant", "soil", "rock", "ore", "log", "leaves", "other"]
    hardness: float = math.inf
    tool: str | None = None
    tier: int = 0
    """The least tier of `tool` that gets the drop; 0 means any hand."""
    drop: str | None = None
    chance: float = 1.0
    solid: bool = True


WOODS = ("oak", "birch", "spruce", "dark_oak")

# A block's number is its place here. The renderer has six bits for it, and reads an empty cell as the first.
BLOCKS = (
    Block("air", "air", solid=False),
    Block("water", "liquid", solid=False),
    Block("lava", "liquid", solid=False),
    Block("tall_grass", "plant", 0.0, drop="seeds", chance=0.125, solid=False),
    Block("torch", "other", 0.0, drop="torch", solid=False),
    Block("bedrock", "other"),
    Block("grass", "soil", 0.6, drop="dirt"),
    Block("dirt", "soil", 0.5, drop="dirt"),
    Block("sand", "soil", 0.5, drop="sand"),
    Block("sandstone", "rock", 0.8, "pickaxe", 1, "sandstone"),
    Block("stone", "rock", 1.5, "pickaxe", 1, "cobblestone"),
    *(Block(name, "rock", 1.5, "pickaxe", 1, "stone") for name in ("granite", "diorite", "andesite")),
    Block("cobblestone", "rock", 2.0, "pickaxe", 1, "cobblestone"),
    Block("coal_ore", "ore", 3.0, "pickaxe", 1, "coal"),
    Block("iron_ore", "ore", 3.0, "pickaxe", 2, "iron_ore"),
    Block("gold_ore", "ore", 3.0, "pickaxe", 3, "gold_ore"),
    Block("diamond_ore", "ore", 3.0, "pickaxe", 3, "diamond"),
    Block("crafting_table", "other", 2.5, "axe", 0, "crafting_table"),
    Block("furnace", "other", 3.5, "pickaxe", 1, "furnace"),
    Block("planks", "other", 2.0, "axe", 0, "planks"),
    *(Block(f"{wood}_log", "log", 2.0, "axe", 0, "log") for wood in WOODS),
    *(Block(f"{wood}_leaves", "leaves", 0.2, drop="sapling", chance=0.05) for wood in WOODS),
)
ID = {block.name: number for number, block in enumerate(BLOCKS)}
AIR, WATER, LAVA, TALL_GRASS, TORCH = (ID[name] for name in ("air", "water", "lava", "tall_grass", "torch"))
BEDROCK, GRASS, DIRT, STONE = (ID[name] for name in ("bedrock", "grass", "dirt", "stone"))
SAND, SANDSTONE = ID["sand"], ID["sandstone"]

# Properties by block number, for the kernels.
SOLID = np.array([block.solid for block in BLOCKS])
LIQUID, LOG, LEAVES = (np.array([b.kind == kind for b in BLOCKS]) for kind in ("liquid", "log", "leaves"))
GROUND = SOLID & ~LOG & ~LEAVES

# The `stone` item only ever comes from granite, diorite and andesite, and goes back as one of them.
PLACED_AS = {"stone": "andesite"}


class ToolRules(NamedTuple):
    kind: str
    tier: int
    speed: int
    durability: int


_MATERIALS = {"wooden": (1, 2, 59), "stone": (2, 4, 131), "iron": (3, 6, 250)}
TOOL_RULES = {
    f"{material}_{kind}": ToolRules(kind, *numbers)
    for material, numbers in _MATERIALS.items()
    for kind in ("axe", "pickaxe")
}
_HAND = ToolRules("hand", 0, 1, 0)


def _against(block: Block, held: str) -> ToolRules:
    """The wrong tool is no better than a hand."""
    tool = TOOL_RULES.get(held, _HAND)
    return tool if tool.kind == block.tool else _HAND


def harvests(block: Block, held: str) -> bool:
    return _against(block, held).tier >= block.tier


def break_ticks(block: Block, held: str) -> float:
    """For a player who stands on the ground with a dry head."""
    return block.hardness * (30 if harvests(block, held) else 100) / _against(block, held).speed
