"""A world has one owner: the client that drives it, for as long as that client stays connected."""

from typing import NamedTuple

import zmq
from zmq.utils.monitor import recv_monitor_message

from agentd.base.sockets import Socket, open_monitor
from agentd.worlds.wire.messages import AnyRequest, Reset, Step

PARTING_MS = 100
"""A client's first request can overtake the news that the one before it has gone."""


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
