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
from msgspec.structs import replace

from agentd.base.errors import InputError
from agentd.base.plain import to_json
from agentd.runtime.control.messages import Status
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event, Result, TreeLoaded
from agentd.runtime.replay.observer import BackgroundObserver, RecordMaker
from agentd.runtime.viewer.page import lines_of, page
from agentd.worlds.protocol import State

KEPT_STRETCHES = 4
"""Each ends at a snapshot or with its episode. A page that opens late can scrub back this far."""
LISTED_EPISODES = 50
WATCHED_S = 2.0
LAST_POLL_S = 0.4


@dataclass
class _Stretch:
    position: int
    """How many lines came before it."""
    recap: bytes
    lines: list[bytes] = field(default_factory=list)


@dataclass
class _Listed:
    number: int
    seed: int
    tree: str = ""
    result: dict[str, Any] | None = None


class _History:
    """The latest lines, numbered on through all episodes, and how the latest episodes ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stretches = deque([_Stretch(0, b"")], maxlen=KEPT_STRETCHES)
        self._end = 0
        self.episodes: deque[_Listed] = deque(maxlen=LISTED_EPISODES)

    def begin_episode(self, seed: int, line: bytes) -> None:
        with self._lock:
            number = self.episodes[-1].number + 1 if self.episodes else 1
            self.episodes.append(_Listed(number, seed))
            self._stretches.append(_Stretch(self._end, b"", [line]))
            self._end += 1

    def begin_stretch(self, recap: bytes) -> None:
        with self._lock:
            self._stretches.append(_Stretch(self._end, recap))

    def add(self, lines: list[bytes]) -> None:
        """All at once, so that no page shows half a tick."""
        with self._lock:
            self._stretches[-1].lines += lines
            self._end += len(lines)

    def after(self, position: int | None) -> tuple[dict[str, Any], list[bytes]]:
        """Where the page now is and whether it must start afresh, and the news."""
        with self._lock:
            oldest = self._stretches[0]
            afresh = position is None or not oldest.position <= position <= self._end
            start = oldest.position if afresh or position is None else position
            news = [line for each in self._stretches for line in each.lines[max(0, start - each.position) :]]
            head = {"position": self._end, "afresh": afresh, "episodes": list(self.episodes)}
        return head, [oldest.recap, *news] if afresh else news


class LiveViewer(BackgroundObserver):
    def __init__(self, port: int = 0) -> None:
        self._history = _History()
        self._maker: RecordMaker | None = None
        self._status: Callable[[], Status | None] = lambda: None
        self._asked_at = -WATCHED_S
        self._closing = False
        secret = secrets.token_urlsafe(16)
        handler = partial(_Handler, self._news, page(), secret)
        try:
            self._server = ThreadingHTTPServer(("127.0.0.1", port), handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot serve the viewer on port {port}: {error}") from None
        self.url = f"http://127.0.0.1:{self._server.server_port}/{secret}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="viewer", daemon=True).start()
        super().__init__("viewer feed")

    def follow(self, status: Callable[[], Status]) -> None:
        """Take the daemon's state from `status`, which any thread may call."""
        self._status = status

    def handle(self, event: Event | State) -> None:
        history = self._history
        if isinstance(event, EpisodeStarted):
            self._maker = RecordMaker(event)
            history.begin_episode(event.state.seed, lines_of(self._maker.header))
        elif maker := self._maker:
            if snapshot := maker.snapshot_before(event):
                history.begin_stretch(b"".join(map(lines_of, maker.recap(snapshot))))
            history.add([lines_of(record) for record in maker.records_of(event)])
        if isinstance(event, TreeLoaded):
            history.episodes[-1].tree = event.tree["name"]
        elif isinstance(event, EpisodeEnded):
            history.episodes[-1].result = _outcome(event.result)

    def abandon(self, error: Exception) -> None:
        structlog.get_logger().warning("the viewer waits for the next episode", reason=repr(error))
        self._maker = None

    def finish(self) -> None:
        self._closing = True
        if time.monotonic() - self._asked_at < WATCHED_S:
            time.sleep(LAST_POLL_S)
        self._server.shutdown()
        self._server.server_close()

    def _news(self, position: int | None) -> bytes:
        """A line about the daemon, and then the records after `position`."""
        self._asked_at = time.monotonic()
        status = self._status()
        daemon = {"gone": self._closing, "status": status and replace(status, result=None)}
        head, lines = self._history.after(position)
        return b"".join([to_json(daemon | head), b"\n", *lines])


def _outcome(result: Result) -> dict[str, Any]:
    return {"status": result.status, "reason": result.reason, "ticks": result.ticks, "log": result.log}


class _Handler(BaseHTTPRequestHandler):
    timeout = 10

    def __init__(
        self, news: Callable[[int | None], bytes], html: bytes, secret: str, *connection: Any
    ) -> None:
        self._news, self._html, self._secret = news, html, secret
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
            self._send(self._news(int(position) if position.isdecimal() else None), "application/jsonl")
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
