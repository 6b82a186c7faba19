"""Minecraft's blocks before 1.13: their numbers, their old names, and what they are called today."""

from typing import NamedTuple

COLOURS = (
    *("white", "orange", "magenta", "light_blue", "yellow", "lime", "pink", "gray"),
    *("light_gray", "cyan", "purple", "blue", "brown", "green", "red", "black"),
)
WOODS = ("oak", "spruce", "birch", "jungle", "acacia", "dark_oak")

_FLAG = "false true"
_SIXTEEN = " ".join(map(str, range(16)))
_SIX_WAYS = (7, "facing", "down up north south west east")
_FOUR_WAYS = (3, "facing", "south west north east")
# What a block's four data bits mean: the bits, the property and its values. Other bits pick the variant.
_LAYOUTS = {
    "age": [(15, "age", _SIXTEEN)],
    "anvil": [_FOUR_WAYS],
    "bed": [_FOUR_WAYS, (4, "occupied", _FLAG), (8, "part", "foot head")],
    "bites": [(7, "bites", _SIXTEEN)],
    "comparator": [_FOUR_WAYS, (4, "mode", "compare subtract"), (8, "powered", _FLAG)],
    "dispenser": [_SIX_WAYS, (8, "triggered", _FLAG)],
    "door": [(3, "facing", "east south west north"), (4, "open", _FLAG), (8, "half", "lower upper")],
    "door_top": [(1, "hinge", "left right"), (2, "powered", _FLAG), (8, "half", "lower upper")],
    "double": [(0, "type", "double")],
    "facing": [_SIX_WAYS],
    "gate": [_FOUR_WAYS, (4, "open", _FLAG), (8, "powered", _FLAG)],
    "layers": [(7, "layers", "1 2 3 4 5 6 7 8")],
    "leaves": [(4, "persistent", _FLAG), (8, "", "- -")],
    "level": [(15, "level", _SIXTEEN)],
    "lit": [(0, "lit", "true")],
    "lit_facing": [_SIX_WAYS, (0, "lit", "true")],
    "log": [(12, "axis", "y x z")],
    "moisture": [(7, "moisture", _SIXTEEN)],
    "piston": [_SIX_WAYS, (8, "extended", _FLAG)],
    "plant": [(8, "half", "lower upper")],
    "power": [(15, "power", _SIXTEEN)],
    "repeater": [_FOUR_WAYS, (12, "delay", "1 2 3 4")],
    "rotation": [(15, "rotation", _SIXTEEN)],
    "sapling": [(8, "stage", "0 1")],
    "slab": [(8, "type", "bottom top")],
    "stairs": [(3, "facing", "east west south north"), (4, "half", "bottom top")],
    "trapdoor": [(3, "facing", "north south west east"), (4, "open", _FLAG), (8, "half", "bottom top")],
    "turned": [_FOUR_WAYS],
    "vine": [(1, "south", _FLAG), (2, "west", _FLAG), (4, "north", _FLAG), (8, "east", _FLAG)],
}


def old_colour(colour: str) -> str:
    return "silver" if colour == "light_gray" else colour


def _each(prefixes: tuple[str, ...], suffix: str) -> str:
    return " ".join(f"{prefix}_{suffix}" for prefix in prefixes)


def _dyed_blocks(suffix: str, layout: str) -> str:
    return "".join(f"{old_colour(colour)}_{suffix} /{layout} = {colour}_{suffix};" for colour in COLOURS)


def _torch(name: str, wall_name: str) -> str:
    on_walls = (f"{wall_name}[facing={side}]" for side in ("east", "west", "south", "north"))
    return " ".join((name, *on_walls, name))


_STONE_SLABS = _each(
    (
        "smooth_stone",
        "sandstone",
        "petrified_oak",
        "cobblestone",
        "brick",
        "stone_brick",
        "nether_brick",
        "quartz",
    ),
    "slab",
)
_INFESTED = "stone cobblestone stone_bricks mossy_stone_bricks cracked_stone_bricks chiseled_stone_bricks"
_TULIPS = _each(("red", "orange", "white", "pink"), "tulip")
_REDSTONE_TORCH = _torch("redstone_torch", "redstone_wall_torch")
_OTHER_WOODS = ("spruce", "birch", "jungle", "dark_oak", "acacia")

