"""How a world looks: its textures and its light. Training draws a new look every few frames."""

from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from agentd.worlds.sim.blocks import BLOCKS, WOODS
from agentd.worlds.sim.shading import LEVELS, LIGHTING, Lighting, Words
from agentd.worlds.sim.textures import Colour, Faces, Painter

LookName: TypeAlias = Literal["default", "neon"] | int

# Each thing has one or more base colours. The default look takes the first, and a random look any blend.
PALETTE = {
    "grass": [(80, 118, 60), (70, 112, 50), (82, 116, 84), (104, 128, 66), (76, 108, 72), (122, 122, 62)],
    "dirt": [(122, 88, 62), (134, 96, 67), (112, 78, 54)],
    "sand": [(216, 208, 160), (205, 190, 140)],
    "stone": [(124, 124, 124), (128, 124, 118)],
    "granite": [(152, 110, 92)],
    "diorite": [(182, 182, 184)],
    "andesite": [(132, 134, 134)],
    "bedrock": [(84, 84, 84)],
    "coal_ore": [(44, 44, 44)],
    "iron_ore": [(208, 168, 140)],
    "gold_ore": [(245, 225, 80)],
    "diamond_ore": [(100, 228, 238)],
    "water": [(52, 72, 212), (34, 46, 170), (92, 104, 216), (44, 62, 196)],
    "lava": [(226, 98, 18)],
    "flame": [(255, 214, 96)],
    "planks": [(162, 130, 80)],
    "oak_log": [(106, 82, 52), (112, 84, 58), (92, 76, 46), (104, 96, 86)],
    "birch_log": [(208, 208, 200), (186, 190, 178)],
    "spruce_log": [(58, 38, 20), (48, 30, 16)],
    "dark_oak_log": [(62, 46, 28), (74, 54, 34)],
    "oak_heart": [(176, 142, 90), (168, 128, 88)],
    "birch_heart": [(196, 176, 124)],
    "spruce_heart": [(118, 88, 52)],
    "dark_oak_heart": [(86, 64, 38)],
    "oak_leaves": [(46, 86, 30), (34, 64, 24), (62, 108, 40), (54, 88, 52)],
    "birch_leaves": [(70, 96, 48), (58, 80, 42)],
    "spruce_leaves": [(46, 74, 48), (32, 56, 38)],
    "dark_oak_leaves": [(46, 92, 26), (36, 70, 22)],
    "sky": [(128, 170, 255), (136, 176, 255), (120, 160, 250), (112, 118, 142)],
    "haze": [(176, 204, 255), (160, 192, 255), (190, 212, 255), (130, 136, 156)],
    "cloud": [(222, 226, 236), (176, 182, 196)],
    "deep": [(20, 30, 120), (10, 14, 70), (36, 52, 170)],
    "gloom": [(98, 90, 80), (112, 98, 80), (70, 68, 66), (130, 112, 92)],
}
SNOWY_LOOKS = 0.05
# Far outside what training draws: a look to try fine-tuning on.
NEON = {
    "grass": (255, 120, 20),
    "dirt": (150, 60, 170),
    "sky": (60, 20, 60),
    "haze": (120, 40, 90),
    **{f"{wood}_{part}": (20, 200, 60) for wood in WOODS for part in ("log", "heart")},
    **{f"{wood}_leaves": (40, 110, 235) for wood in WOODS},
}
# The usual value, and the range that a random look draws from.
LIGHT = {
    "x_face": (0.6, 0.45, 0.7),
    "z_face": (0.8, 0.6, 0.9),
    "underside": (0.5, 0.3, 0.6),
    "tree_shade": (0.8, 0.55, 1.0),
    "corner": (0.0, 0.0, 0.95),
    "fog_from": (46.0, 30.0, 60.0),
    "blur_from": (3.0, 1.0, 7.0),
}


class Look(NamedTuple):
    atlas: Words
    lighting: Lighting


@lru_cache(maxsize=4)
def named_look(name: LookName) -> Look:
    """A number is the seed of a random look."""
    if isinstance(name, int):
        return random_look(np.random.default_rng(name))
    colours = {thing: choices[0] for thing, choices in PALETTE.items()} | (NEON if name == "neon" else {})
    light = {setting: usual for setting, (usual, _, _) in LIGHT.items()}
    return _look(
        {thing: np.array(rgb, float) for thing, rgb in colours.items()}, light, np.random.default_rng(0), 0
    )


def random_look(random: np.random.Generator) -> Look:
    colours = {
        thing: random.dirichlet(np.full(len(choices), 0.3))
        @ np.array(choices)
        * np.exp(random.normal(0, 0.09) + random.normal(0, 0.03, 3))
        for thing, choices in PALETTE.items()
    }
    for wood in WOODS:
        colours[f"{wood}_log"] *= min(1, random.uniform(0.6, 1.4))  # Real trunks are often deep in shade.
    if random.random() < SNOWY_LOOKS:
        colours["grass"] = random.uniform(215, 245) * np.array([0.98, 1.0, 1.02])
    light = {setting: random.uniform(low, high) for setting, (_, low, high) in LIGHT.items()}
    return _look(colours, light, random, 1)


def _look(
    colours: dict[str, Colour], light: dict[str, float], random: np.random.Generator, variety: float
) -> Look:
    colours["tall_grass"] = colours["grass"] * 1.05
    lighting = np.zeros(1, LIGHTING)
    for setting in ("sky", "haze", "cloud", "deep"):
        lighting[setting] = colours[setting].clip(0, 255)
    lighting["gloom"] = colours["gloom"] / 255
    for setting, value in light.items():
        lighting[setting] = value
    return Look(_atlas(Painter(colours, random, variety).paint()), lighting)


def _atlas(faces: dict[str, Faces]) -> Words:
    sharp = np.array([faces[block.name] for block in BLOCKS], np.float32).clip(0, 255)
    atlas = np.zeros((len(BLOCKS), LEVELS, 3, 16, 16, 4), np.uint8)
    for level, size in enumerate((1, 2, 4)):
        patches = sum(sharp[:, :, row::size, across::size] for row, across in np.ndindex(size, size))
        atlas[:, level, ..., :3] = (np.asarray(patches) / size**2).repeat(size, 2).repeat(size, 3)
    return atlas.view(np.uint32).ravel()
