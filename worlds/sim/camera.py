"""Draws the player's view: texture, face shading, shade, torchlight, fog, sky and sprites."""

import math
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint32 as u32
from numpy.typing import NDArray

from agentd.base.jit import fast_kernel, inline
from agentd.worlds.sim import rays
from agentd.worlds.sim.blocks import AIR, BLOCKS, SOLID, TORCH
from agentd.worlds.sim.body import Bodies
from agentd.worlds.sim.drops import BLOCK, HALF_SIZE, Rows
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SIDE, Bytes, column
from agentd.worlds.sim.look import BLOCK_TEXELS, BOTTOM, FACE_TEXELS, TOP, WALL, Lighting, Look, Words
from agentd.worlds.sim.rays import FAR, PIXELS, SKY, Floats, Ints, View, cell_of, point, ray
from agentd.worlds.sim.terrain import FILLED, LAYER, Map, Terrain
from agentd.worlds.survival import FIELD_OF_VIEW, FRAME_SIZE

SPRITE = len(BLOCKS)
"""What `Camera.seen` holds where a pixel shows a dropped item or a torch."""
CLOUD_HEIGHT, CLOUD_SIZE = 140.0, 14.0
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
        world, sight = (terrain.skips, terrain.cover, torches, drops), (self.seen, self.depth, frame)
        _draw(bodies, self.field_of_view, self.look.atlas, self.look.lighting, world, sight)
        return frame


@fast_kernel
def _draw(
    bodies: Bodies,
    field_of_view: float,
    atlas: Words,
    lighting: Lighting,
    world: tuple[Map, Map, Rows, Rows],
    sight: tuple[Bytes, Floats, Bytes],
) -> None:
    body, light, (skips, cover, torches, drops), (seen, depth, frame) = bodies[0], lighting[0], world, sight
    view = rays.view_of(body, field_of_view)
    cells, fronts, texels = np.empty(PIXELS, i32), np.empty(PIXELS, i32), np.empty(PIXELS, i32)
    shades, glow, colours = np.empty(PIXELS, f32), np.zeros(PIXELS, f32), np.empty(PIXELS, u32)
    rays.trace(view, body.submerged, skips, depth)
    _locate(view, light, depth, cells, fronts, texels, shades)
    if light.corner:
        _shade_corners(light.corner, skips, cells, fronts, texels, shades)
    _fetch(skips, cover, atlas, cells, fronts, texels, seen, colours)
    if body.dug > 0:
        _crack(body.dig_y * LAYER + column(body.dig_x, body.dig_z), body.dug, cells, texels, atlas, shades)
    for torch in torches:
        _torchlight(view, depth, torch, glow)
    _light(view, light, body.submerged, depth, fronts, shades, glow, colours)
    for drop in drops:
        texture = atlas[int(drop[BLOCK]) * BLOCK_TEXELS + WALL * FACE_TEXELS :]
        _sprite(view, (drop[0], drop[1] + 0.2, drop[2], HALF_SIZE, HALF_SIZE), texture, depth, seen, colours)
    for torch in torches:
        texture = atlas[TORCH * BLOCK_TEXELS + WALL * FACE_TEXELS :]
        _sprite(view, (torch[0], torch[1] - 0.15, torch[2], 0.07, 0.35), texture, depth, seen, colours)
    channels = frame.reshape(-1)
    for pixel in range(PIXELS):
        colour = colours[pixel]
        at = 3 * pixel
        channels[at], channels[at + 1], channels[at + 2] = colour, colour >> 8, colour >> 16


@fast_kernel
def _sprite(view: View, box: Any, texture: Words, depth: Floats, seen: Bytes, colours: Words) -> None:
    """A small upright picture that faces the eye."""
    (cell, eye, ahead, right, down), (x, y, z, half_width, half_height) = view, box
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


@inline
def _fraction(value: Any) -> Any:
    return value - np.floor(value)


@inline
def _ramp(value: Any) -> Any:
    return min(f32(1), max(f32(0), value))


@inline
def _mix(start: Any, end: Any, share: Any) -> Any:
    return start + (end - start) * share


