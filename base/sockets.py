"""ZeroMQ endpoints that are checked, protected by CURVE where asked, and never taken from their owner."""

import errno
import fcntl
import ipaddress
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import zmq

from agentd.base.errors import InputError

if TYPE_CHECKING:
    from agentd.base.keys import KeyFolder

Socket: TypeAlias = zmq.Socket[bytes]

_TCP = re.compile(r"tcp://(\[[0-9a-f:.]+\]|[\w.-]+|\*):(\d{1,5})", re.ASCII | re.IGNORECASE)
_LONGEST_IPC_PATH = 100


class Taken(InputError):
    """Another process holds that lock or listens there."""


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
            return f"ipc://{_short_name(self.path.parent)}/{self.path.name}"
        return f"tcp://127.0.0.1:{self.port}" if self.host == "localhost" else str(self)


def new_socket(kind: int, max_message_bytes: int, context: zmq.Context[Socket] | None = None) -> Socket:
    made = (context or zmq.Context.instance()).socket(kind)
    made.linger = 0
    made.maxmsgsize = max_message_bytes
    return made


def connect(client: Socket, endpoint: Endpoint, keys: "KeyFolder | None") -> None:
    if keys:
        client.curve_publickey, client.curve_secretkey = keys.pair("client")
        client.curve_serverkey = keys.server_public()
    client.ipv6 = endpoint.host.startswith("[")
    client.reconnect_ivl, client.reconnect_ivl_max = 10, 250
    try:
        client.connect(endpoint.address())
    except zmq.ZMQError as error:
        raise InputError(f"cannot connect to {endpoint}: {os.strerror(error.errno or 0)}") from error


@contextmanager
def listening(
    kind: int, endpoint: Endpoint, keys: "KeyFolder | None", *, max_message_bytes: int, queue_length: int
) -> Iterator[Socket]:
    """A bound socket that holds at most `queue_length` messages for and from each peer."""
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())  # Its own, since a context has one list of clients.
        server = stack.enter_context(new_socket(kind, max_message_bytes, context))
        server.hwm = queue_length
        server.linger = 200  # Lets a last reply out.
        server.ipv6 = endpoint.host.startswith("[")
        if keys:
            server.curve_publickey, server.curve_secretkey = keys.pair("server")
            server.curve_server = True
            stack.enter_context(_admitting(context, keys))
        try:
            if endpoint.path:
                stack.enter_context(_owning(endpoint.path))
            server.bind(endpoint.address())
            if endpoint.path:
                endpoint.path.chmod(0o600)
        except (OSError, zmq.ZMQError) as error:
            raise InputError(f"cannot listen on {endpoint}: {os.strerror(error.errno or 0)}") from error
        stack.callback(server.close)  # Before the list of clients goes: without it, CURVE admits anyone.
        yield server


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


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file at `path`, which the system frees however this process ends."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Taken(f"another process is using {path.with_suffix('')}") from None
        yield


@contextmanager
def _owning(path: Path) -> Iterator[None]:
    """libzmq deletes whatever is at an ipc path, even a live socket or a user's file."""
    if path.exists() and not path.is_socket():
        raise InputError(f"cannot listen on ipc://{path}: it exists and is not a socket")
    with locked(path.with_name(f"{path.name}.lock")):
        if not Endpoint(path=path).is_dead_socket():
            raise Taken(f"another process is using {path}")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


@cache
def _short_name(folder: Path) -> str:
    # A socket's path holds about 100 bytes, which a deep AGENTD_HOME passes. The folder stays open.
    return f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"
