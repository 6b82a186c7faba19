"""The simulator as a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

import structlog

from agentd.base.errors import UnreachableError
from agentd.base.logs import configure_logs
from agentd.net.service import enforce_exit, exit_with_parent
from agentd.worlds.protocol import Task
from agentd.worlds.wire.server import serve

COMPILING = "starting the simulator; the first run on a machine has to compile it"
HUNG_AFTER_S = 30.0
MAX_FAILED_STARTS = 3

log = structlog.get_logger()


def serve_simulator(endpoint: str, keys: Path | None = None, *, warm_up: str | None = None) -> None:
    from agentd.worlds.sim.world import Simulator

    enforce_exit(grace_s=1.0)
    world = Simulator()
    # The terrain and the renderer compile while the daemon loads its models, instead of afterwards.
    if warm_up and "pov" in world.hello().for_task(warm_up).observations:
        world.reset(0, Task(warm_up))
        world.step({})
    serve(world, endpoint, keys, why_slow=COMPILING)


class SimulatorProcess:
    """A child that serves the simulator, is started again if it dies or hangs, and never outlives us."""

    def __init__(self, endpoint: str, task: str) -> None:
        self.endpoint = endpoint
        self._command = [sys.executable, "-P", "-m", __name__, endpoint, task]
        self._failed_starts = 0
        self._faulty_since: float | None = None
        self._start()

    def answered(self) -> None:
        self.is_starting, self._failed_starts, self._faulty_since = False, 0, None

    def tend(self) -> None:
        """Call this while the simulator does not answer."""
        self._faulty_since = self._faulty_since or time.monotonic()
        hung = not self.is_starting and time.monotonic() - self._faulty_since > HUNG_AFTER_S
        if hung or self._process.poll() is not None:
            self.close()
            self._failed_starts += self.is_starting
            if self._failed_starts >= MAX_FAILED_STARTS:
                raise UnreachableError("the simulator does not start; its own message is above")
            log.warning("starting the simulator again", exit_status=self._process.returncode)
            self._start()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _start(self) -> None:
        self.is_starting, self._faulty_since = True, None
        environment = {key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"}
        # In a group of its own, it gets no Ctrl-C from the terminal, and a hang-up if orphaned while stopped.
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment | {"AGENTD_LOG_LEVEL": "warning"},
            process_group=0,
        )


if __name__ == "__main__":
    exit_with_parent(sys.stdin.fileno())
    configure_logs()
    serve_simulator(sys.argv[1], warm_up=sys.argv[2])
