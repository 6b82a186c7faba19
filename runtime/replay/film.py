"""Draws a log as a series of pictures: the view or the site, beside the tree and the inventory."""

from collections.abc import Iterator
from functools import cache, lru_cache
from io import BytesIO

import msgspec
from PIL import Image, ImageDraw, ImageFont, ImageOps

from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.scene import Scene
from agentd.runtime.replay.sites import site_at
from agentd.trees.outline import Row, outline
from agentd.worlds.building.picture import BACKGROUND

SIZE = WIDTH, HEIGHT = 720, 384
_LEFT = HEIGHT + 18
_RIGHT = WIDTH - 18
_ROWS, _ROW_HEIGHT = 11, 20
_PAPER, _INK, _FAINT, _BAND = "#14171c", "#e8ebf0", "#7d8694", "#253247"
_COLOURS = {"running": "#5aa9ff", "success": "#55c98a", "failure": "#f07167", "halted": "#e0b050"}


def pictures(log: Log, ticks: list[int]) -> Iterator[Image.Image]:
    """One for each of these ticks, which ascend."""
    camera = _Camera(log, ticks[0])
    upcoming = iter(ticks)
    tick = next(upcoming)
    for record in log.read(ticks[0] + 1, ticks[-1]):
        while record.tick > tick:
            yield camera.picture(tick)
            tick = next(upcoming)
        camera.apply(record)
    for rest in (tick, *upcoming):
        yield camera.picture(rest)


class _Camera:
    def __init__(self, log: Log, tick: int) -> None:
        self._log = log
        self._scene = log.scene_at(tick)
        self._site = site_at(log, tick)
        self._site_picture: Image.Image | None = None
        self._frame = [None, *log.of_kind(records.Frame, tick - records.FRAME_EVERY, tick)][-1]
        self._rows: tuple[int, list[Row]] = 0, []

    def apply(self, record: records.Record) -> None:
        self._scene.apply(record)
        self._site.apply(record)
        if isinstance(record, records.Frame):
            self._frame = record

    def picture(self, tick: int) -> Image.Image:
        page = Image.new("RGB", SIZE, _PAPER)
        self._paste_views(page)
        scene, pen = self._scene, ImageDraw.Draw(page)
        if scene.tree and self._rows[0] != scene.tree.number:
            self._rows = scene.tree.number, _telling(outline(scene.tree.tree.nodes))
        _write(page, (_LEFT, 14), scene.tree.tree.name if scene.tree else "", 18, _INK)
        _write(page, (_LEFT, 39), f"seed {self._log.episode.seed}, tick {tick:,}", 12, _FAINT)
        _draw_tree(page, scene, self._rows[1], top=66)
        held = scene.now.step.inventory if scene.now.step else {}
        words = [f"{count} {item.replace('_', ' ')}" for item, count in held.items()]
        for line, start in enumerate(range(0, min(len(words), 9), 3)):
            _write(page, (_LEFT, 296 + 17 * line), ", ".join(words[start : start + 3]), 13, _INK)
        if result := scene.result:
            _write(page, (_LEFT, 350), result.reason, 14, _COLOURS.get(result.status, _FAINT))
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
            page.paste(view.resize((side, side), Image.Resampling.NEAREST))


def _telling(rows: list[Row]) -> list[Row]:
    """The leaves and the named rows, indented as if the others were not there."""
    kept = []
    indents = {0: 0}
    for row in rows:
        tells = bool(row.name) or row.leaf
        indents[row.depth + 1] = indents[row.depth] + tells
        if tells:
            kept.append(msgspec.structs.replace(row, depth=indents[row.depth]))
    return kept


def _draw_tree(page: Image.Image, scene: Scene, rows: list[Row], top: int) -> None:
    path = set(scene.path())
    focus = max((index for index, row in enumerate(rows) if row.outer in path), default=-1)
    start = max(0, min(focus - _ROWS // 2, len(rows) - _ROWS))
    pen = ImageDraw.Draw(page)
    for index, row in enumerate(rows[start : start + _ROWS], start):
        x, y = _LEFT + 12 * min(row.depth, 10), top + (index - start) * _ROW_HEIGHT
        status = "idle" if scene.skipped(row) else scene.state_of(row.outer).status
        if index == focus:
            pen.rounded_rectangle((_LEFT - 6, y - 1, _RIGHT + 6, y + _ROW_HEIGHT - 2), 4, _BAND)
        pen.ellipse((x, y + 5, x + 7, y + 12), _COLOURS.get(status), _COLOURS.get(status, _FAINT))
        _write(page, (x + 15, y + 1), row.title, 13, _INK if row.outer in path else _FAINT)


def _write(page: Image.Image, corner: tuple[int, int], text: str, size: int, colour: str) -> None:
    page.paste(colour, corner, _lettering(text, size, _RIGHT - corner[0]))


@lru_cache(maxsize=256)
def _lettering(text: str, size: int, width: int) -> Image.Image:
    font, text = _font(size), " ".join(text[:100].split())
    while font.getlength(text) > width:
        text = text[:-4] + "..."
    mask = Image.new("L", (width, size + 6))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return mask


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
