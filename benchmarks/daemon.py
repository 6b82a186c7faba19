"""The real command with its simulator: speed, start-up, memory, and how quickly it answers.

`python -m benchmarks.daemon --full` adds the first start ever and a run of a million ticks.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from agentd.base.errors import UnreachableError
from agentd.runtime.control.client import Client
from benchmarks.figure import Figure

AGENTD = str(Path(sys.executable).with_name("agentd"))
TREE = "craft_pickaxe.yaml"
FIRST_SEED = 3_000_000
PLAY_S = 10
STATUS_ROUND_TRIPS = 1000


@dataclass(frozen=True)
class Running:
    client: Client
    control: str
    process: psutil.Process
    first_tick_s: float

    def megabytes(self) -> float:
        return sum(each.memory_info().rss for each in [self.process, *self.process.children()]) / 1e6


def measure() -> list[Figure]:
    with running():
        pass  # Compiles, if that has not been done.
    with running() as daemon:
        return [
            Figure("Command to first tick, once compiled", daemon.first_tick_s, "s", at_most=3),
            Figure("Main tree over ZeroMQ with logging", _ticks_per_s(daemon), "ticks/s", at_least=2000),
            Figure("Status round trip in play, 99th percentile", _status_ms(daemon), "ms", at_most=5),
            Figure("`agentd ctl status` in play", _ctl_status_s(daemon), "s", at_most=0.3),
            Figure("Memory of the daemon and its simulator", daemon.megabytes(), "MB", at_most=700),
        ]


def measure_full() -> list[Figure]:
    with tempfile.TemporaryDirectory() as empty_cache, running(NUMBA_CACHE_DIR=empty_cache) as daemon:
        first_start = Figure("Command to first tick, the first time", daemon.first_tick_s, "s", at_most=45)
    with running() as daemon:
        early, late = _megabytes_at(daemon, 100_000), _megabytes_at(daemon, 1_000_000)
    growth = Figure("Memory growth from 100,000 to 1,000,000 ticks", 100 * (late / early - 1), "%", at_most=5)
    return [*measure(), first_start, growth]


@contextmanager
def running(**environment: str) -> Iterator[Running]:
    """The main tree on one seed after another, resets included, from its first tick on."""
    with tempfile.TemporaryDirectory() as home:
        control = f"ipc://{home}/control"
        options = ["--tree", TREE, "--seed", str(FIRST_SEED), "--on-finish", "repeat", "--control", control]
        environment = {**os.environ, "AGENTD_HOME": home, "AGENTD_LOG_LEVEL": "error", **environment}
        started = time.perf_counter()
        process = subprocess.Popen([AGENTD, *options], env=environment, stdout=subprocess.DEVNULL)
        with process, Client(control=control) as client:
            try:
                while not _has_ticked(client):
                    if process.poll() is not None:
                        raise RuntimeError("the daemon did not start")
                    time.sleep(0.02)
                yield Running(client, control, psutil.Process(process.pid), time.perf_counter() - started)
            finally:
                process.terminate()


def _has_ticked(client: Client) -> bool:
    with suppress(UnreachableError):
        return client.status().total_ticks > 0
    return False


def _ticks_per_s(daemon: Running) -> float:
    before, started = daemon.client.status().total_ticks, time.perf_counter()
    time.sleep(PLAY_S)
    return (daemon.client.status().total_ticks - before) / (time.perf_counter() - started)


def _status_ms(daemon: Running) -> float:
    times = []
    for _ in range(STATUS_ROUND_TRIPS):
        time.sleep(0.003)
        started = time.perf_counter()
        daemon.client.status()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.quantiles(times, n=100)[-1]


def _ctl_status_s(daemon: Running) -> float:
    times = []
    for _ in range(7):
        started = time.perf_counter()
        subprocess.run(
            [AGENTD, "ctl", "--control", daemon.control, "status"], check=True, capture_output=True
        )
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def _megabytes_at(daemon: Running, ticks: int) -> float:
    while daemon.client.status().total_ticks < ticks:
        time.sleep(0.2)
    return daemon.megabytes()


if __name__ == "__main__":
    for figure in measure_full() if "--full" in sys.argv else measure():
        print(f"{figure.name}: {figure.value:,.2f} {figure.unit}{'' if figure.met else ' (target missed)'}")
