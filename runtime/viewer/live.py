"""Serves the viewer's page for a running daemon: read-only, on loopback, and closed to other web sites."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import structlog

from agentd.base.errors import InputError
from agentd.runtime.control.messages import Status
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event
from agentd.runtime.replay.background import BackgroundObserver
from agentd.runtime.replay.sites import SiteFollower
from agentd.runtime.replay.transcriber import Transcriber
from agentd.runtime.viewer.feed import line_of, site_line
from agentd.runtime.viewer.page import page

KEPT_STRETCHES = 4
"""Of the ticks between two snapshots: how far back a page that opens late can scrub."""
WATCHED_S = 2.0
LAST_POLL_S = 0.4


@dataclass
class _Stretch:
    position: int
    """How many lines came before it."""
    recap: bytes
    lines: list[bytes] = field(default_factory=list)


class _History:
    """The latest lines of the current episode, numbered on through all episodes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stretches = deque([_Stretch(0, b"")], maxlen=KEPT_STRETCHES)
        self._end = 0
        self.asked_at = -WATCHED_S

    def begin(self, recap: bytes, *, new_episode: bool) -> None:
        with self._lock:
            if new_episode:
                self._stretches.clear()
                self._end += 1  # No page can be at this position, so each starts afresh.
            self._stretches.append(_Stretch(self._end, recap))

    def add(self, line: bytes) -> None:
        with self._lock:
            self._stretches[-1].lines.append(line)
            self._end += 1

    def after(self, position: int | None) -> bytes:
        """A line that says where the page now is and whether it must start afresh, then the news."""
        self.asked_at = time.monotonic()
        with self._lock:
            oldest = self._stretches[0]
            afresh = position is None or not oldest.position <= position <= self._end
            start = oldest.position if afresh or position is None else position
            head = b'{"position":%d,"afresh":%b}\n' % (self._end, b"true" if afresh else b"false")
            news = [line for each in self._stretches for line in each.lines[max(0, start - each.position) :]]
        return b"".join([head, oldest.recap if afresh else b"", *news])


class LiveViewer(BackgroundObserver):
    def __init__(self, port: int = 0) -> None:
        self._history = _History()
        self._transcriber: Transcriber | None = None
        self._site = SiteFollower()
        self._next_picture = 0.0
        secret = secrets.token_urlsafe(16)
        try:
            self._server = _Server(("127.0.0.1", port), partial(_Handler, self._history, page(), secret))
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot serve the viewer on port {port}: {error}") from None
        self.url = f"http://127.0.0.1:{self._server.server_port}/{secret}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="viewer", daemon=True).start()
        super().__init__("viewer feed")

    def follow(self, status: Callable[[], Status]) -> None:
        """Take the daemon's state from `status`, which any thread may call."""
        self._status = status

    @property
    def _watched(self) -> bool:
        return time.monotonic() - self._history.asked_at < WATCHED_S

    def handle(self, event: Event) -> None:
        if isinstance(event, EpisodeStarted):
            self._transcriber, self._site = Transcriber(event), SiteFollower()
            self._history.begin(line_of(self._transcriber.episode), new_episode=True)
        elif transcriber := self._transcriber:
            if snapshot := transcriber.snapshot_before(event):
                self._history.begin(b"".join(map(line_of, transcriber.recap(snapshot))), new_episode=False)
                self._site.changed = self._site.known
            for record in transcriber.records_of(event):
                self._site.apply(record)
                self._history.add(line_of(record))
            if isinstance(event, EpisodeEnded):
                self._next_picture = 0.0
            self.beat()

    def beat(self) -> None:
        start = time.monotonic()
        if self._transcriber and self._site.changed and self._watched and start >= self._next_picture:
            self._history.add(site_line(self._site, self._transcriber.scene.now.tick))
            # However large the site, drawing takes a fifth of the time at most.
            self._next_picture = start + max(0.1, 5 * (time.monotonic() - start))

    def abandon(self, error: Exception) -> None:
        structlog.get_logger().warning("the viewer waits for the next episode", reason=repr(error))
        self._transcriber = None

    def finish(self) -> None:
        if self._watched:
            time.sleep(LAST_POLL_S)
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    timeout = 10

    def __init__(self, history: _History, html: bytes, secret: str, *connection: Any) -> None:
        self._history, self._html, self._secret = history, html, secret
        with suppress(ConnectionError):
            super().__init__(*connection)

    def do_GET(self) -> None:
        secret, _, rest = self.path.removeprefix("/").partition("/")
        if not self._from_our_page() or not secrets.compare_digest(secret.encode(), self._secret.encode()):
            self.send_error(HTTPStatus.FORBIDDEN, explain="Open the address that the daemon printed")
        elif not rest:
            self._send(self._html, "text/html")
        elif rest.startswith("after-"):
            position = rest.removeprefix("after-")[:18]
            self._send(
                self._history.after(int(position) if position.isdecimal() else None), "application/jsonl"
            )
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Ten requests a second would drown the daemon's own messages."""

    def _from_our_page(self) -> bool:
        # Another site's name can be made to resolve to loopback. The port is free, for SSH tunnels.
        host = self.headers.get("Host", "")
        ours = host.partition(":")[0] in ("127.0.0.1", "localhost")
        return ours and self.headers.get("Origin", f"http://{host}") == f"http://{host}"

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Cache-Control": "no-store",
            "Content-Security-Policy": "frame-ancestors 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