# In order of block number: `old name [/layout] [= today's names, by variant]`.
_TABLE = f"""
air; stone = stone granite polished_granite diorite polished_diorite andesite polished_andesite;
grass = grass_block; dirt = dirt coarse_dirt podzol; cobblestone; planks = {_each(WOODS, "planks")};
sapling /sapling = {_each(WOODS, "sapling")}; bedrock; flowing_water /level = water; water /level;
flowing_lava /level = lava; lava /level; sand = sand red_sand; gravel; gold_ore; iron_ore; coal_ore;
log /log = {_each(WOODS[:4], "log")}; leaves /leaves = {_each(WOODS[:4], "leaves")};
sponge = sponge wet_sponge; glass; lapis_ore; lapis_block; dispenser /dispenser;
sandstone = sandstone chiseled_sandstone cut_sandstone; noteblock = note_block; bed /bed = red_bed;
golden_rail = powered_rail; detector_rail; sticky_piston /piston; web = cobweb;
tallgrass = dead_bush short_grass fern; deadbush = dead_bush; piston /piston; piston_head /facing;
wool = {_each(COLOURS, "wool")}; piston_extension /facing = moving_piston; yellow_flower = dandelion;
red_flower = poppy blue_orchid allium azure_bluet {_TULIPS} oxeye_daisy; brown_mushroom; red_mushroom;
gold_block; iron_block; double_stone_slab /double = {_STONE_SLABS}; stone_slab /slab = {_STONE_SLABS};
brick_block = bricks; tnt; bookshelf; mossy_cobblestone; obsidian; torch = {_torch("torch", "wall_torch")};
fire /age; mob_spawner = spawner; oak_stairs /stairs; chest /facing; redstone_wire /power; diamond_ore;
diamond_block; crafting_table; wheat /age; farmland /moisture; furnace /facing;
lit_furnace /lit_facing = furnace; standing_sign /rotation = oak_sign; wooden_door /door = oak_door;
ladder /facing; rail; stone_stairs /stairs = cobblestone_stairs; wall_sign /facing = oak_wall_sign; lever;
stone_pressure_plate; iron_door /door; wooden_pressure_plate = oak_pressure_plate; redstone_ore;
lit_redstone_ore /lit = redstone_ore; unlit_redstone_torch = {_REDSTONE_TORCH};
redstone_torch /lit = {_REDSTONE_TORCH}; stone_button; snow_layer /layers = snow; ice; snow = snow_block;
cactus /age; clay; reeds /age = sugar_cane; jukebox; fence = oak_fence; pumpkin /turned = carved_pumpkin;
netherrack; soul_sand; glowstone; portal = nether_portal; lit_pumpkin /turned = jack_o_lantern; cake /bites;
unpowered_repeater /repeater = repeater; powered_repeater /repeater = repeater;
stained_glass = {_each(COLOURS, "stained_glass")}; trapdoor /trapdoor = oak_trapdoor;
monster_egg = {" ".join(f"infested_{name}" for name in _INFESTED.split())};
stonebrick = stone_bricks mossy_stone_bricks cracked_stone_bricks chiseled_stone_bricks;
brown_mushroom_block; red_mushroom_block; iron_bars; glass_pane; melon_block = melon; pumpkin_stem /age;
melon_stem /age; vine /vine; fence_gate /gate = oak_fence_gate; brick_stairs /stairs;
stone_brick_stairs /stairs; mycelium; waterlily = lily_pad; nether_brick = nether_bricks; nether_brick_fence;
nether_brick_stairs /stairs; nether_wart /age; enchanting_table; brewing_stand; cauldron; end_portal;
end_portal_frame /turned; end_stone; dragon_egg; redstone_lamp; lit_redstone_lamp /lit = redstone_lamp;
double_wooden_slab /double = {_each(WOODS, "slab")}; wooden_slab /slab = {_each(WOODS, "slab")}; cocoa;
sandstone_stairs /stairs; emerald_ore; ender_chest /facing; tripwire_hook /turned; tripwire; emerald_block;
spruce_stairs /stairs; birch_stairs /stairs; jungle_stairs /stairs; command_block /facing; beacon;
cobblestone_wall = cobblestone_wall mossy_cobblestone_wall; flower_pot; carrots /age; potatoes /age;
wooden_button = oak_button; skull = skeleton_skull;
anvil /anvil = anvil - - - chipped_anvil - - - damaged_anvil; trapped_chest /facing;
light_weighted_pressure_plate /power; heavy_weighted_pressure_plate /power;
unpowered_comparator /comparator = comparator; powered_comparator /comparator = comparator;
daylight_detector /power; redstone_block; quartz_ore = nether_quartz_ore; hopper /facing;
quartz_block = quartz_block chiseled_quartz_block quartz_pillar[axis=y] quartz_pillar[axis=x]
quartz_pillar[axis=z]; quartz_stairs /stairs; activator_rail; dropper /dispenser;
stained_hardened_clay = {_each(COLOURS, "terracotta")};
stained_glass_pane = {_each(COLOURS, "stained_glass_pane")}; leaves2 /leaves = {_each(WOODS[4:], "leaves")};
log2 /log = {_each(WOODS[4:], "log")}; acacia_stairs /stairs; dark_oak_stairs /stairs; slime = slime_block;
barrier; iron_trapdoor /trapdoor; prismarine = prismarine prismarine_bricks dark_prismarine; sea_lantern;
hay_block /log; carpet = {_each(COLOURS, "carpet")}; hardened_clay = terracotta; coal_block; packed_ice;
double_plant /plant = sunflower lilac tall_grass large_fern rose_bush peony;
standing_banner /rotation = white_banner; wall_banner /facing = white_wall_banner;
daylight_detector_inverted /power = daylight_detector[inverted=true];
red_sandstone = red_sandstone chiseled_red_sandstone cut_red_sandstone; red_sandstone_stairs /stairs;
double_stone_slab2 /double = red_sandstone_slab; stone_slab2 /slab = red_sandstone_slab;
{"".join(f"{wood}_fence_gate /gate;" for wood in _OTHER_WOODS)}
{"".join(f"{wood}_fence;" for wood in _OTHER_WOODS)}
{"".join(f"{wood}_door /door;" for wood in WOODS[1:])}
end_rod /facing; chorus_plant; chorus_flower /age; purpur_block; purpur_pillar /log; purpur_stairs /stairs;
purpur_double_slab /double = purpur_slab; purpur_slab /slab; end_bricks = end_stone_bricks; beetroots /age;
grass_path = dirt_path; end_gateway; repeating_command_block /facing; chain_command_block /facing;
frosted_ice /age; magma = magma_block; nether_wart_block; red_nether_brick = red_nether_bricks;
bone_block /log; structure_void; observer /facing;
{_dyed_blocks("shulker_box", "facing")} {_dyed_blocks("glazed_terracotta", "turned")}
concrete = {_each(COLOURS, "concrete")}; concrete_powder = {_each(COLOURS, "concrete_powder")};
block_253; block_254; structure_block
"""


