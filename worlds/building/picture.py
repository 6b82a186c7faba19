"""Isometric pictures of a blueprint, or of a site against its blueprint."""

import colorsys
import math
import zlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from agentd.worlds.blueprints.blueprint import Blueprint, material
from agentd.worlds.building.site import ObservedSite

Colour = tuple[int, int, int]

BACKGROUND, GROUND = (250, 250, 247), (222, 229, 214)
LEGEND = {
    "placed": (150, 156, 168),
    "missing": (60, 140, 255),
    "wrong": (225, 45, 45),
    "agent": (255, 185, 0),
}
_PLACED, _MISSING, _WRONG, _AGENT = range(1, 5)
_LEGEND_HEIGHT = 20
_GHOST_OPACITY = 100
_SHADES = np.array([1.0, 0.8, 0.62, 0.45])  # top, left, right, outline

# The first word found in a block's name gives its colour.
_WORDS: dict[str, Colour] = {
    "white": (235, 235, 235),
    "black": (45, 45, 50),
    "gray": (125, 125, 125),
    "red": (185, 55, 50),
    "orange": (235, 125, 35),
    "yellow": (240, 205, 60),
    "lime": (120, 195, 50),
    "green": (85, 120, 45),
    "cyan": (35, 145, 150),
    "blue": (70, 105, 200),
    "purple": (130, 60, 175),
    "magenta": (190, 75, 180),
    "pink": (235, 150, 175),
    "brown": (115, 75, 45),
    "glass": (190, 225, 238),
    "water": (70, 115, 225),
    "leaves": (70, 135, 55),
    "grass": (105, 165, 70),
    "log": (105, 80, 50),
    "spruce": (120, 88, 52),
    "planks": (190, 155, 95),
    "oak": (180, 145, 88),
    "dirt": (135, 97, 68),
    "sand": (220, 208, 160),
    "stone": (140, 140, 143),
    "brick": (160, 85, 70),
}


def draw_site(
    wanted: Blueprint | None, site: ObservedSite | None = None, width: int = 480
) -> NDArray[np.uint8]:
    """An RGB picture seen from above the origin's corner. Its height depends only on the grid's size.

    A blueprint or a site alone is drawn in the colours of its materials. Together they show which blocks
    are placed, missing and wrong.
    """
    if site is None or not site.known:
        if wanted is None:
            raise ValueError("there is neither a blueprint nor a site to draw")
        return _draw(wanted.grid, [block_colour(name) for name in wanted.palette], width)
    if wanted is None:
        cells, colours = site.grid.astype(np.int32), [*map(block_colour, site.palette.names), LEGEND["agent"]]
        return _draw(_with_agent(cells, site, len(colours) - 1), colours, width)
    target = np.zeros_like(site.grid)
    common = tuple(slice(min(sides)) for sides in zip(target.shape, wanted.size, strict=True))
    target[common] = site.palette.renumber(wanted.grid, wanted.palette)[common]
    cells = np.where(site.grid == 0, _MISSING * (target != 0), np.where(site.grid == target, _PLACED, _WRONG))
    counts = np.bincount(cells.ravel(), minlength=_AGENT)[1:]
    picture = _draw(_with_agent(cells, site, _AGENT), [BACKGROUND, *LEGEND.values()], width, ghost=_MISSING)
    return np.concatenate([picture, _legend(counts.tolist(), width)])


def block_colour(name: str) -> Colour:
    name = material(name)
    for word, colour in _WORDS.items():
        if word in name:
            return colour
    red, green, blue = colorsys.hsv_to_rgb(zlib.crc32(name.encode()) / 2**32, 0.45, 200)
    return int(red), int(green), int(blue)


def _with_agent(cells: NDArray[np.integer], site: ObservedSite, mark: int) -> NDArray[np.integer]:
    x, y, z, _ = site.pose
    cells = np.pad(cells, ((0, 0), (0, 2), (0, 0)))
    if 0 <= x < cells.shape[0] and 0 <= z < cells.shape[2]:
        cells[x, y : y + 2, z] = mark
    return cells


