"""Frames of any size and from users' files, and pictures of what the encoder makes of them."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps, ImageSequence

from agentd.base.errors import InputError
from agentd.models.survival.model import Percept
from agentd.worlds.survival import FRAME_SIZE

MAX_FRAMES, MAX_BYTES = 20_000, 1 << 30
MAX_SHOWN, ZOOM = 400, 3
TINTS = {
    "leaves": (60, 255, 60, 0.25),
    "water": (0, 255, 255, 0.5),
    "trunk": (255, 40, 40, 0.6),
    "iron_ore": (255, 160, 0, 0.6),
    "crafting_table": (255, 0, 255, 0.6),
}
_UNREADABLE = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, Image.DecompressionBombError)
Frame = NDArray[np.uint8]


def read_frames(path: Path) -> list[Frame]:
    """An image, an animation, or an `.npz` with `frames`."""
    try:
        images: Any = _arrays(path) if zipfile.is_zipfile(path) else ImageSequence.Iterator(Image.open(path))
        frames = [fitted(image) for image in islice(images, MAX_FRAMES + 1)]
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot read frames: {reason}") from error
    if not 0 < len(frames) <= MAX_FRAMES:
        raise InputError(f"{path}: there must be from 1 to {MAX_FRAMES:,} frames")
    return frames


def _arrays(path: Path) -> Iterator[Frame]:
    with np.load(path) as archive:
        if "frames" not in archive.files:
            raise ValueError(f"it has no array 'frames', only {archive.files}")
        if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GiB")
        frames: Frame = archive["frames"]
    kind, shape = frames.dtype, list(frames.shape)
    if kind != np.uint8 or len(shape) not in (3, 4) or shape[-1] not in (3, 4) or not frames.size:
        raise ValueError(f"'frames' must be uint8 [count, height, width, 3], not {kind} {shape}")
    return iter(frames.reshape(-1, *shape[-3:]))


def fitted(image: Image.Image | Frame) -> Frame:
    """The square in the middle, at the size that the model takes."""
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    upright = ImageOps.exif_transpose(image).convert("RGB")
    return np.asarray(ImageOps.fit(upright, (FRAME_SIZE, FRAME_SIZE), Image.Resampling.BOX))


def overlay(frames: Sequence[Frame], percepts: Sequence[Percept]) -> Image.Image:
    """The first frames, with tinted masks, the trunk's column, and a crosshair that is red when aimed."""
    count, side = min(len(frames), MAX_SHOWN), FRAME_SIZE * ZOOM
    across = math.ceil(math.sqrt(count))
    sheet = Image.new("RGB", (across * side, math.ceil(count / across) * side))
    for number in range(count):
        corner = number % across * side, number // across * side
        sheet.paste(_tile(frames[number], percepts[number], number), corner)
    return sheet


def _tile(frame: Frame, percept: Percept, number: int) -> Image.Image:
    pixels = frame.astype(np.float32)
    for name, (*colour, strength) in TINTS.items():
        pixels += strength * percept.mask(name).repeat(2, 0).repeat(2, 1)[..., None] * (colour - pixels)
    tile = Image.fromarray(pixels.astype(np.uint8).repeat(ZOOM, 0).repeat(ZOOM, 1))
    draw, middle = ImageDraw.Draw(tile), tile.width // 2
    if (column := percept.trunk_column) is not None:
        draw.line((column * ZOOM + 1, 0, column * ZOOM + 1, tile.height), "yellow")
    draw.circle((middle, middle), 4, "red" if percept.aimed else None, "white")
    caption = f"{number} water ahead" if percept.water_ahead else str(number)
    draw.text((3, 2), caption, "white", stroke_width=1, stroke_fill="black")
    return tile