class OldBlock(NamedTuple):
    name: str
    layout: str
    variants: tuple[str, ...]
    """Today's name for each value of the data bits that the layout leaves over."""


def _parse(entry: str) -> OldBlock:
    head, _, variants = entry.partition(" = ")
    name, _, layout = head.strip().partition(" /")
    return OldBlock(name, layout, tuple(variants.split() or [name]))


OLD_BLOCKS = tuple(map(_parse, _TABLE.split(";")))


def modern_state(number: int, data: int) -> str:
    """Today's block state for `number:data`. Bits that the table cannot read are kept as `legacy_data`."""
    block = OLD_BLOCKS[number] if number < len(OLD_BLOCKS) else OldBlock("", "", (f"block_{number}",))
    layout = "door_top" if block.layout == "door" and data & 8 else block.layout
    found, variant, understood = [], data, True
    for bits, key, text in _LAYOUTS.get(layout, []):
        values, index = text.split(), (data & bits) // (bits & -bits or 1)
        variant &= ~bits
        if index >= len(values):
            understood = False
        elif key:
            found.append(f"{key}={values[index]}")
    if variant >= len(block.variants):
        variant, understood = 0, False
    name, _, own = block.variants[variant].removesuffix("]").partition("[")
    found += filter(None, [own, "" if understood else f"legacy_data={data}"])
    return f"{name}[{','.join(found)}]" if found else name
