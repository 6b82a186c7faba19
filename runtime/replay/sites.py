"""Follows a building site through a log's records."""

import zlib
from math import prod

import numpy as np
from PIL import Image

from agentd.base.errors import InputError
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.worlds.blueprints.blueprint import MAX_CELLS, Blueprint
from agentd.worlds.building.picture import draw_site
from agentd.worlds.building.site import Site


class SiteFollower:
    def __init__(self) -> None:
        self.changed = False
        """Since the last picture."""
        self._site = Site()
        self._wanted: Blueprint | None = None

    @property
    def known(self) -> bool:
        return self._site.known

    @property
    def cells(self) -> int:
        return self._site.grid.size

    def apply(self, record: records.Record) -> None:
        try:
            self._apply(record)
        except (ValueError, IndexError, zlib.error) as error:
            raise InputError(f"the log's building site is wrong at tick {record.tick}: {error}") from None

    def picture(self, width: int) -> Image.Image:
        self.changed = False
        return Image.fromarray(draw_site(self._wanted, self._site, width))

    def as_blueprint(self) -> Blueprint:
        return Blueprint.from_cells(self._site.grid, self._site.palette.names)

    def _apply(self, record: records.Record) -> None:
        match record:
            case records.Grid():
                cells = zlib.decompressobj().decompress(
                    record.cells, 2 * min(prod(record.shape), MAX_CELLS) + 1
                )
                grid = np.frombuffer(cells, "<u2").reshape(record.shape)
                self._site.update({"grid": grid, "palette": record.palette, "pose": self._site.pose})
                self.changed = True
            case records.Wanted():
                self._wanted, self.changed = Blueprint.from_data(record.blueprint), self.known
            case records.Step(pose=list(pose)) if self.known:
                self.changed |= bool(record.blocks) or tuple(pose[:3]) != self._site.pose[:3]
                self._site.update({"pose": pose, "changes": record.blocks})


def site_at(log: Log, tick: int) -> SiteFollower:
    """Snapshots hold no grid, so a log that has a site by then is read from its start."""
    site = SiteFollower()
    step = log.scene_at(tick).now.step
    if step and step.pose:
        for record in log.read(0, tick, (records.Grid, records.Wanted, records.Step)):
            site.apply(record)
    return site
