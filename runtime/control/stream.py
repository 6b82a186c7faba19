"""Publishes what the daemon does. Nothing is encoded for a topic that nobody has asked for."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import zmq

from agentd.base.plain import to_msgpack
from agentd.net.envelope import UNWRITABLE
from agentd.net.sockets import Listener
from agentd.runtime.control.messages import Status
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event, Noted, Ticked, TreeLoaded
from agentd.runtime.loop import held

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
