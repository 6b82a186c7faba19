"""ZeroMQ endpoints that are checked, protected by CURVE where asked, and never taken from their owner."""

import errno
import ipaddress
import itertools
import os
import re
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import zmq

from agentd.base.errors import InputError
from agentd.base.locks import Lock, Taken, is_same_file

if TYPE_CHECKING:
    from agentd.net.keys import KeyFolder

Socket: TypeAlias = zmq.Socket[bytes]
_EVENTS, _READABLE = int(zmq.EVENTS), int(zmq.POLLIN)

MEND_EVERY_S = 0.1
KEEPALIVE_S, KEEPALIVE_PROBES = 10, 3
"""A peer whose machine has gone is dropped after one wait and that many unanswered probes."""

_TCP = re.compile(r"tcp://(\[[0-9a-f:.]+\]|[\w.-]+|\*):(\d{1,5})", re.ASCII | re.IGNORECASE)
_LONGEST_IPC_PATH = 100
_REFUSED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
_WATCHED = zmq.EVENT_CONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | _REFUSED
_monitors = itertools.count()


@dataclass(frozen=True)
class Endpoint:
    """`tcp://HOST:PORT` or `ipc://PATH`. Port 0 asks for any free one."""

    host: str = ""
    port: int = 0
    path: Path | None = None

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        if (tcp := _TCP.fullmatch(text.strip())) and 0 < int(tcp[2]) < 65536:
            return cls(tcp[1].lower(), int(tcp[2]))
        if (ipc := re.fullmatch(r"ipc://([^@*\0][^\0]*)", text)) and Path(ipc[1]).name:
            return cls(path=Path(ipc[1]).expanduser().absolute())
        raise InputError(f"'{text}' is not an endpoint; expected tcp://HOST:PORT or ipc://PATH")

    def __str__(self) -> str:
        return f"ipc://{self.path}" if self.path else f"tcp://{self.host}:{self.port}"

    @property
    def is_local(self) -> bool:
        with suppress(ValueError):
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        return self.path is not None or self.host == "localhost"

    def is_dead_socket(self) -> bool:
        """Whether this is an ipc path on which nothing listens."""
        if not (self.path and self.path.exists()):
            return self.path is not None
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            return probe.connect_ex(self.address().removeprefix("ipc://")) in (
                errno.ENOENT,
                errno.ECONNREFUSED,
            )

    def address(self) -> str:
        """The endpoint as libzmq takes it."""
        if self.path and len(bytes(self.path)) > _LONGEST_IPC_PATH and self.path.parent.is_dir():
            folder = self.path.parent
            return f"ipc://{_short_name(folder, folder.stat().st_ino)}/{self.path.name}"
        return f"tcp://127.0.0.1:{self.port}" if self.host == "localhost" else str(self)


class Dialer:
    """A socket that connects, and what is known of its connection as of the last `look`."""

    def __init__(
        self, kind: int, endpoint: Endpoint, keys: "KeyFolder | None", max_message_bytes: int
    ) -> None:
        self.is_connected = self.is_admitted = False
        credentials = keys and (*keys.pair("client"), keys.server_public())
        self.socket = _new_socket(zmq.Context.instance(), kind, endpoint, max_message_bytes)
        self.socket.linger = 0
        self.socket.reconnect_ivl, self.socket.reconnect_ivl_max = 10, 250
        if credentials:
            self.socket.curve_publickey, self.socket.curve_secretkey, self.socket.curve_serverkey = (
                credentials
            )
        self._monitor = open_monitor(self.socket, _WATCHED)
        try:
            self.socket.connect(endpoint.address())
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"cannot connect to {endpoint}: {os.strerror(error.errno or 0)}") from error

    def look(self, wait_ms: int = 0) -> str | None:
        """What has gone wrong with the connection since the last look, if anything."""
        refused = dropped = False
        while self._monitor.poll(wait_ms):
            event, wait_ms = int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder), 0
            self.is_admitted = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self.is_connected = self.is_admitted or event == zmq.EVENT_CONNECTED
            refused |= bool(event & _REFUSED)
            dropped |= not self.is_connected
        if refused:
            return "the two sides' keys do not match"
        return "the connection was closed" if dropped else None

    def close(self) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._monitor.close(linger=0)
            self.socket.close()


