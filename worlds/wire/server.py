"""Serves any `World` on a ZeroMQ socket, to one owner at a time."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec
import structlog
import zmq
from zmq.utils.monitor import recv_monitor_message

from agentd.net.envelope import UNREADABLE, header_of
from agentd.net.service import Notifier, exit_on_signals
from agentd.net.sockets import EagerWait, Socket, is_readable, listening, open_monitor
from agentd.worlds.protocol import World
from agentd.worlds.wire.episodes import Episodes, Reply, refusal
from agentd.worlds.wire.messages import (
    MAX_REQUEST_BYTES,
    AnyRequest,
    Hello,
    Reset,
    Step,
    encode,
    world_endpoint,
    world_keys,
)

PARTING_MS = 100
"""A client's first request can overtake the news that the one before it has gone."""
BUSY_AFTER_S = 1.0
STILL_WORKING = "the world is still working on a request"

log = structlog.get_logger()

_decode: Callable[[bytes], AnyRequest] = msgspec.msgpack.Decoder(AnyRequest).decode


class Asked(NamedTuple):
    route: list[bytes]
    connection: int
    """Its file descriptor."""
    request: AnyRequest


def owned_by(owner: str) -> str:
    return f"the world is being played by {owner}; stop that first, or use another world"


class Ownership:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._monitor = open_monitor(socket, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._owner: Asked | None = None
        self._closed: set[int] = set()

    def objection(self, asked: Asked) -> str | None:
        """Why another client is in the way. If none is, a request that drives makes its sender the owner."""
        if not (asked.request.client or isinstance(asked.request, Reset | Step)):
            return None
        if not (self._owner and self._owner.route == asked.route):
            self.look()
            if self._rival_of(asked):
                self.look(PARTING_MS)
            if rival := self._rival_of(asked):
                return owned_by(rival.request.client or "another client")
        # Behind a proxy, the connection would outlast the client.
        is_direct = len(asked.route) - asked.route.count(b"") == 1
        self._owner = asked if is_direct and asked.connection not in self._closed else None
        return None

    def look(self, wait_ms: int = 0) -> None:
        """Take in the news of connections."""
        while self._monitor.poll(wait_ms):
            news, wait_ms = recv_monitor_message(self._monitor), 0
            if news["event"] == zmq.EVENT_ACCEPTED:
                self._closed.discard(news["value"])
                continue
            self._closed.add(news["value"])
            if self._owner and self._owner.connection == news["value"]:
                self._owner = None

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close(linger=0)

    def _rival_of(self, asked: Asked) -> Asked | None:
        """The owner, unless `asked` comes from it over a new connection."""
        if not self._owner:
            return None
        new, old = asked.request, self._owner.request
        if old.client:
            return None if new.client == old.client else self._owner
        is_same = not new.client and getattr(new, "episode", None) == getattr(old, "episode", None)
        return None if is_same else self._owner


def serve(world: World, endpoint: str, keys: Path | None = None, *, why_slow: str = STILL_WORKING) -> None:
    """Answer requests until SIGTERM or Ctrl-C, then close the world. Call it on the main thread."""
    exit_on_signals()
    with closing(world):
        WorldServer(world, why_slow).run(endpoint, keys)


class WorldServer:
    """The world is only ever called on the thread that calls `run`.

    While a call is slow, a second thread borrows the socket and answers `busy`.
    """

    def __init__(self, world: World, why_slow: str = STILL_WORKING) -> None:
        self._name = world.hello().name
        self._episodes = Episodes(world)
        self._busy = refusal("busy", why_slow)
        self._socket_lock = threading.Lock()
        self._wait_eagerly = EagerWait()
        self._unanswered: Asked | None = None
        self._kept: tuple[AnyRequest, Reply] | None = None
        self._working_since: float | None = None
        self._stopping = threading.Event()

    def run(self, endpoint: str, keys: Path | None = None) -> None:
        where = world_endpoint(endpoint)
        limits = {"max_message_bytes": MAX_REQUEST_BYTES, "queue_length": 64}
        with (
            listening(zmq.ROUTER, where, world_keys(where, keys), **limits) as listener,
            closing(Ownership(listener.socket)) as ownership,
        ):
            socket = listener.socket
            socket.rcvtimeo = 200
            stand_in = threading.Thread(target=self._answer_while_slow, args=(socket,), daemon=True)
            stand_in.start()
            log.info("serving a world", world=self._name, endpoint=str(where))
            notifier = Notifier()
            notifier.ready(f"serving {self._name} on {where}")
            try:
                while not self._stopping.is_set():
                    notifier.feed_watchdog()
                    listener.mend()
                    self._answer_one(socket, ownership)
            finally:
                self.stop()
                stand_in.join()

    def stop(self) -> None:
        self._stopping.set()

    def _answer_one(self, socket: Socket, ownership: Ownership) -> None:
        with self._socket_lock:
            self._wait_eagerly(lambda: is_readable(socket))
            if not (asked := _receive(socket)):
                ownership.look()
                return
            if objection := ownership.objection(asked):
                _send(socket, asked.route, asked.request.seq, refusal("conflict", objection))
                return
            self._unanswered, self._working_since = asked, time.monotonic()
        reply = self._take_kept(asked.request) or self._episodes.answer(asked.request)
        with self._socket_lock:
            if self._unanswered:
                _send(socket, asked.route, asked.request.seq, reply)
            else:
                self._kept = _unnumbered(asked.request), reply
            self._unanswered = self._working_since = None

    def _take_kept(self, request: AnyRequest) -> Reply | None:
        """The reply to a request that was told `busy`. Working it out again would be as slow."""
        if self._kept is None or isinstance(request, Hello):
            return None
        (kept_request, reply), self._kept = self._kept, None
        return reply if kept_request == _unnumbered(request) else None

    def _answer_while_slow(self, socket: Socket) -> None:
        while not self._stopping.wait(BUSY_AFTER_S / 4):
            if not self._is_slow():
                continue
            with self._socket_lock:
                while self._is_slow() and (asked := self._unanswered or _receive(socket, zmq.NOBLOCK)):
                    is_hello = isinstance(asked.request, Hello)  # Answered without calling the world.
                    reply = self._episodes.answer(asked.request) if is_hello else self._busy
                    _send(socket, asked.route, asked.request.seq, reply)
                    self._unanswered = None

    def _is_slow(self) -> bool:
        since = self._working_since
        return since is not None and time.monotonic() - since >= BUSY_AFTER_S


def _receive(socket: Socket, flags: int = 0) -> Asked | None:
    try:
        sender = socket.recv(flags, copy=False)
    except zmq.Again:
        return None
    *route, body = sender.bytes, *socket.recv_multipart()
    try:
        return Asked(route, int(sender.get(zmq.SRCFD)), _decode(body))
    except UNREADABLE as error:
        _send(socket, route, header_of(body).seq, refusal("bad_request", str(error)))
        return None


def _unnumbered(request: AnyRequest) -> AnyRequest:
    return msgspec.structs.replace(request, seq=None)


def _send(socket: Socket, route: list[bytes], seq: int | None, reply: Reply) -> None:
    socket.send_multipart([*route, encode({**reply, "seq": seq})])