def _draw(
    cells: NDArray[np.integer], colours: list[Colour], width: int, ghost: int = -1
) -> NDArray[np.uint8]:
    """Cells that hold `ghost` are translucent."""
    span = max(cells.shape[0] + cells.shape[2], cells.shape[1])
    cells = _coarsened(cells, math.ceil(span / width))
    size_x, size_y, size_z = cells.shape
    unit = 2 * math.ceil(0.6 * width / max(size_x + size_z, size_y))
    shape = unit * size_y + unit * (size_x + size_z) // 2, unit * (size_x + size_z)
    canvas = Image.new("RGB", shape[::-1], BACKGROUND)
    corners = [(0, 0), (size_x, 0), (size_x, size_z), (0, size_z)]
    outline = [((size_x - x + z) * unit, shape[0] - (x + z) * unit // 2) for x, z in corners]
    ImageDraw.Draw(canvas).polygon(outline, GROUND)
    solids = _nearest_faces(cells, (cells != 0) & (cells != ghost), unit, shape)
    ghosts = _nearest_faces(cells, cells == ghost, unit, shape)
    tints = (np.array(colours)[:, None] * _SHADES[:, None]).reshape(-1, 3).astype(np.uint8)
    for faces, shown, opacity in ((solids, solids > 0, 255), (ghosts, ghosts > solids, _GHOST_OPACITY)):
        layer = Image.fromarray(tints.take(faces & 0xFFFFF, axis=0).reshape(*shape, 3))
        canvas.paste(layer, mask=Image.fromarray(shown.reshape(shape) * np.uint8(opacity)))
    margin = max(2, width // 40)
    scale = (width - 2 * margin) / max(shape[1], shape[0] / 1.5)
    fitted = max(1, round(shape[1] * scale)), max(1, round(shape[0] * scale))
    drawn = canvas.resize(fitted, Image.Resampling.BILINEAR)
    page = Image.new("RGB", (width, 2 * (drawn.height // 2 + margin)), BACKGROUND)
    page.paste(drawn, ((width - drawn.width) // 2, margin))
    return np.array(page)


def _coarsened(cells: NDArray[np.integer], factor: int) -> NDArray[np.integer]:
    for axis in range(3 if factor > 1 else 0):
        cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], factor), axis)
    return cells


def _nearest_faces(
    cells: NDArray[np.integer], shown: NDArray[np.bool_], unit: int, shape: tuple[int, int]
) -> NDArray[np.int64]:
    """For each pixel, the nearest cube's nearness above 20 bits that hold its block and face."""
    exposed = shown.copy()
    exposed[1:, :-1, 1:] &= ~(shown[:-1, :-1, 1:] & shown[1:, 1:, 1:] & shown[1:, :-1, :-1])
    x, y, z = np.nonzero(exposed)
    size_x, _, size_z = cells.shape
    corners = (shape[0] - (x + z) * unit // 2 - (y + 2) * unit) * shape[1] + (size_x - 1 - x + z) * unit
    keys = (size_x + size_z - x - z + y) << 20 | cells[x, y, z].astype(np.int64) << 2
    rows, columns, faces = _cube(unit)
    nearest = np.zeros(shape[0] * shape[1], np.int64)
    np.maximum.at(
        nearest, (corners[:, None] + rows * shape[1] + columns).ravel(), (keys[:, None] | faces).ravel()
    )
    return nearest


def _cube(unit: int) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.int64]]:
    """The rows, columns and faces of the pixels of one cube."""
    down, across = np.mgrid[: 2 * unit, : 2 * unit] + 0.5
    aside = np.abs(across - unit)
    to_rim = np.minimum(np.minimum(down, 2 * unit - down) - aside / 2, unit - aside)
    under_top = down + aside / 2 - unit
    faces = np.where(under_top < 0, 0, np.where(across < unit, 1, 2))
    if unit >= 8:
        faces[(to_rim < 0.8) | (np.abs(under_top) < 0.6)] = 3
    rows, columns = np.nonzero(to_rim >= 0)
    return rows, columns, faces[rows, columns]


def _legend(counts: list[int], width: int) -> NDArray[np.uint8]:
    strip = Image.new("RGB", (width, _LEGEND_HEIGHT), BACKGROUND)
    pen = ImageDraw.Draw(strip)
    for index, (label, colour) in enumerate(LEGEND.items()):
        left = 6 + index * width // len(LEGEND)
        pen.rectangle((left, 4, left + 9, 13), colour)
        pen.text((left + 14, 3), f"{label} {counts[index]}" if index < len(counts) else label, (40, 40, 40))
    return np.array(strip)
