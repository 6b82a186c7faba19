"""Colours the pixels: texture, face shading, shade, torchlight, fog and sky."""

from typing import Any, TypeAlias

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint32 as u32
from numpy.typing import NDArray

from agentd.base.jit import fast_kernel, inline
from agentd.worlds.sim.blocks import AIR, TORCH
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SIDE
from agentd.worlds.sim.rays import FAR, NUDGE, PIXELS, SKY, Floats, Ints, View, cell_of, point, ray
from agentd.worlds.sim.sight_maps import FILLED, LAYER, Map

TOP, WALL, BOTTOM = range(3)
FACE_TEXELS = 256
LEVELS = 3
"""Each face is stored sharp, and blurred twice for the distance."""
BLOCK_TEXELS = LEVELS * 3 * FACE_TEXELS
CLOUD_HEIGHT, CLOUD_SIZE = 140.0, 14.0

LIGHTING = np.dtype(
    [(name, "f4", 3) for name in ("sky", "haze", "cloud", "gloom", "deep")]
    + [
        (name, "f4")
        for name in ("x_face", "z_face", "underside", "tree_shade", "corner", "fog_from", "blur_from")
    ]
)
Lighting: TypeAlias = Any
Words: TypeAlias = NDArray[np.uint32]
Bytes: TypeAlias = NDArray[np.uint8]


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
    return abs((_fraction(at) if direction > 0 else f32(1) - _fraction(at)) - f32(NUDGE))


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
        layer, column = cell_of(view, at)
        back = i32((SIDE if dx < 0 else -SIDE) if facing_x else (1 if dz < 0 else -1))
        front_layer = i32(layer + (1 if dy < 0 else -1)) if flat else layer
        cells[pixel] = i32(0) if sky else i32(layer * LAYER + column)
        fronts[pixel] = i32(front_layer << 16) | (column if flat else i32(column + back) & (COLUMNS - 1))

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


@fast_kernel
def _shade_corners(
    strength: float, skips: Map, cells: Ints, fronts: Ints, texels: Ints, shades: Floats
) -> None:
    """Darken each face towards the edges where another block stands against it."""
    for pixel in range(PIXELS):
        layer, column = fronts[pixel] >> 16, fronts[pixel] & 0xFFFF
        if not cells[pixel] or not 0 < layer < HEIGHT - 1:
            continue
        outwards = abs(layer * LAYER + column - cells[pixel])
        u, v = (texels[pixel] & 15) - 7.5, (texels[pixel] >> 4 & 15) - 7.5
        along_u = (1 if outwards == SIDE else SIDE) * (1 if u > 0 else -1)
        along_v = (1 if outwards == LAYER else -LAYER) * (1 if v > 0 else -1)
        front = layer * LAYER + column
        beside = abs(u) * (skips[front + along_u] > FILLED | TORCH) + abs(v) * (
            skips[front + along_v] > FILLED | TORCH
        )
        shades[pixel] *= 1 - strength * beside / 15


@fast_kernel
def _torchlight(view: View, depth: Floats, torch: NDArray[np.float64], glow: Floats) -> None:
    tx, ty, tz = f32(torch[0] - view[0][0]), f32(torch[1] - view[0][1]), f32(torch[2] - view[0][2])
    for pixel in range(PIXELS):
        x, y, z = point(view, ray(view, i32(pixel)), depth[pixel])
        glow[pixel] = max(
            glow[pixel], _ramp(f32(1.2) - (abs(x - tx) + abs(y - ty) + abs(z - tz)) * f32(0.11))
        )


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


@fast_kernel
def shade(
    view: View,
    submerged: bool,
    light: Lighting,
    atlas: Words,
    skips: Map,
    cover: Map,
    torches: NDArray[np.float64],
    cracked_cell: int,
    progress: float,
    depth: Floats,
    seen: Bytes,
    colours: Words,
) -> None:
    """Fill `seen` with each pixel's block and `colours` with its red, green and blue bytes."""
    cells, fronts, texels = np.empty(PIXELS, i32), np.empty(PIXELS, i32), np.empty(PIXELS, i32)
    shades, glow = np.empty(PIXELS, f32), np.zeros(PIXELS, f32)
    _locate(view, light, depth, cells, fronts, texels, shades)
    if light.corner:
        _shade_corners(light.corner, skips, cells, fronts, texels, shades)
    _fetch(skips, cover, atlas, cells, fronts, texels, seen, colours)
    if progress > 0:
        _crack(cracked_cell, progress, cells, texels, atlas, shades)
    for torch in torches:
        _torchlight(view, depth, torch, glow)
    _light(view, light, submerged, depth, fronts, shades, glow, colours)
