"""Draws the player's view."""

import math

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import fast_kernel
from agentd.worlds.sim.blocks import BLOCKS, TORCH
from agentd.worlds.sim.body import Bodies
from agentd.worlds.sim.drops import BLOCK, HALF_SIZE, Rows
from agentd.worlds.sim.grid import column
from agentd.worlds.sim.look import Look
from agentd.worlds.sim.rays import PIXELS, Floats, View, trace, view_of
from agentd.worlds.sim.shading import BLOCK_TEXELS, FACE_TEXELS, WALL, Bytes, Lighting, Words, shade
from agentd.worlds.sim.sight_maps import LAYER, Map
from agentd.worlds.sim.terrain import Terrain
from agentd.worlds.survival import FIELD_OF_VIEW, FRAME_SIZE

SPRITE = len(BLOCKS)
"""What `Camera.seen` holds where a pixel shows a dropped item or a torch."""
NO_DROPS = np.empty((0, BLOCK + 2))
NO_TORCHES = np.empty((0, 3))


class Camera:
    """After `draw`, `seen` and `depth` hold each pixel's block and depth, for training labels."""

    def __init__(self, look: Look, field_of_view: float = FIELD_OF_VIEW) -> None:
        self.look = look
        self.field_of_view = field_of_view
        self.seen = np.zeros(PIXELS, np.uint8)
        self.depth = np.zeros(PIXELS, np.float32)

    def draw(self, terrain: Terrain, bodies: Bodies, drops: Rows = NO_DROPS) -> NDArray[np.uint8]:
        frame = np.empty((FRAME_SIZE, FRAME_SIZE, 3), np.uint8)
        torches = np.add(list(terrain.torches), 0.5) if terrain.torches else NO_TORCHES
        maps, look = (terrain.skips, terrain.cover), self.look
        _draw(
            bodies,
            self.field_of_view,
            *maps,
            look.atlas,
            look.lighting,
            torches,
            drops,
            self.seen,
            self.depth,
            frame,
        )
        return frame


@fast_kernel
def _draw(
    bodies: Bodies,
    field_of_view: float,
    skips: Map,
    cover: Map,
    atlas: Words,
    lighting: Lighting,
    torches: Rows,
    drops: Rows,
    seen: Bytes,
    depth: Floats,
    frame: Bytes,
) -> None:
    body = bodies[0]
    view = view_of(body, field_of_view)
    colours = np.empty(PIXELS, np.uint32)
    cracked = body.dig_y * LAYER + column(body.dig_x, body.dig_z)
    trace(view, body.submerged, skips, depth)
    shade(
        view,
        body.submerged,
        lighting[0],
        atlas,
        skips,
        cover,
        torches,
        cracked,
        body.dug,
        depth,
        seen,
        colours,
    )
    for drop in drops:
        texture = atlas[int(drop[BLOCK]) * BLOCK_TEXELS + WALL * FACE_TEXELS :]
        _sprite(view, drop[0], drop[1] + 0.2, drop[2], HALF_SIZE, HALF_SIZE, texture, depth, seen, colours)
    for torch in torches:
        texture = atlas[TORCH * BLOCK_TEXELS + WALL * FACE_TEXELS :]
        _sprite(view, torch[0], torch[1] - 0.15, torch[2], 0.07, 0.35, texture, depth, seen, colours)
    channels = frame.reshape(-1)
    for pixel in range(PIXELS):
        colour = colours[pixel]
        channels[3 * pixel], channels[3 * pixel + 1], channels[3 * pixel + 2] = (
            colour,
            colour >> 8,
            colour >> 16,
        )


@fast_kernel
def _sprite(
    view: View,
    x: float,
    y: float,
    z: float,
    half_width: float,
    half_height: float,
    texture: Words,
    depth: Floats,
    seen: Bytes,
    colours: Words,
) -> None:
    """A small upright picture that faces the eye."""
    cell, eye, ahead, right, down = view
    x, y, z = x - cell[0] - eye[0], y - cell[1] - eye[1], z - cell[2] - eye[2]
    distance = x * ahead[0] + y * ahead[1] + z * ahead[2]
    if distance < 0.15:
        return
    pixel_size = math.hypot(right[0], right[2])
    scale = 1 / (distance * pixel_size)
    left = FRAME_SIZE / 2 + ((x * right[0] + z * right[2]) / pixel_size - half_width) * scale
    top = FRAME_SIZE / 2 + ((x * down[0] + y * down[1] + z * down[2]) / pixel_size - half_height) * scale
    width, height = 2 * half_width * scale, 2 * half_height * scale
    for row in range(max(0, round(top)), min(FRAME_SIZE, round(top + height))):
        for across in range(max(0, round(left)), min(FRAME_SIZE, round(left + width))):
            pixel = row * FRAME_SIZE + across
            if distance < depth[pixel]:
                u, v = int((across + 0.5 - left) / width * 15.9), int((row + 0.5 - top) / height * 15.9)
                depth[pixel], seen[pixel], colours[pixel] = distance, SPRITE, texture[(v * 16 + u) & 255]
