"""The player's body: how it moves, gets hurt, aims and digs. Units are blocks and ticks."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.sim.blocks import AIR, LAVA, LIQUID, SOLID, WATER
from agentd.worlds.sim.grid import Cell, Grid, block_at
from agentd.worlds.survival import EYE_HEIGHT, REACH

_KEYS = ("forward", "back", "left", "right", "jump", "sneak", "sprint", "attack")
FORWARD, BACK, LEFT, RIGHT, JUMP, SNEAK, SPRINT, ATTACK = _BITS = [1 << bit for bit in range(len(_KEYS))]
KEY_BITS = dict(zip(_KEYS, _BITS, strict=True))

HALF_WIDTH, TALL = 0.3, 1.8
SNEAKING_EYE = 1.54
GROUND_PUSH, GROUND_GRIP = 0.098, 0.546
AIR_PUSH, AIR_GRIP = 0.0196, 0.91
WATER_PUSH, WATER_GRIP = 0.02, 0.8
JUMP_SPEED, GRAVITY, AIR_DRAG = 0.42, 0.08, 0.98
SAFE_FALL, BREATH, HEALTH = 3, 300, 20
PAUSE_AFTER_BLOCK, PAUSE_AFTER_MISS = 5, 10
SPRINT_WIDENING = 1.15
GAP = 1e-7

_NUMBERS = ("x", "y", "z", "vx", "vy", "vz", "yaw", "pitch", "eye", "speed", "widening", "fallen", "dug")
_COUNTS = ("health", "breath", "dig_x", "dig_y", "dig_z", "dig_pause", "miss_pause")
_FLAGS = ("on_ground", "swimming", "submerged", "burning")
BODY = np.dtype(
    [(name, kind) for names, kind in ((_NUMBERS, "f8"), (_COUNTS, "i8"), (_FLAGS, "?")) for name in names],
    align=True,
)

Bodies: TypeAlias = NDArray[Any]
"""An array of one `BODY`, which kernels change in place."""
Body: TypeAlias = Any


def new_body(cell: Cell, speed: float = 1.0) -> Bodies:
    bodies = np.zeros(1, BODY)
    body = bodies[0]
    body["x"], body["y"], body["z"] = cell[0] + 0.5, cell[1], cell[2] + 0.5
    body["eye"], body["speed"], body["widening"], body["on_ground"] = EYE_HEIGHT, speed, 1.0, True
    body["vy"], body["health"], body["breath"] = -GRAVITY * AIR_DRAG, HEALTH, BREATH
    return bodies


@kernel
def turn(body: Body, pitch: float, yaw: float) -> None:
    body.pitch = min(90.0, max(-90.0, body.pitch + pitch))
    body.yaw = (body.yaw + yaw + 180) % 360 - 180


@inline
def gaze(body: Body) -> tuple[float, float, float]:
    yaw, pitch = math.radians(body.yaw), math.radians(body.pitch)
    return -math.sin(yaw) * math.cos(pitch), -math.sin(pitch), math.cos(yaw) * math.cos(pitch)


@kernel
def move(body: Body, grid: Grid, keys: int) -> None:
    """One tick with `keys` held."""
    ahead = float((keys & FORWARD > 0) - (keys & BACK > 0))
    aside = float((keys & RIGHT > 0) - (keys & LEFT > 0))
    sneaking = keys & SNEAK > 0
    sprinting = keys & SPRINT > 0 and ahead > 0 and not sneaking
    sin, cos = math.sin(math.radians(body.yaw)), math.cos(math.radians(body.yaw))
    body.eye = SNEAKING_EYE if sneaking else EYE_HEIGHT
    body.widening += ((SPRINT_WIDENING if sprinting else 1.0) - body.widening) / 2

    if body.swimming:
        push, grip = WATER_PUSH, WATER_GRIP
        body.vy += 0.04 if keys & JUMP else 0.0
    else:
        push, grip = (GROUND_PUSH, GROUND_GRIP) if body.on_ground else (AIR_PUSH, AIR_GRIP)
        push *= 1.3 if sprinting else 1.0
        if body.on_ground and keys & JUMP:
            body.vy = JUMP_SPEED
            body.vx -= 0.2 * sin * sprinting * body.speed
            body.vz += 0.2 * cos * sprinting * body.speed
    push *= body.speed * (0.3 if sneaking else 1.0) / max(1.0, math.hypot(ahead, aside))
    body.vx -= push * (ahead * sin + aside * cos)
    body.vz += push * (ahead * cos - aside * sin)

    wanted_x, wanted_z = body.vx, body.vz
    bumped = _slide(body, grid, sneaking and body.on_ground)
    body.vx *= grip
    body.vz *= grip
    if body.swimming:
        body.vy = body.vy * WATER_GRIP - 0.02
        x, y, z = body.x + wanted_x, body.y + 0.6, body.z + wanted_z
        if bumped and not (collides(grid, x, y + 0.4, z) or _touches(grid, WATER, body.x, y, body.z, 0.0)):
            body.vy = 0.3
    else:
        body.vy = (body.vy - GRAVITY) * AIR_DRAG
    _suffer(body, grid)


@kernel
def _slide(body: Body, grid: Grid, keep_footing: bool) -> bool:
    """Move along each axis in turn, stopping at blocks. Says whether a wall was in the way."""
    start, left = body.y, body.vy
    body.on_ground = False
    while left != 0:
        step = min(0.9, max(-0.9, left))
        left -= step
        if collides(grid, body.x, body.y + step, body.z):
            body.y = math.ceil(body.y + step) if step < 0 else math.floor(body.y + step + TALL) - TALL
            body.on_ground, body.vy, left = step < 0, 0.0, 0.0
        else:
            body.y += step
    body.fallen += max(0.0, start - body.y)

    bumped = False
    if collides(grid, body.x + body.vx, body.y, body.z):
        body.x, body.vx, bumped = _against_wall(body.x, body.vx), 0.0, True
    elif not keep_footing or collides(grid, body.x + body.vx, body.y - 0.6, body.z):
        body.x += body.vx
    if collides(grid, body.x, body.y, body.z + body.vz):
        body.z, body.vz, bumped = _against_wall(body.z, body.vz), 0.0, True
    elif not keep_footing or collides(grid, body.x, body.y - 0.6, body.z + body.vz):
        body.z += body.vz
    return bumped


@inline
def _against_wall(position: float, speed: float) -> float:
    if speed > 0:
        return math.floor(position + speed + HALF_WIDTH) - HALF_WIDTH
    return math.ceil(position + speed - HALF_WIDTH) + HALF_WIDTH


@kernel
def _suffer(body: Body, grid: Grid) -> None:
    body.burning = _touches(grid, LAVA, body.x, body.y, body.z, 0.4)
    body.swimming = body.burning or _touches(grid, WATER, body.x, body.y, body.z, 0.4)
    head = block_at(grid, math.floor(body.x), math.floor(body.y + body.eye), math.floor(body.z))
    body.submerged = head == WATER
    if body.on_ground and not body.swimming:
        body.health -= max(0, math.ceil(body.fallen - SAFE_FALL - GAP))
    if body.on_ground or body.swimming:
        body.fallen = 0.0
    body.breath = body.breath - 1 if body.submerged else BREATH
    if body.breath == -20:
        body.breath = 0
        body.health -= 2
    body.health -= body.burning


@inline
def span(low: float, high: float) -> range:
    """The cells that a stretch overlaps; touching is not overlapping."""
    return range(math.floor(low + GAP), math.floor(high - GAP) + 1)


@inline
def occupies(body: Body, cell: Cell) -> bool:
    xs, zs = span(body.x - HALF_WIDTH, body.x + HALF_WIDTH), span(body.z - HALF_WIDTH, body.z + HALF_WIDTH)
    return cell[0] in xs and cell[1] in span(body.y, body.y + TALL) and cell[2] in zs


@kernel
def collides(grid: Grid, x: float, y: float, z: float) -> bool:
    for cx in span(x - HALF_WIDTH, x + HALF_WIDTH):
        for cz in span(z - HALF_WIDTH, z + HALF_WIDTH):
            for cy in span(y, y + TALL):
                if SOLID[block_at(grid, cx, cy, cz)]:
                    return True
    return False


@kernel
def _touches(grid: Grid, liquid: int, x: float, y: float, z: float, inset: float) -> bool:
    for cx in span(x - HALF_WIDTH, x + HALF_WIDTH):
        for cz in span(z - HALF_WIDTH, z + HALF_WIDTH):
            for cy in span(y + inset, y + TALL - inset):
                if block_at(grid, cx, cy, cz) == liquid:
                    return True
    return False


@kernel
def aim(body: Body, grid: Grid, reach: float) -> tuple[int, float, Cell, Cell]:
    """The block under the crosshair (air if none), its distance, its cell, and the cell before its face."""
    dx, dy, dz = gaze(body)
    eye = body.y + body.eye
    x, y, z = math.floor(body.x), math.floor(eye), math.floor(body.z)
    while True:
        before = x, y, z
        to_x, to_y, to_z = _exit(x, body.x, dx), _exit(y, eye, dy), _exit(z, body.z, dz)
        distance = min(to_x, to_y, to_z)
        if distance > reach:
            return AIR, reach, before, before
        if distance == to_y:
            y += 1 if dy > 0 else -1
        elif distance == to_x:
            x += 1 if dx > 0 else -1
        else:
            z += 1 if dz > 0 else -1
        block = block_at(grid, x, y, z)
        if block != AIR and not LIQUID[block]:
            return block, distance, (x, y, z), before


@inline
def _exit(cell: int, start: float, direction: float) -> float:
    return (cell + (direction > 0) - start) / direction if direction else math.inf


@kernel
def dig(body: Body, grid: Grid, attacking: bool, break_ticks: NDArray[np.float64]) -> bool:
    """One tick of the attack key. True when the block at the body's dig cell gives way."""
    if not attacking:
        body.dug, body.miss_pause = 0.0, 0
        body.dig_pause = max(0, body.dig_pause - 1)
        return False
    if body.dig_pause or body.miss_pause > 1:
        body.dig_pause, body.miss_pause = max(0, body.dig_pause - 1), max(1, body.miss_pause - 1)
        return False
    block, _, cell, _ = aim(body, grid, REACH)
    # A miss pause of 1 means that the key is being held: only a fresh press can swing at nothing.
    body.miss_pause = PAUSE_AFTER_MISS + 1 if block == AIR and not body.miss_pause else 1
    if block == AIR or cell != (body.dig_x, body.dig_y, body.dig_z):
        body.dug = 0.0
        body.dig_x, body.dig_y, body.dig_z = cell
    if block == AIR:
        return False
    body.dug += 1 / (break_ticks[block] * (1 if body.on_ground else 5) * (5 if body.submerged else 1))
    if body.dug < 1 - 1e-9:
        return False
    body.dug, body.dig_pause = 0.0, PAUSE_AFTER_BLOCK if break_ticks[block] else 0
    return True
