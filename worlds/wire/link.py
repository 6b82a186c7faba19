"""Gets one valid reply for each request, over a connection that may drop, repeat, delay or garble them."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, cast, get_args

import msgspec
import zmq

from agentd.base.errors import UnreachableError
from agentd.net.envelope import UNREADABLE, UNWRITABLE, Reply
from agentd.net.keys import KeyFolder
from agentd.net.sockets import Dialer, EagerWait, Endpoint, is_readable
from agentd.worlds.protocol import ErrorCode, WorldError
from agentd.worlds.wire.messages import MAX_REPLY_BYTES, MAX_REQUEST_BYTES, Request, encode

T = TypeVar("T")

SLICE_MS = 20
RESEND_AFTER_S = 2.0
LONGEST_RESEND_S = 8.0
FIRST_BACK_OFF_S = 0.02
LONGEST_BACK_OFF_S = 2.0
BUSY_PAUSE_S = 0.1

_AT_ONCE = int(zmq.NOBLOCK)
_MORE_AT_ONCE = int(zmq.NOBLOCK | zmq.SNDMORE)
_envelope = msgspec.msgpack.Decoder(Reply).decode


@dataclass(frozen=True)
class Delay:
    """Why a reply has not come yet. A world that is `busy` is healthy; a `fault` is being retried."""

    kind: Literal["busy", "fault"]
    reason: str


@dataclass(frozen=True)
class Deadlines:
    silent_s: float
    """After this long without a word from the world, the request is at fault."""
    busy_s: float
    """After this long, `busy` is no excuse either."""


class InvalidReply(ValueError):
    """A reply that is well formed, but cannot be the answer."""


class Link:
    """Carries one request at a time. A new one takes the place of any that is still pending."""

    def __init__(self, endpoint: Endpoint, keys: KeyFolder | None) -> None:
        self.endpoint = endpoint
        self._keys = keys
        self._numbers = itertools.count(1)
        self._wait_eagerly = EagerWait()
        self.line = self._dial()

    def ask(
        self, request: Request, read: Callable[[bytes], T], limits: Deadlines, patience_s: float
    ) -> "Pending[T]":
        request.seq = next(self._numbers)
        try:
            body = encode(request)
        except UNWRITABLE as error:
            raise WorldError("bad_request", str(error)) from error
        if len(body) > MAX_REQUEST_BYTES:
            raise WorldError("bad_request", f"a request may hold at most {MAX_REQUEST_BYTES} bytes")
        self.send(body)
        self._wait_eagerly(lambda: is_readable(self.line.socket))
        return Pending(self, request.seq, body, read, limits, patience_s)

    def redial(self) -> None:
        self.close()
        self.line = self._dial()

    def close(self) -> None:
        self.line.close()

    def send(self, body: bytes) -> None:
        try:
            self.line.socket.send(b"", _MORE_AT_ONCE)  # The empty frame is what a REP socket expects.
            self.line.socket.send(body, _AT_ONCE)
        except zmq.Again:
            pass  # The connection is beyond use, which `look` reports.

    def receive(self, seq: int) -> bytes | None:
        try:
            reply = self.line.socket.recv_multipart()[-1]
        except zmq.Again:
            return None
        envelope = _envelope(reply)
        if envelope.seq is None:
            raise InvalidReply("a reply must echo its request's `seq`")
        if envelope.seq != seq:
            return None
        if envelope.ok:
            return reply
        if envelope.error is None or envelope.error.code not in get_args(ErrorCode):
            raise InvalidReply(f"an unknown error: {envelope.error}")
        raise WorldError(cast(ErrorCode, envelope.error.code), envelope.error.message or envelope.error.code)

    def _dial(self) -> Dialer:
        line = Dialer(zmq.DEALER, self.endpoint, self._keys, MAX_REPLY_BYTES)
        line.socket.rcvtimeo = SLICE_MS
        return line


class Pending(Generic[T]):
    """A request that has been sent, and is sent again until it has an answer."""

    def __init__(
        self,
        link: Link,
        seq: int,
        body: bytes,
        read: Callable[[bytes], T],
        limits: Deadlines,
        patience_s: float,
    ) -> None:
        self.delay: Delay | None = None
        self._link, self._seq, self._body, self._read = link, seq, body, read
        self._limits, self._patience_s = limits, patience_s
        self._needs_new_connection = True
        self._started = self._heard = time.monotonic()
        self._fault_since: float | None = None
        self._back_off_s = FIRST_BACK_OFF_S
        self._resend_s = min(limits.silent_s, RESEND_AFTER_S)
        self._due = self._started + self._resend_s
        self._answered = False

    def poll(self) -> T | None:
        """The answer, or None after a few milliseconds without one.

        Raises the world's refusal, or `UnreachableError` once a fault has lasted too long.
        """
        link = self._link
        try:
            if (reply := link.receive(self._seq)) is not None:
                return self._read(reply)
        except UNREADABLE as error:
            self._failed(f"it sent nonsense ({error})")
        except WorldError as error:
            if error.code != "busy":
                raise
            self._busy(error.message)
        if cause := link.line.look():
            self._failed(cause)
        if self._is_due(link.line.is_connected):
            self._send_again()
        if self.delay and self._fault_since and time.monotonic() - self._fault_since > self._patience_s:
            raise UnreachableError(f"cannot reach the world at {link.endpoint}: {self.delay.reason}")
        return None

    def _busy(self, reason: str) -> None:
        self._heard = time.monotonic()
        if self._heard - self._started > self._limits.busy_s:
            self._blame(f"it has been busy for more than {self._limits.busy_s:g} s")
        else:
            self.delay, self._fault_since = Delay("busy", reason), None
        self._due, self._answered, self._needs_new_connection = self._heard + BUSY_PAUSE_S, True, False

    def _failed(self, reason: str) -> None:
        self._blame(reason)
        self._due = min(self._due, time.monotonic() + self._back_off_s)
        self._back_off_s = min(2 * self._back_off_s, LONGEST_BACK_OFF_S)
        self._answered = self._needs_new_connection = True

    def _is_due(self, connected: bool) -> bool:
        now = time.monotonic()
        if not self._answered and now >= self._due:
            if not connected:
                self._blame("nothing listens there")
            elif now - self._heard >= self._limits.silent_s:
                self._blame("it does not answer")
            elif self._fault_since:
                self.delay = self._fault_since = None  # It is back, and may take its time.
            self._resend_s = min(2 * self._resend_s, max(LONGEST_RESEND_S, self._limits.silent_s))
        return now >= self._due

    def _send_again(self) -> None:
        if self._needs_new_connection:
            self._link.redial()
        self._link.send(self._body)
        self._due = time.monotonic() + self._resend_s
        self._answered, self._needs_new_connection = False, True

    def _blame(self, reason: str) -> None:
        self.delay = Delay("fault", reason)
        self._fault_since = self._fault_since or time.monotonic()
