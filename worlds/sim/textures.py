"""Paints the 16 x 16 textures of every block from noise and a few colours."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.worlds.sim.blocks import WOODS

Colour: TypeAlias = NDArray[np.float64]
Picture: TypeAlias = NDArray[np.float64]
Faces: TypeAlias = tuple[Picture, Picture, Picture]
"""Top, wall and bottom."""

_ROW, _ACROSS = np.indices((16, 16))
_RING = np.maximum(abs(_ROW - 7.5), abs(_ACROSS - 7.5))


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
            all_round[f"{wood}_leaves"] = self._grain(f"{wood}_leaves", 0.22) * _where(
                gaps, self._stray(0.2, 0.9), 1
            )

        faces = {name: (picture, picture, picture) for name, picture in all_round.items()}
        turf, dirt = self._grain("grass", 0.09), all_round["dirt"]
        faces["grass"] = (turf, _where(self.random.integers(2, 5, 16) > _ROW, turf, dirt), dirt)
        worktop = _where(
            (_RING > 6) | (_ROW % 4 == 2) | (_ACROSS % 4 == 2), planks * 0.45, planks * (1.1, 0.85, 0.7)
        )
        hung = _where(self._patches(0.2, (4, 2)), stone * 1.4, planks)
        faces["crafting_table"] = (
            worktop,
            _where((_ROW < 3) | (_ACROSS % 7 < 2), planks * 0.35, hung),
            planks,
        )
        body = self._grain("stone", 0.16, (2, 2)) * _where(_RING > 7, 0.55, 0.9)
        mouths = (abs(_ACROSS - 7.5) < 4.5) & (_ROW % 8 > 2) & (_ROW % 8 < 7)
        faces["furnace"] = (body, _where(mouths, body * 0.15, body * _where(_ROW > 8, 1.35, 1)), body)
        faces |= {f"{wood}_log": self._log(wood) for wood in WOODS}
        faces["air"] = (self._clouds(), self._cracks(), dirt)
        return faces

    def _log(self, wood: str) -> Faces:
        if wood == "birch":
            bark = self._grain("birch_log", 0.07) * _where(
                self._patches(self._stray(0.13, 0.5), (1, 3)), 0.3, 1
            )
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
            row, across = (
                np.clip(7.5 + np.cumsum(wave(bends)), 0, 15).astype(int) for wave in (np.sin, np.cos)
            )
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
