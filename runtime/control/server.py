"""Answers the control socket from a thread of its own, so that a slow tick never delays a status."""

import os
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import TypeAlias

import msgspec
import zmq

from agentd.base.plain import to_msgpack
from agentd.net.envelope import UNREADABLE, UNWRITABLE, Header, header_of
from agentd.net.sockets import MEND_EVERY_S, Listener
from agentd.runtime.control.messages import VERSION, AnyCommand, GetStatus, Reply, Status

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
