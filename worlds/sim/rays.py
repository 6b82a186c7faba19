"""Finds what each pixel sees.

All rays advance together, a box of the skip map at a time, and finished ones drop out. The arithmetic runs
in loops without branches or look-ups, which compile to vector instructions; it is all float32 and int32
so that the most rays fit in one.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy.typing import NDArray

from agentd.base.jit import fast_kernel, inline, kernel
from agentd.worlds.sim.blocks import TALL_GRASS, WATER
from agentd.worlds.sim.body import Body, gaze
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SIDE
from agentd.worlds.sim.terrain import FILLED, LAYER, RISING, Map
from agentd.worlds.survival import FRAME_SIZE

PIXELS = FRAME_SIZE * FRAME_SIZE
FAR = 64.0
SKY = 1000.0
"""The depth of a pixel that sees nothing."""
NUDGE = 1e-3
"""Rays stop this far past a cell's face, so that rounding never leaves them before it."""

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int32]
Vector: TypeAlias = tuple[Any, Any, Any]
View: TypeAlias = tuple[Vector, Vector, Vector, Vector, Vector]
"""The eye's cell, its place in that cell, the gaze, and the ray's change per pixel rightwards and down."""


@kernel
def view_of(body: Body, field_of_view: float) -> View:
    pixel = math.tan(math.radians(min(170.0, field_of_view * body.widening)) / 2) * 2 / FRAME_SIZE
    x, y, z = body.x, min(body.y + body.eye, HEIGHT - NUDGE), body.z
    ax, ay, az = gaze(body)
    rx, rz = -math.cos(math.radians(body.yaw)) * pixel, -math.sin(math.radians(body.yaw)) * pixel
    return (
        (i32(math.floor(x)), i32(math.floor(y)), i32(math.floor(z))),
        (f32(x % 1), f32(y % 1), f32(z % 1)),
        (f32(ax), f32(ay), f32(az)),
        (f32(rx), f32(0), f32(rz)),
        (f32(ay * rz), f32(az * rx - ax * rz), f32(-ay * rx)),
    )


@inline
def ray(view: View, pixel: Any) -> Vector:
    """Its length along the gaze is 1, so a multiple of it is a depth."""
    _, _, ahead, right, down = view
    u = f32(i32(pixel & (FRAME_SIZE - 1))) - f32(FRAME_SIZE / 2 - 0.5)
    v = f32(i32(pixel >> 6)) - f32(FRAME_SIZE / 2 - 0.5)
    return (
        ahead[0] + u * right[0] + v * down[0],
        ahead[1] + v * down[1],
        ahead[2] + u * right[2] + v * down[2],
    )


@inline
def point(view: View, direction: Vector, depth: Any) -> Vector:
    """Measured from the corner of the eye's cell."""
    eye = view[1]
    return eye[0] + direction[0] * depth, eye[1] + direction[1] * depth, eye[2] + direction[2] * depth


@inline
def cell_of(view: View, at: Vector) -> tuple[Any, Any]:
    """The layer and column of a point."""
    x, y, z = view[0]
    across = i32(np.floor(at[0]) * f32(SIDE) + np.floor(at[2]))
    return i32(i32(np.floor(at[1])) + y), i32(i32(across + i32(x * SIDE + z)) & (COLUMNS - 1))


@inline
def _to_wall(at: Any, start: Any, direction: Any, room: Any) -> Any:
    wall = np.floor(at) + (f32(1 + NUDGE) + room if direction > 0 else f32(-NUDGE) - room)
    return abs(wall - start) / max(abs(direction), f32(1e-9))


@inline
def _hits_blade(at: Vector) -> Any:
    """Tall grass is a tuft of thin blades, each of its own height."""
    x, y, z = at[0] - np.floor(at[0]), at[1] - np.floor(at[1]), at[2] - np.floor(at[2])
    blade = np.floor(x * f32(9)) * f32(0.381) + np.floor(z * f32(9)) * f32(0.737)
    inside = max(abs(x - f32(0.5)), abs(z - f32(0.5))) < f32(0.36)
    return inside & (y < (blade - np.floor(blade)) * f32(1.2) - f32(0.3))


@fast_kernel
def _advance(view: View, clear: int, count: int, rays: Ints, depths: Floats, lookups: Ints) -> None:
    """Take each ray out of its box. A ray is its pixel and its skip map entry; a finished one looks up 0."""
    eye, see_through = view[1], i32(clear)
    for i in range(count):
        entry, depth = i32(rays[i] & 0xFFFF), depths[i]
        direction = dx, dy, dz = ray(view, i32(rays[i] >> 16))
        x, y, z = point(view, direction, depth)
        filled = entry >= FILLED
        box = i32(0) if filled else entry
        sides, onwards = f32(i32(box & 63)), f32(i32(box >> 6))
        out = min(
            _to_wall(x, eye[0], dx, sides), _to_wall(y, eye[1], dy, onwards), _to_wall(z, eye[2], dz, sides)
        )
        blade = _hits_blade(point(view, direction, (depth + out) * f32(0.5)))
        hit = filled & (entry != see_through) & ((entry != FILLED | TALL_GRASS) | blade)
        layer, column = cell_of(view, point(view, direction, out))
        gone = (out * out * (dx * dx + dy * dy + dz * dz) > f32(FAR * FAR)) | (layer >= HEIGHT) | (layer < 1)
        depths[i] = depth if hit else (f32(SKY) if gone else out)
        lookups[i] = i32(0) if hit | gone else i32(i32(layer * LAYER) + column + i32(RISING if dy > 0 else 0))


@fast_kernel
def trace(view: View, submerged: bool, skips: Map, depth: Floats) -> None:
    """Fill `depth` with the depth of the block that each pixel sees, or `SKY`."""
    rays, depths, lookups = np.empty(PIXELS, i32), np.zeros(PIXELS, f32), np.empty(PIXELS, i32)
    layer, column = cell_of(view, view[1])
    falling, rising = skips[layer * LAYER + column], skips[RISING + layer * LAYER + column]
    if falling >= FILLED:
        falling = rising = 0
    for pixel in range(PIXELS):
        rays[pixel] = pixel << 16 | (rising if ray(view, i32(pixel))[1] > 0 else falling)
    count = PIXELS
    while count:
        _advance(view, FILLED | WATER if submerged else 0, count, rays, depths, lookups)
        live = np.uint64(0)
        for i in range(count):
            tag, reached, lookup = rays[i], depths[i], np.uint32(lookups[i])
            depth[np.uint32(tag >> 16)] = reached
            rays[live], depths[live] = tag & -0x10000 | skips[lookup], reached
            live += np.uint64(lookup != 0)
        count = int(np.int64(live))