class Listener:
    """A bound socket. libzmq would delete whatever is at an ipc path, even a live socket or a user's file."""

    def __init__(self, socket: Socket, endpoint: Endpoint) -> None:
        self.socket, self.endpoint = socket, endpoint
        self._lock: Lock | None = None
        self._bound: os.stat_result | None = None
        self._next_look = 0.0

    def bind(self) -> None:
        if not (path := self.endpoint.path):
            self.socket.bind(self.endpoint.address())
            return
        if path.exists() and not path.is_socket():
            raise InputError(f"cannot listen on ipc://{path}: it exists and is not a socket")
        self._lock = self._lock or Lock(path.with_name(f"{path.name}.lock"))
        self._lock.mend()
        if not self.endpoint.is_dead_socket():
            raise Taken(f"another process is using {path}")
        self.socket.bind(self.endpoint.address())
        self._bound = path.stat()
        path.chmod(0o600)

    def mend(self) -> None:
        """Listen again if the path has been deleted. The thread that uses the socket calls this often."""
        if self.endpoint.path and (now := time.monotonic()) >= self._next_look:
            self._next_look = now + MEND_EVERY_S
            if not is_same_file(self.endpoint.path, self._bound):
                with suppress(OSError, InputError, zmq.ZMQError):
                    self.bind()

    def close(self) -> None:
        self.socket.close()
        if self.endpoint.path and is_same_file(self.endpoint.path, self._bound):
            self.endpoint.path.unlink(missing_ok=True)
        if self._lock:
            self._lock.close()


@contextmanager
def listening(
    kind: int, endpoint: Endpoint, keys: "KeyFolder | None", *, max_message_bytes: int, queue_length: int
) -> Iterator[Listener]:
    """A bound socket that holds at most `queue_length` messages for and from each peer."""
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())  # Its own, since a context has one list of clients.
        server = stack.enter_context(_new_socket(context, kind, endpoint, max_message_bytes))
        server.hwm = queue_length
        server.linger = 200  # Lets a last reply out.
        server.tcp_keepalive, server.tcp_keepalive_idle = 1, KEEPALIVE_S
        server.tcp_keepalive_intvl, server.tcp_keepalive_cnt = KEEPALIVE_S, KEEPALIVE_PROBES
        if keys:
            server.curve_publickey, server.curve_secretkey = keys.pair("server")
            server.curve_server = True
            stack.enter_context(_admitting(context, keys))
        # It closes before the list of clients goes: without that, CURVE admits anyone.
        listener = stack.enter_context(closing(Listener(server, endpoint)))
        try:
            listener.bind()
        except (OSError, zmq.ZMQError) as error:
            raise InputError(f"cannot listen on {endpoint}: {os.strerror(error.errno or 0)}") from error
        yield listener


def open_monitor(watched: Socket, events: int) -> Socket:
    """A socket on which libzmq reports these events."""
    monitor = watched.get_monitor_socket(events, f"inproc://monitor-{next(_monitors)}")
    monitor.rcvhwm = 0  # A full queue would block libzmq's thread during a long pause.
    return monitor


def _new_socket(
    context: zmq.Context[Socket], kind: int, endpoint: Endpoint, max_message_bytes: int
) -> Socket:
    made = context.socket(kind)
    made.maxmsgsize = max_message_bytes
    made.ipv6 = endpoint.host.startswith("[")
    return made


@contextmanager
def _admitting(context: zmq.Context[Socket], keys: "KeyFolder") -> Iterator[None]:
    from zmq.auth.thread import ThreadAuthenticator

    class AllowList:
        def callback(self, _domain: str, key: bytes) -> bool:
            with suppress(InputError):
                return key in keys.allowed().values()
            return False

    if not keys.allowed():
        raise InputError(f"{keys.path / 'allowed'} admits no client; `agentd keys add NAME` adds one")
    authenticator = ThreadAuthenticator(context)
    authenticator.configure_curve_callback(credentials_provider=AllowList())
    authenticator.start()
    try:
        yield
    finally:
        authenticator.stop()


@cache
def _short_name(folder: Path, _inode: int) -> str:
    # A socket's path holds about 100 bytes, which a deep AGENTD_HOME passes. The folder stays open.
    return f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"


def is_readable(socket: Socket) -> bool:
    return bool(int(socket.getsockopt(_EVENTS)) & _READABLE)


LONGEST_SPIN_S = 0.001
FLAT_OUT_S = 0.004


class EagerWait:
    """Waking an idle core takes longer than most steps do. A loop with longer gaps never spins."""

    def __init__(self) -> None:
        self._last_call = 0.0

    def __call__(self, arrived: Callable[[], bool]) -> None:
        """Returns once the message has arrived, or when it is time for a blocking receive."""
        now, last_call = time.monotonic(), self._last_call
        self._last_call = now
        if now - last_call < FLAT_OUT_S:
            while not arrived() and time.monotonic() - now < LONGEST_SPIN_S:
                os.sched_yield()