@inline
def _entered(at: Any, direction: Any) -> Any:
    """Nearest to 0 on the axis whose face the ray came through."""
    return abs((_fraction(at) if direction > 0 else f32(1) - _fraction(at)) - f32(rays.NUDGE))


@fast_kernel
def _locate(
    view: View, light: Lighting, depth: Floats, cells: Ints, fronts: Ints, texels: Ints, shades: Floats
) -> None:
    """For each pixel: its cell, the cell before its face, its texel, and its face's brightness."""
    x_face, z_face, underside, blur_from = light.x_face, light.z_face, light.underside, light.blur_from
    eye_x, eye_y, eye_z = f32(view[0][0]), f32(view[0][1]), f32(view[0][2])
    for pixel in range(PIXELS):
        direction = dx, dy, dz = ray(view, i32(pixel))
        sky = depth[pixel] >= f32(SKY)
        at = x, y, z = point(view, direction, f32(0) if sky else depth[pixel])
        past_x, past_y, past_z = _entered(x, dx), _entered(y, dy), _entered(z, dz)
        flat = past_y <= min(past_x, past_z)
        facing_x = ~flat & (past_x < past_z)
        layer, c = cell_of(view, at)
        back = i32((SIDE if dx < 0 else -SIDE) if facing_x else (1 if dz < 0 else -1))
        front_layer = i32(layer + (1 if dy < 0 else -1)) if flat else layer
        cells[pixel] = i32(0) if sky else i32(layer * LAYER + c)
        fronts[pixel] = i32(front_layer << 16) | (c if flat else i32(c + back) & (COLUMNS - 1))

        to_clouds = (f32(CLOUD_HEIGHT) - eye_y) / max(dy, f32(0.05))
        u = (eye_x + dx * to_clouds) * f32(1 / CLOUD_SIZE / 16) if sky else (z if facing_x else x)
        v = (eye_z + dz * to_clouds) * f32(1 / CLOUD_SIZE / 16) if sky else (z if flat else -y)
        face = i32((TOP if dy < 0 else BOTTOM) if flat else WALL)
        level = i32(i32(depth[pixel] > blur_from) + i32(depth[pixel] > f32(3) * blur_from))
        sheet = i32(0) if sky else i32(level * 3 + face)
        texels[pixel] = sheet << 8 | (i32(np.floor(v * f32(16))) & 15) << 4 | i32(np.floor(u * f32(16))) & 15
        shades[pixel] = (f32(1) if dy < 0 else underside) if flat else (x_face if facing_x else z_face)


@fast_kernel
def _fetch(
    skips: Map, cover: Map, atlas: Words, cells: Ints, fronts: Ints, texels: Ints, seen: Bytes, colours: Words
) -> None:
    """The look-ups. Leaves in `fronts` each pixel's layer and the cover above it."""
    for pixel in range(PIXELS):
        cell, front = u32(cells[pixel]), fronts[pixel]
        entry = skips[cell]
        block = entry & 63 if cell else AIR
        seen[pixel] = block
        colours[pixel] = atlas[u32(block * BLOCK_TEXELS + texels[pixel])]
        fronts[pixel] = front & -0x10000 | cover[u32(front & 0xFFFF)]


@inline
def _is_solid(entry: int) -> bool:
    return entry >= FILLED and bool(SOLID[entry & 63])


@fast_kernel
def _shade_corners(
    strength: float, skips: Map, cells: Ints, fronts: Ints, texels: Ints, shades: Floats
) -> None:
    """Darken each face towards the edges where another block stands against it."""
    for pixel in range(PIXELS):
        layer, c = fronts[pixel] >> 16, fronts[pixel] & 0xFFFF
        if not cells[pixel] or not 0 < layer < HEIGHT - 1:
            continue
        outwards = abs(layer * LAYER + c - cells[pixel])
        u, v = (texels[pixel] & 15) - 7.5, (texels[pixel] >> 4 & 15) - 7.5
        along_u = (1 if outwards == SIDE else SIDE) * (1 if u > 0 else -1)
        along_v = (1 if outwards == LAYER else -LAYER) * (1 if v > 0 else -1)
        front = layer * LAYER + c
        beside = abs(u) * _is_solid(skips[front + along_u]) + abs(v) * _is_solid(skips[front + along_v])
        shades[pixel] *= 1 - strength * beside / 15


