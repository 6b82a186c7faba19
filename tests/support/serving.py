"""Worlds behind real sockets, for tests."""

import socket
import threading
import time
from contextlib import contextmanager

from agentd.worlds.wire.client import RemoteWorld
from agentd.worlds.wire.server import WorldServer


@contextmanager
def served(world, endpoint=None, keys=None):
    """Serve `world` from a thread of this process, and give its endpoint."""
    endpoint = endpoint or free_endpoint()
    server = WorldServer(world)
    thread = threading.Thread(target=server.run, args=(endpoint, keys), daemon=True)
    thread.start()
    try:
        yield endpoint
    finally:
        server.stop()
        thread.join()


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def wait_for(condition, timeout_s=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class ReportingClient(RemoteWorld):
    """Tells `waiting` why each reply is late."""

    def __init__(self, *arguments, waiting=lambda delay: None, **options):
        super().__init__(*arguments, **options)
        self._waiting = waiting

    def wait(self, request):
        while (answer := request.poll()) is None:
            self._waiting(request.delay)
        return answer
