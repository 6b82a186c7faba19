"""Steers a daemon from Python."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import zmq

from agentd.base.errors import InputError, UnreachableError
from agentd.base.plain import to_msgpack
from agentd.net.envelope import UNWRITABLE
from agentd.net.sockets import Dialer, Endpoint
from agentd.runtime.control import messages
from agentd.runtime.control.messages import DEFAULT_NAME, MAX_MESSAGE_BYTES, Command, Reply, Status

if TYPE_CHECKING:
    from agentd.net.keys import KeyFolder
    from agentd.trees.spec import TreeSpec

CONNECT_S = 3.0
LOAD_S = 300.0
RESET_WAIT_S = 1.5
STOP_WAIT_MS = 3000
POLL_S = 0.01


class Client:
    """Finds a daemon by its `name`, or at its `control` endpoint. Use one client per thread.

    A refused command raises `InputError`, and a daemon that does not answer `UnreachableError`.
    No command is ever sent twice.
    """

    def __init__(
        self,
        name: str = DEFAULT_NAME,
        *,
        control: str | None = None,
        keys: Path | None = None,
        timeout_s: float = 10.0,
    ) -> None:
        self._endpoint = Endpoint.parse(control) if control else messages.named_endpoint(name)
        self._keys = keys
        self._timeout_s = timeout_s
        self._numbers = itertools.count(1)
        self._line: Dialer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def status(self) -> Status:
        return self._status_after(messages.GetStatus())

    def pause(self) -> Status:
        return self._status_after(messages.Pause())

    def resume(self) -> Status:
        return self._status_after(messages.Resume())

    def step(self, ticks: int = 1, *, wait: bool = True) -> Status:
        """Play `ticks` more and pause. Waits for them, unless the world is at fault."""
        status = self._status_after(messages.Step(ticks))
        return self._follow(status, lambda now: now.steps_left > 0, math.inf) if wait else status

    def set_rate(self, ticks_per_s: float) -> Status:
        """0 means as fast as possible."""
        return self._status_after(messages.SetRate(ticks_per_s))

    def load(self, tree: "TreeSpec", *, reset: bool = False) -> Status:
        """Swap in a tree from `agentd.trees.loader.load_tree`, in this episode or in a new one."""
        return self._after_reset(self._status_after(messages.Load(tree.to_data(), reset), LOAD_S))

    def blackboard(self) -> dict[str, Any]:
        return self._ask(messages.Get()).values or {}

    def get(self, key: str) -> Any:
        return (self._ask(messages.Get(key)).values or {})[key]

    def set(self, key: str, value: Any) -> Status:
        return self._status_after(messages.Set(key, value))

    def reset(self, seed: int | None = None) -> Status:
        """Start a new episode, by default with the same seed. A slow world is left `resetting`."""
        return self._after_reset(self._status_after(messages.Reset(seed)))

    def stop(self) -> Status:
        """Returns once the daemon has let go of its socket."""
        status = self._status_after(messages.Stop())
        if self._line:
            self._line.look(STOP_WAIT_MS)
        self.close()
        return status

    def events(self, *topics: str) -> Iterator[dict[str, Any]]:
        """The published events of these topics, or of all, until the daemon has gone."""
        endpoint = Endpoint.parse(self.status().events)
        if self._endpoint.host and endpoint.host:
            endpoint = replace(endpoint, host=self._endpoint.host)
        with closing(self._dial(zmq.SUB, endpoint)) as line:
            for topic in topics or ("",):
                line.socket.subscribe(topic)
            deadline = time.monotonic() + self._timeout_s
            while line.socket.poll(100) or not line.look() or line.socket.poll(0):
                if line.socket.poll(0):
                    yield msgspec.msgpack.decode(line.socket.recv_multipart()[-1])
                elif not line.is_admitted and time.monotonic() > deadline:
                    raise UnreachableError(f"the daemon's events at {endpoint} cannot be reached")

    def close(self) -> None:
        if self._line:
            self._line.close()
            self._line = None

    def _after_reset(self, status: Status) -> Status:
        return self._follow(status, lambda now: now.resetting, RESET_WAIT_S)

    def _follow(self, status: Status, is_under_way: Callable[[Status], bool], at_most_s: float) -> Status:
        deadline = time.monotonic() + at_most_s
        with suppress(UnreachableError):  # The tree may end meanwhile, and the daemon with it.
            while is_under_way(status) and not status.fault and time.monotonic() < deadline:
                time.sleep(POLL_S)
                status = self.status()
        return status

    def _status_after(self, command: Command, timeout_s: float = 0.0) -> Status:
        status = self._ask(command, timeout_s).status
        assert status is not None
        return status

    def _ask(self, command: Command, timeout_s: float = 0.0) -> Reply:
        command.seq = next(self._numbers)
        body, line = _encoded(command), self._open_line()
        line.socket.send_multipart([b"", body])
        deadline = time.monotonic() + max(timeout_s, self._timeout_s)
        while time.monotonic() < deadline:
            try:
                reply = msgspec.msgpack.decode(line.socket.recv_multipart()[-1], type=Reply)
            except zmq.Again:
                if line.look() and not line.socket.poll(0):
                    self.close()  # So that the command cannot reach some later daemon.
                    raise UnreachableError(f"the daemon at {self._endpoint} has gone") from None
                continue
            except msgspec.DecodeError as error:
                raise UnreachableError(f"what answers at {self._endpoint} is no daemon: {error}") from error
            if reply.seq == command.seq:
                if reply.error:
                    raise InputError(reply.error.message)
                return reply
        self.close()
        raise UnreachableError(f"the daemon at {self._endpoint} has not answered; it may still obey later")

    def _open_line(self) -> Dialer:
        if self._line and not self._line.look():
            return self._line
        self.close()
        if self._endpoint.is_dead_socket():
            raise UnreachableError(f"no daemon listens at {self._endpoint}{_other_names()}")
        line, deadline = (
            self._dial(zmq.DEALER, self._endpoint),
            time.monotonic() + min(CONNECT_S, self._timeout_s),
        )
        while not line.is_admitted:
            if line.look(wait_ms=20) or time.monotonic() > deadline:
                line.close()
                hint = "" if self._endpoint.path else ", or it does not accept this key"
                raise UnreachableError(f"no daemon answers at {self._endpoint}{hint}")
        self._line = line
        return line

    def _dial(self, kind: int, endpoint: Endpoint) -> Dialer:
        line = Dialer(kind, endpoint, self._key_folder() if endpoint.host else None, MAX_MESSAGE_BYTES)
        line.socket.rcvtimeo = 50
        return line

    def _key_folder(self) -> "KeyFolder":
        from agentd.net.keys import KeyFolder  # Slow to import, and most clients need no keys.

        return KeyFolder.at(self._keys)


def _encoded(command: Command) -> bytes:
    try:
        body = to_msgpack(command)
    except UNWRITABLE as error:
        raise InputError(f"the command cannot be sent: {error}") from error
    if len(body) > MAX_MESSAGE_BYTES:
        raise InputError(f"a command may hold at most {MAX_MESSAGE_BYTES >> 20} MiB")
    return body


def _other_names() -> str:
    sockets = messages.run_file(DEFAULT_NAME, "control").parent.glob("*.control")
    names = sorted(path.stem for path in sockets if not Endpoint(path=path).is_dead_socket())
    return f"; names in use: {', '.join(names)}" if names else ""
