"""How a world looks: its light, and 16 x 16 textures painted from noise. Training keeps changing it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.worlds.sim.blocks import BLOCKS, WOODS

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

TOP, WALL, BOTTOM = range(3)
FACE_TEXELS = 256
LEVELS = 3
"""Each face is stored sharp, and blurred twice for the distance."""
BLOCK_TEXELS = LEVELS * 3 * FACE_TEXELS
_LIGHT_COLOURS = ("sky", "haze", "cloud", "gloom", "deep")
LIGHTING = np.dtype([(name, "f4", 3) for name in _LIGHT_COLOURS] + [(name, "f4") for name in LIGHT])

Lighting: TypeAlias = Any
Words: TypeAlias = NDArray[np.uint32]
Colour: TypeAlias = NDArray[np.float64]
Picture: TypeAlias = NDArray[np.float64]
Faces: TypeAlias = tuple[Picture, Picture, Picture]
"""Top, wall and bottom."""

_ROW, _ACROSS = np.indices((16, 16))
_RING = np.maximum(abs(_ROW - 7.5), abs(_ACROSS - 7.5))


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
    arrays = {thing: np.array(rgb, float) for thing, rgb in colours.items()}
    return _look(arrays, light, np.random.default_rng(0), 0)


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
    for setting in _LIGHT_COLOURS:
        lighting[setting] = colours[setting].clip(0, 255)
    lighting["gloom"] = colours["gloom"] / 255  # It multiplies the others.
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


class Painter:
    """`variety` of 0 paints at the usual contrast; 1 strays as far as training wants."""

    def __init__(self, colours: Mapping[str, Colour], random: np.random.Generator, variety: float) -> None:
        self.colours = colours
        self.random = random
        self.variety = variety

    def paint(self) -> dict[str, Faces]:
        plain = {"water": 0.06, "lava": 0.2, "tall_grass": 0.2, "bedrock": 0.45, "dirt": 0.17, "sand": 0.05}
        plain |= {"granite": 0.14, "diorite": 0.16, "andesite": 0.09}
        all_round = {name: self._grain(name, contrast) for name, contrast in plain.items()}
        all_round["stone"] = stone = self._grain("stone", 0.09, (1, 3))
        all_round["sandstone"] = self._grain("sand", 0.06, (2, 8)) * 0.95
        all_round["cobblestone"] = self._grain("stone", 0.22, (2, 3))
        all_round["planks"] = planks = self._grain("planks", 0.07, (1, 5)) * _where(_ROW % 4 == 3, 0.65, 1.0)
        all_round["torch"] = _where(_ROW < 4, self._grain("flame", 0.1), planks * 0.7)
        for ore in ("coal_ore", "iron_ore", "gold_ore", "diamond_ore"):
            all_round[ore] = _where(self._patches(0.24, (2, 2)) & (_RING < 7), self._grain(ore, 0.12), stone)
        for wood in WOODS:
            gaps = self._patches(self._stray(0.33, 0.45), (1, 1))
            leaves = self._grain(f"{wood}_leaves", 0.22)
            all_round[f"{wood}_leaves"] = leaves * _where(gaps, self._stray(0.2, 0.9), 1)

        faces = {name: (picture, picture, picture) for name, picture in all_round.items()}
        turf, dirt = self._grain("grass", 0.09), all_round["dirt"]
        faces["grass"] = (turf, _where(self.random.integers(2, 5, 16) > _ROW, turf, dirt), dirt)
        grooves = (_RING > 6) | (_ROW % 4 == 2) | (_ACROSS % 4 == 2)
        worktop = _where(grooves, planks * 0.45, planks * (1.1, 0.85, 0.7))
        hung = _where(self._patches(0.2, (4, 2)), stone * 1.4, planks)
        wall = _where((_ROW < 3) | (_ACROSS % 7 < 2), planks * 0.35, hung)
        faces["crafting_table"] = (worktop, wall, planks)
        body = self._grain("stone", 0.16, (2, 2)) * _where(_RING > 7, 0.55, 0.9)
        mouths = (abs(_ACROSS - 7.5) < 4.5) & (_ROW % 8 > 2) & (_ROW % 8 < 7)
        faces["furnace"] = (body, _where(mouths, body * 0.15, body * _where(_ROW > 8, 1.35, 1)), body)
        faces |= {f"{wood}_log": self._log(wood) for wood in WOODS}
        faces["air"] = (self._clouds(), self._cracks(), dirt)
        return faces

    def _log(self, wood: str) -> Faces:
        if wood == "birch":
            bark = self._grain("birch_log", 0.07)
            bark *= _where(self._patches(self._stray(0.13, 0.5), (1, 3)), 0.3, 1)
        else:
            furrows = _where(self._patches(0.3, (int(self._stray(6, 0.5)), 1)), self._stray(0.62, 0.2), 1.08)
            bark = self._grain(f"{wood}_log", 0.13, (3, 1)) * furrows
        rings = self._grain(f"{wood}_heart", 0.04) * _where(_RING % 2 < 1, self._stray(0.85, 0.1), 1)
        end = _where(_RING > 7, bark, rings)
        return end, bark, end

    def _clouds(self) -> Picture:
        return _where(self._patches(self._stray(0.25, 0.8), (2, 2)), np.full(3, 215.0), 0)

    def _cracks(self) -> Picture:
        """The progress, from 0 to 255, at which each texel cracks: lines that spread from the middle."""
        appears = np.full((16, 16, 3), 255.0)
        for heading in self.random.uniform(0, 1, 9) + np.arange(9) * 0.7:
            bends = heading + self.random.normal(0, 0.6, 11)
            line = 7.5 + np.cumsum([np.sin(bends), np.cos(bends)], 1)
            row, across = line.clip(0, 15).astype(int)
            appears[row[::-1], across[::-1]] = np.linspace(235, 15, 11)[:, None]
        return appears

    def _stray(self, usual: float, spread: float) -> float:
        return usual * float(np.exp(self.variety * spread * self.random.uniform(-1, 1)))

    def _noise(self, patch: tuple[int, int]) -> Picture:
        rows = (_ROW + self.random.integers(0, 16, 16)[_ACROSS // patch[1]]) // patch[0]
        return self.random.normal(size=(32, 16))[rows, _ACROSS // patch[1]]

    def _patches(self, share: float, patch: tuple[int, int]) -> NDArray[np.bool_]:
        noise = self._noise(patch)
        return np.asarray(noise < np.sort(noise, axis=None)[int(share * 255)])

    def _grain(self, name: str, contrast: float, patch: tuple[int, int] = (1, 1)) -> Picture:
        brightness = 1 + self._stray(contrast, 0.6) * self._noise(patch).clip(-2, 2)
        return np.asarray(self.colours[name] * brightness[..., None])


def _where(mask: NDArray[np.bool_], inside: Picture | float, outside: Picture | float) -> Picture:
    return np.where(mask[..., None], inside, outside)
