"""The viewer's page: one HTML file with its style, its script and, for a log, the records."""

import base64
import gzip
import hashlib
from collections.abc import Iterator
from pathlib import Path
from string import Template

from msgspec.structs import replace

from agentd.base.errors import InputError
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.sites import site_at
from agentd.runtime.viewer.feed import lines_of

DEFAULT_TICKS = 20_000
MAX_TICKS = 100_000

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("dom", "episode", "tree", "decision", "site", "panels", "timeline", "live", "player")


def window_for_page(log: Log, first: int | None, last: int | None) -> tuple[int, int]:
    """Without both ends, a long log gives its last ticks, or the first from `first` on."""
    start, end = log.window(first, last)
    if first is None:
        start = max(start, end - DEFAULT_TICKS)
    elif last is None:
        end = min(end, start + DEFAULT_TICKS)
    if end - start > MAX_TICKS:
        raise InputError(f"a page holds up to {MAX_TICKS:,} ticks; move --from or --to")
    return start, end


def page_of(log: Log, first: int, last: int) -> bytes:
    lines = b"".join(map(lines_of, _records(log, first, last)))
    # As base64, nobody's text can be taken for markup.
    return page(base64.b64encode(gzip.compress(lines, 1)).decode())


def page(data: str = "") -> bytes:
    """Without data, the page asks the server that it came from."""
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"style": _asset("page.css"), "script": script, "digest": digest, "data": data}
    return Template(_asset("page.html")).substitute(parts).encode()


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _records(log: Log, first: int, last: int) -> Iterator[records.Record]:
    if first > log.first:
        scene = log.scene_at(first - 1)
        yield from filter(None, (log.episode, scene.tree, replace(scene.now, tick=first)))
        yield from log.of_kind(records.Frame, first - records.FRAME_EVERY, first - 1)
        yield from site_at(log, first - 1).recap()
    yield from log.read(first, last)
