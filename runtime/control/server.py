"""The daemon's two sockets: commands are answered on a thread of their own, and events are published."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeAlias

import msgspec
import zmq

from agentd.base.plain import to_msgpack
from agentd.net.envelope import UNREADABLE, UNWRITABLE, Header, header_of
from agentd.net.sockets import MEND_EVERY_S, Listener
from agentd.runtime.control.messages import VERSION, AnyCommand, GetStatus, Reply, Status
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event, Noted, Ticked, TreeLoaded
from agentd.runtime.loop import held

Respond: TypeAlias = Callable[[Reply], None]

MAX_UNANSWERED = 100
MAX_ROUTE_FRAMES = 8

_decode: Callable[[bytes], AnyCommand] = msgspec.msgpack.Decoder(AnyCommand).decode


class ControlServer:
    """Answers `status` itself, and gives every other command to `submit`, which must not block."""

    def __init__(
        self, listener: Listener, status: Callable[[], Status], submit: Callable[[AnyCommand, Respond], None]
    ) -> None:
        self._listener, self._socket = listener, listener.socket
        self._status = status
        self._submit = submit
        self._unanswered = 0
        self._replies: SimpleQueue[list[bytes] | None] = SimpleQueue()
        self._woken_fd, self._wake_fd = os.pipe()
        self._thread = threading.Thread(target=self._serve, name="control", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Send the replies that are ready, and stop."""
        self._post(None)
        self._thread.join()

    def _serve(self) -> None:
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._woken_fd, zmq.POLLIN)
        while True:
            ready = dict(poller.poll(int(1000 * MEND_EVERY_S)))
            self._listener.mend()
            if self._woken_fd in ready:
                os.read(self._woken_fd, 1)
                if (frames := self._replies.get()) is None:
                    return
                self._unanswered -= 1
                self._socket.send_multipart(frames)
            if self._socket in ready:
                *route, body = self._socket.recv_multipart()
                if len(route) <= MAX_ROUTE_FRAMES:
                    self._answer(route, body)

    def _answer(self, route: list[bytes], body: bytes) -> None:
        header = header_of(body)
        if reply := self._reply_now(header, body, partial(self._respond, route, header.seq)):
            self._socket.send_multipart(_frames(route, header.seq, reply))

    def _reply_now(self, header: Header, body: bytes, respond_later: Respond) -> Reply | None:
        if header.version not in (None, VERSION):
            return Reply.refusing(
                "unsupported", f"this daemon speaks version {VERSION}, not {header.version}"
            )
        try:
            command = _decode(body)
        except UNREADABLE as error:
            return Reply.refusing("bad_request", str(error))
        if isinstance(command, GetStatus):
            return Reply(ok=True, status=self._status())
        if self._unanswered >= MAX_UNANSWERED:
            return Reply.refusing(
                "busy", f"{MAX_UNANSWERED} commands are already waiting for the tick to end"
            )
        self._unanswered += 1
        self._submit(command, respond_later)
        return None

    def _respond(self, route: list[bytes], seq: int | None, reply: Reply) -> None:
        self._post(_frames(route, seq, reply))

    def _post(self, frames: list[bytes] | None) -> None:
        self._replies.put(frames)
        os.write(self._wake_fd, b".")


def _frames(route: list[bytes], seq: int | None, reply: Reply) -> list[bytes]:
    reply.seq = seq
    try:
        return [*route, to_msgpack(reply)]
    except UNWRITABLE as error:
        return _frames(route, seq, Reply.refusing("refused", f"the answer cannot be sent: {error!a}"))


TOPICS = ("episode_started", "tree_loaded", "ticked", "noted", "episode_ended", "status")
MAX_SUBSCRIPTIONS_AT_ONCE = 100


class EventStream:
    """An observer, for the tick thread alone. A subscriber that falls behind loses messages."""

    def __init__(self, listener: Listener) -> None:
        socket, endpoint = listener.socket, listener.endpoint
        self.endpoint = socket.getsockopt_string(zmq.LAST_ENDPOINT) if endpoint.host else str(endpoint)
        socket.xpub_verbose = True
        self._listener, self._socket = listener, socket
        self._prefixes: set[str] = set()
        self._wanted: set[str] = set()
        self._tree: dict[str, Any] = {}
        self._nodes: dict[int, tuple[int, str, str]] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case Ticked():
                for change in event.changes:
                    self._nodes[change[0]] = change
                if "ticked" in self._wanted:
                    self._publish("ticked", _tick_facts(event))
            case TreeLoaded():
                nodes = [
                    {key: node[key] for key in ("name", "label", "type", "depth")}
                    for node in event.tree["nodes"]
                ]
                self._tree, self._nodes = {"tick": event.tick, "name": event.tree["name"], "nodes": nodes}, {}
                self._publish("tree_loaded", self._tree)
            case EpisodeStarted(state=state):
                facts = {"tick": state.tick, "seed": state.seed, "task": state.task}
                self._publish("episode_started", {**facts, "world": event.world.name, "models": event.models})
            case Noted():
                self._publish("noted", {"tick": event.tick, "kind": event.kind, "facts": event.facts})
            case EpisodeEnded():
                self._publish("episode_ended", {"result": event.result})

    def refresh(self, status: Callable[[], Status]) -> None:
        """Call this several times a second. It greets new subscribers with the tree, and sends the status."""
        self._listener.mend()
        for _ in range(MAX_SUBSCRIPTIONS_AT_ONCE):
            if not self._socket.poll(0):
                break
            self._subscription(self._socket.recv())
        if "status" in self._wanted:
            self._publish("status", {"status": status(), "nodes": list(self._nodes.values())})

    def _subscription(self, message: bytes) -> None:
        joined, prefix = message.startswith(b"\x01"), message[1:].decode(errors="replace")
        if joined and any(topic.startswith(prefix) for topic in TOPICS):
            self._prefixes.add(prefix)
        elif message.startswith(b"\x00"):
            self._prefixes.discard(prefix)
        self._wanted = {topic for topic in TOPICS if topic.startswith(tuple(self._prefixes))}
        if joined and self._tree and "tree_loaded".startswith(prefix):
            self._publish("tree_loaded", self._tree)

    def _publish(self, topic: str, facts: dict[str, Any]) -> None:
        if topic in self._wanted:
            with suppress(*UNWRITABLE):  # A plugin's fact that msgpack lacks.
                self._socket.send_multipart([topic.encode(), to_msgpack({"type": topic, **facts})])


def _tick_facts(event: Ticked) -> dict[str, Any]:
    return {
        "tick": event.state.tick,
        "action": event.action,
        "inventory": held(event.state),
        "changes": event.changes,
        "decision": event.decision,
    }
