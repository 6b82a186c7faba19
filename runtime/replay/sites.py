"""Follows a building site through a log's records."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agentd.base.errors import InputError
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.worlds.blueprints.blueprint import MAX_CELLS, Blueprint
from agentd.worlds.building.picture import draw_site
from agentd.worlds.building.site import ObservedSite


class SiteFollower:
    def __init__(self) -> None:
        self.changed = False
        """Since the last picture."""
        self._site = ObservedSite()
        self._wanted: Blueprint | None = None
        self._tick = 0
        """When the site was last seen."""

    @property
    def known(self) -> bool:
        return self._site.known

    def counts(self) -> dict[str, int]:
        """The blocks that are placed, missing and wrong. Without a blueprint, those that stand."""
        grid = self._site.grid
        if self._wanted is None:
            return {"blocks": int(np.count_nonzero(grid))}
        target = np.zeros_like(grid)
        common = tuple(slice(min(sides)) for sides in zip(grid.shape, self._wanted.size, strict=True))
        target[common] = self._site.palette.renumber(self._wanted.grid, self._wanted.palette)[common]
        return {
            "placed": int(np.count_nonzero((grid != 0) & (grid == target))),
            "missing": int(np.count_nonzero((grid == 0) & (target != 0))),
            "wrong": int(np.count_nonzero((grid != 0) & (grid != target))),
        }

    def apply(self, record: records.Record) -> None:
        if isinstance(record, records.Grid | records.PlacedBlueprint | records.Step):
            with _checking(record):
                self._apply(record)

    def recap(self) -> Iterator[records.Record]:
        """The site so far, for a reader who has seen none of it."""
        if self.known:
            yield grid_of(self._site, self._tick)
        if self._wanted:
            yield records.PlacedBlueprint(tick=self._tick, blueprint=self._wanted.to_data())

    def picture(self, width: int) -> Image.Image:
        self.changed = False
        return Image.fromarray(draw_site(self._wanted, self._site, width))

    def as_blueprint(self) -> Blueprint:
        return Blueprint.from_cells(self._site.grid, self._site.palette.names)

    def _apply(self, record: records.Record) -> None:
        match record:
            case records.Grid():
                grid = cells_of(record)
                self._site.update({"grid": grid, "palette": record.palette, "pose": self._site.pose})
                self.changed, self._tick = True, record.tick
            case records.PlacedBlueprint():
                self._wanted, self.changed = Blueprint.from_data(record.blueprint), self.known
            case records.Step(pose=list(pose)) if self.known:
                self.changed |= bool(record.blocks) or tuple(pose[:3]) != self._site.pose[:3]
                self._site.update({"pose": pose, "changes": record.blocks})
                self._tick = record.tick


def grid_of(site: ObservedSite, tick: int) -> records.Grid:
    cells = zlib.compress(site.grid.astype("<u2").tobytes(), 1)
    return records.Grid(tick=tick, shape=site.grid.shape, palette=list(site.palette.names), cells=cells)


def cells_of(grid: records.Grid) -> NDArray[np.uint16]:
    with _checking(grid):
        cells = zlib.decompressobj().decompress(grid.cells, 2 * min(prod(grid.shape), MAX_CELLS) + 1)
        return np.frombuffer(cells, "<u2").reshape(grid.shape)


def site_at(log: Log, tick: int) -> SiteFollower:
    """Snapshots hold no grid, so a log that may have a site is read from its start."""
    site = SiteFollower()
    if log.may_hold(records.Grid):
        for record in log.read(0, tick, (records.Grid, records.PlacedBlueprint, records.Step, records.Idle)):
            site.apply(record)
    return site


@contextmanager
def _checking(record: records.Record) -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, zlib.error) as error:
        raise InputError(f"the log's building site is wrong at tick {record.tick}: {error}") from None
