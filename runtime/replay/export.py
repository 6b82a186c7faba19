"""Writes a log out as a GIF, an MP4, a PNG, JSON Lines, or a schematic of its site."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from PIL import Image

from agentd.base.errors import InputError, suggest
from agentd.runtime.replay import film
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.records import FRAME_EVERY, TICK_NS, TOPICS, with_topic
from agentd.runtime.replay.sites import site_at
from agentd.worlds.blueprints.files import schem_of

Format: TypeAlias = Literal["gif", "mp4", "png", "jsonl", "schem"]

FPS = 10
DEFAULT_SECONDS = 30
MAX_GIF_SECONDS = 120
_HELD_PICTURES = 2 * FPS


def format_of(path: Path) -> Format:
    formats: tuple[Format, ...] = get_args(Format)
    for each in formats:
        if path.suffix.lower() == f".{each}":
            return each
    raise InputError(f"cannot tell the format of {path.name}; {suggest(path.suffix[1:], formats)}")


def export(log: Log, path: Path, kind: Format, first: int, last: int, speed: float | None = None) -> None:
    """`speed` is in multiples of the game's. By default, a film takes half a minute at most."""
    if kind == "jsonl":
        with path.open("wb") as file:
            for each, _, message in log.messages(first, last):
                file.write(with_topic(TOPICS[each], message) + b"\n")
    elif kind == "png":
        next(film.pictures(log, [last])).save(path, "PNG")
    elif kind == "schem":
        site = site_at(log, last)
        if not site.known:
            raise InputError(f"{log.path.name} has no building site at tick {last}")
        path.write_bytes(schem_of(site.as_blueprint()))
    else:
        ticks = _ticks(first, last, speed)
        if kind == "gif" and len(ticks) > MAX_GIF_SECONDS * FPS:
            raise InputError(f"a GIF may last {MAX_GIF_SECONDS} s; raise --speed, or write an MP4")
        (_write_gif if kind == "gif" else _write_mp4)(film.pictures(log, ticks), path)


def _ticks(first: int, last: int, speed: float | None) -> list[int]:
    if speed is None:
        stride: float = FRAME_EVERY * max(
            1, math.ceil((last - first) / (FRAME_EVERY * DEFAULT_SECONDS * FPS))
        )
    elif 0.1 <= speed < math.inf:
        stride = speed * 10**9 / TICK_NS / FPS
    else:
        raise InputError(f"--speed is at least 0.1, not {speed}")
    played = [first + int(index * stride) for index in range(math.ceil((last - first) / stride))]
    return played + [last] * _HELD_PICTURES


def _write_gif(pictures: Iterator[Image.Image], path: Path) -> None:
    reduced = (picture.quantize(method=Image.Quantize.FASTOCTREE) for picture in pictures)
    next(reduced).save(
        path, "GIF", save_all=True, append_images=reduced, duration=1000 // FPS, loop=0, optimize=False
    )


def _write_mp4(pictures: Iterator[Image.Image], path: Path) -> None:
    import av

    with av.open(str(path.absolute()), "w", format="mp4") as video:
        stream = video.add_stream("h264", rate=FPS, options={"preset": "veryfast"})
        stream.width, stream.height = film.SIZE
        stream.pix_fmt = "yuv420p"
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_image(picture)))
        video.mux(stream.encode(None))