@fast_kernel
def _torchlight(view: View, depth: Floats, torch: NDArray[np.float64], glow: Floats) -> None:
    tx, ty, tz = f32(torch[0] - view[0][0]), f32(torch[1] - view[0][1]), f32(torch[2] - view[0][2])
    for pixel in range(PIXELS):
        x, y, z = point(view, ray(view, i32(pixel)), depth[pixel])
        apart = abs(x - tx) + abs(y - ty) + abs(z - tz)
        glow[pixel] = max(glow[pixel], _ramp(f32(1.2) - apart * f32(0.11)))


@inline
def _channel(texel: Any, shift: int) -> Any:
    return f32(i32((texel >> shift) & 255))


@fast_kernel
def _light(
    view: View,
    light: Lighting,
    submerged: bool,
    depth: Floats,
    fronts: Ints,
    shades: Floats,
    glow: Floats,
    colours: Words,
) -> None:
    sky_r, sky_g, sky_b = light.sky[0], light.sky[1], light.sky[2]
    cloud_r, cloud_g, cloud_b = light.cloud[0], light.cloud[1], light.cloud[2]
    gloom_r, gloom_g, gloom_b = light.gloom[0], light.gloom[1], light.gloom[2]
    fog = light.deep if submerged else light.haze
    fog_r, fog_g, fog_b, tree_shade = fog[0], fog[1], fog[2], light.tree_shade
    fog_from, fog_to = (f32(-7), f32(12)) if submerged else (light.fog_from, f32(FAR))
    for pixel in range(PIXELS):
        dx, dy, dz = ray(view, i32(pixel))
        length = np.sqrt(dx * dx + dy * dy + dz * dz)
        sky, texel, front = depth[pixel] >= f32(SKY), colours[pixel], fronts[pixel]
        layer = i32(front >> 16)
        buried = _ramp(f32(i32((front & 255) - layer)) * f32(0.22))
        shaded = _ramp(f32(i32((front >> 8 & 255) - layer)) * f32(0.34))
        dark = buried * (f32(1) - glow[pixel])
        bright = shades[pixel] * _mix(f32(1), tree_shade, shaded * (f32(1) - buried))

        sun = max(abs(dx), abs(dz)) < dy * f32(0.13)
        cloud = _channel(texel, 0) * f32(1 / 255) * _ramp((dy / length - f32(0.25)) * f32(6))
        r = _channel(texel, 0) * bright * _mix(f32(1), gloom_r, dark)
        g = _channel(texel, 8) * bright * _mix(f32(1), gloom_g, dark)
        b = _channel(texel, 16) * bright * _mix(f32(1), gloom_b, dark)
        r = (f32(255) if sun else _mix(sky_r, cloud_r, cloud)) if sky else r
        g = (f32(255) if sun else _mix(sky_g, cloud_g, cloud)) if sky else g
        b = (f32(250) if sun else _mix(sky_b, cloud_b, cloud)) if sky else b

        haze = (depth[pixel] * length - fog_from) / (fog_to - fog_from)
        haze = _ramp(f32(1) - dy / length * f32(4) if sky & ~submerged else haze)
        r, g, b = _mix(r, fog_r, haze), _mix(g, fog_g, haze), _mix(b, fog_b, haze)
        colours[pixel] = i32(r) | i32(g) << 8 | i32(b) << 16


@fast_kernel
def _crack(cell: int, progress: float, cells: Ints, texels: Ints, atlas: Words, shades: Floats) -> None:
    """Darken the block being broken. The air's wall texture holds the progress at which each texel cracks."""
    for pixel in range(PIXELS):
        if cells[pixel] == cell and atlas[WALL * FACE_TEXELS + (texels[pixel] & 255)] & 255 < progress * 255:
            shades[pixel] *= f32(0.4)
