"""Writes a log out as a GIF, an MP4, a PNG, JSON Lines, or a schematic of its site."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Literal, TypeAlias, get_args
from unicodedata import combining, normalize

import msgspec
from PIL import Image, ImageDraw, ImageFont, ImageOps

from agentd.base.errors import InputError, suggest
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.records import FRAME_EVERY, TICK_NS, TOPICS, with_topic
from agentd.runtime.replay.report import in_words
from agentd.runtime.replay.sites import site_at
from agentd.trees.outline import RowStatus, in_focus
from agentd.worlds.blueprints.files import schem_of
from agentd.worlds.building.picture import BACKGROUND

Format: TypeAlias = Literal["gif", "mp4", "png", "jsonl", "schem"]

FPS = 10
DEFAULT_SECONDS = 30
MAX_GIF_SECONDS = 120
_HELD_PICTURES = 2 * FPS

SIZE = WIDTH, HEIGHT = 720, 384
_LEFT = HEIGHT + 18
_RIGHT = WIDTH - 18
_TREE_TOP, _RESULT_TOP = 66, 350
_ROW_HEIGHT, _LINE_HEIGHT = 20, 17
_LINES, _LINE_LETTERS = 3, 46
"""For the inventory, and again for the other observations."""
_PAPER, _INK, _FAINT, _BAND = "#14171c", "#e8ebf0", "#7d8694", "#253247"
_COLOURS = {"running": "#5aa9ff", "success": "#55c98a", "failure": "#f07167", "halted": "#e0b050"}
_font = cache(ImageFont.load_default)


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
        next(_pictures(log, [last])).save(path, "PNG")
    elif kind == "schem":
        site = site_at(log, last)
        if not site.known:
            raise InputError(f"{log.path.name} has no building site at tick {last}")
        path.write_bytes(schem_of(site.as_blueprint()))
    else:
        ticks = _ticks(first, last, speed)
        if kind == "gif" and len(ticks) > MAX_GIF_SECONDS * FPS:
            raise InputError(f"a GIF may last {MAX_GIF_SECONDS} s; raise --speed, or write an MP4")
        (_write_gif if kind == "gif" else _write_mp4)(_pictures(log, ticks), path)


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
        codec = stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = SIZE, "yuv420p"
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_image(picture)))
        video.mux(stream.encode(None))


def _pictures(log: Log, ticks: list[int]) -> Iterator[Image.Image]:
    """One for each of these ticks, which ascend."""
    film = _Film(log, ticks[0])
    upcoming = iter(ticks)
    tick = next(upcoming)
    for record in log.read(ticks[0] + 1, ticks[-1]):
        while record.tick > tick:
            yield film.picture(tick)
            tick = next(upcoming)
        film.apply(record)
    for rest in (tick, *upcoming):
        yield film.picture(rest)


class _Film:
    def __init__(self, log: Log, tick: int) -> None:
        self._log = log
        self._scene = log.scene_at(tick)
        self._site = site_at(log, tick)
        self._site_picture: Image.Image | None = None
        self._frame = [None, *log.of_kind(records.Frame, tick - records.FRAME_EVERY, tick)][-1]
        self._rows: list[RowStatus] = []
        """Kept until a status changes."""

    def apply(self, record: records.Record) -> None:
        self._scene.apply(record)
        self._site.apply(record)
        if isinstance(record, records.Frame):
            self._frame = record
        elif isinstance(record, records.Tree | records.Statuses):
            self._rows = []

    def picture(self, tick: int) -> Image.Image:
        page = Image.new("RGB", SIZE, _PAPER)
        self._paste_views(page)
        scene, pen = self._scene, ImageDraw.Draw(page)
        self._rows = self._rows or _leaves_and_named(scene.tree_status().rows())
        _write(page, (_LEFT, 14), scene.tree.tree.name if scene.tree else "", 18, _INK)
        _write(page, (_LEFT, 39), f"seed {self._log.episode.seed}, tick {tick:,}", 12, _FAINT)
        step = scene.now.step or records.Step(tick=tick)
        held = _wrapped(f"{count} {item.replace('_', ' ')}" for item, count in step.inventory.items())
        seen = _wrapped(f"{name} {in_words(value)}" for name, value in step.observations.items())
        top = _RESULT_TOP - _LINE_HEIGHT * (_LINES + len(seen))
        _draw_tree(page, in_focus(self._rows, (top - _TREE_TOP) // _ROW_HEIGHT))
        for index, line in enumerate(seen + held):
            _write(page, (_LEFT, top + _LINE_HEIGHT * index), line, 13, _FAINT if index < len(seen) else _INK)
        if result := scene.result:
            _write(page, (_LEFT, _RESULT_TOP), result.reason, 14, _COLOURS.get(result.status, _FAINT))
        played = (tick - self._log.first) / max(1, self._log.last - self._log.first)
        pen.rectangle((HEIGHT, HEIGHT - 4, HEIGHT + played * (WIDTH - HEIGHT), HEIGHT), _COLOURS["running"])
        return page

    def _paste_views(self, page: Image.Image) -> None:
        if self._site.changed:
            drawn = self._site.picture(HEIGHT)
            self._site_picture = ImageOps.pad(drawn, (HEIGHT, HEIGHT), color=BACKGROUND)
        if self._site_picture:
            page.paste(self._site_picture)
        if self._frame:
            side = HEIGHT // 3 if self._site_picture else HEIGHT
            view = Image.open(BytesIO(self._frame.data), formats=["JPEG"])
            width, height = (max(1, side * each // max(view.size)) for each in view.size)
            corner = (0, 0) if self._site_picture else ((side - width) // 2, (side - height) // 2)
            page.paste(view.resize((width, height), Image.Resampling.NEAREST), corner)


def _leaves_and_named(rows: list[RowStatus]) -> list[RowStatus]:
    """Indented as if the other rows were not there."""
    kept = []
    indents = {0: 0}
    for each in rows:
        row = each.row
        is_kept = bool(row.name) or row.leaf
        indents[row.depth + 1] = indents[row.depth] + is_kept
        if is_kept:
            kept.append(each._replace(row=msgspec.structs.replace(row, depth=indents[row.depth])))
    return kept


def _draw_tree(page: Image.Image, rows: list[RowStatus]) -> None:
    focus = next((each.row for each in reversed(rows) if each.on_path), None)
    pen = ImageDraw.Draw(page)
    for index, (row, status, _, on_path) in enumerate(rows):
        x, y = _LEFT + 12 * min(row.depth, 10), _TREE_TOP + index * _ROW_HEIGHT
        if row is focus:
            pen.rounded_rectangle((_LEFT - 6, y - 1, _RIGHT + 6, y + _ROW_HEIGHT - 2), 4, _BAND)
        pen.ellipse((x, y + 5, x + 7, y + 12), _COLOURS.get(status), _COLOURS.get(status, _FAINT))
        _write(page, (x + 15, y + 1), row.title, 13, _INK if on_path else _FAINT)


def _wrapped(facts: Iterable[str]) -> list[str]:
    """As many facts on each line as fit. The last line takes all the rest, and is cut when it is written."""
    lines: list[str] = []
    for fact in facts:
        if lines and (len(lines) == _LINES or len(lines[-1]) + len(fact) <= _LINE_LETTERS):
            lines[-1] += f"; {fact}"
        else:
            lines.append(fact)
    return lines


def _write(page: Image.Image, corner: tuple[int, int], text: str, size: int, colour: str) -> None:
    page.paste(colour, corner, _lettering(text, size, _RIGHT - corner[0]))


@lru_cache(maxsize=256)
def _lettering(text: str, size: int, width: int) -> Image.Image:
    # The font has no accents and no other scripts, and would draw boxes.
    plain = "".join(each for each in normalize("NFKD", text[:100]) if not combining(each))
    font, text = _font(size), " ".join(plain.split()).encode("ascii", "backslashreplace").decode()[:100]
    while font.getlength(text) > width:
        text = text[:-4] + "..."
    mask = Image.new("L", (width, size + 6))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return mask
