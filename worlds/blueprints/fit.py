"""What a world can make of a block state. Most of this is about Malmo, which is Minecraft 1.11.2."""

from functools import cache
from typing import NamedTuple

from agentd.worlds.blueprints.blueprint import AIR, material, properties
from agentd.worlds.blueprints.legacy import COLOURS, OLD_BLOCKS, WOODS, OldBlock, old_colour
from agentd.worlds.protocol import Capabilities

_LAST_NUMBER = 234  # The rest came with 1.12.
_CUBES = {
    *("stone", "grass", "dirt", "cobblestone", "planks", "bedrock", "sand", "gravel", "log", "log2"),
    *("leaves", "leaves2", "sponge", "glass", "stained_glass", "dispenser", "dropper", "observer"),
    *("sandstone", "red_sandstone", "noteblock", "jukebox", "piston", "sticky_piston", "wool", "tnt"),
    *("bookshelf", "mossy_cobblestone", "obsidian", "crafting_table", "furnace", "ice", "packed_ice"),
    *("snow", "clay", "hardened_clay", "stained_hardened_clay", "pumpkin", "lit_pumpkin", "netherrack"),
    *("glowstone", "monster_egg", "stonebrick", "mycelium", "nether_brick", "red_nether_brick", "magma"),
    *("end_stone", "end_bricks", "redstone_lamp", "beacon", "barrier", "prismarine", "sea_lantern"),
    *("purpur_pillar", "mob_spawner"),
    *(block.name for block in OLD_BLOCKS if block.name.endswith(("_block", "_ore", "_shulker_box"))),
}
_FLUIDS = {"water", "flowing_water", "lava", "flowing_lava"}
_FALLING = {"sand", "gravel"}
_STONES = ("stone", "granite", "smooth_granite", "diorite", "smooth_diorite", "andesite", "smooth_andesite")
_DYES = tuple(map(old_colour, COLOURS))
# The only variants that Malmo's mission schema has words for, in the order of their data values.
_WORDS = {
    "stone": _STONES,
    "planks": WOODS,
    **dict.fromkeys(("log", "leaves"), WOODS[:4]),
    **dict.fromkeys(("log2", "leaves2"), WOODS[4:]),
    **dict.fromkeys(("wool", "stained_glass", "stained_hardened_clay"), _DYES),
}
# What a block has when it is put down with no choice made.
_PLAIN = {("axis", "y"), ("snowy", "false"), ("lit", "false"), ("waterlogged", "false")}


class Fit(NamedTuple):
    place: str | None
    """The name to send as `block`, or None if the world cannot place it."""
    seen: str
    """The name that the world's grid then shows."""
    why: str | None = None
    """Why the block cannot be counted as exact."""
    falls: bool = False


class OldItem(NamedTuple):
    """A block as a Malmo mission names it."""

    block: OldBlock
    variant: int

    @property
    def modern_name(self) -> str:
        return material(self.block.variants[self.variant])

    @property
    def attributes(self) -> dict[str, str]:
        words = _WORDS.get(self.block.name)
        if words is _DYES:
            return {"type": self.block.name, "colour": _DYES[self.variant].upper()}
        return {
            "type": self.block.name,
            **({"variant": words[self.variant]} if words and self.variant else {}),
        }


def fit(state: str, world: Capabilities) -> Fit:
    if world.blocks == "malmo" and state != AIR:
        return fit_to_malmo(state)
    name, items = material(state), world.item_names or ()
    is_any_planks = "planks" in items and name.endswith("_planks") and name not in items
    return Fit("planks", "planks") if is_any_planks else Fit(state, state)


def fit_to_malmo(state: str) -> Fit:
    item = old_item(state)
    if item is None:
        return Fit(None, state, "Minecraft 1.11.2 has no such block")
    if why := _why_not(item):
        return Fit(None, state, why)
    lost = [key for key, value in properties(state).items() if (key, value) not in _PLAIN]
    lost = [key for key in lost if key not in ("variant", "color")]
    why = "Malmo's grid does not show which variant was placed" if item.variant else None
    if lost:
        why = f"Malmo can neither choose nor see its {', '.join(lost)}"
    return Fit(item.modern_name, item.modern_name, why, item.block.name in _FALLING)


def old_item(state: str) -> OldItem | None:
    """Takes today's names, and the old ones that files from before 1.13 use."""
    name, chosen = material(state), properties(state)
    word = chosen.get("variant") or chosen.get("color")
    if name == "grass" and "snowy" not in chosen:
        name = "short_grass"
    block = _by_old_name().get(name)
    if block and word:
        return OldItem(block, _variant(block, word))
    return _by_modern_name().get(name) or (OldItem(block, 0) if block else None)


def shown_name(old_name: str) -> str:
    """Today's name for a bare name in Malmo's grid, taken to be its first variant."""
    block = _by_old_name().get(old_name)
    return OldItem(block, 0).modern_name if block else old_name


def _variant(block: OldBlock, word: str) -> int:
    if word in (words := _WORDS.get(block.name, ())):
        return words.index(word)
    # Which other variant does not matter, since a mission can name none of them.
    return 0 if word in ("default", block.name) else min(1, len(block.variants) - 1)


def _why_not(item: OldItem) -> str | None:
    name = item.block.name
    if name in _FLUIDS:
        return "a fluid cannot be placed"
    if item.block.layout in ("door", "bed", "plant"):
        return "it takes two cells, and Malmo places one"
    if name not in _CUBES:
        return "it is not a full cube, which the builder needs to stand on and to aim at"
    if item.variant and name not in _WORDS:
        return f"a Malmo mission cannot name this variant of {OldItem(item.block, 0).modern_name}"
    return None


@cache
def _by_old_name() -> dict[str, OldBlock]:
    return {block.name: block for block in OLD_BLOCKS[: _LAST_NUMBER + 1]}


@cache
def _by_modern_name() -> dict[str, OldItem]:
    items = [OldItem(block, n) for block in _by_old_name().values() for n in range(len(block.variants))]
    return {item.modern_name: item for item in reversed(items)}
