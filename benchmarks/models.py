"""Hot swaps of the survival model while the real daemon chops trees, and a store of 1,000 versions."""

import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from agentd.base.errors import UnreachableError
from agentd.base.logs import configure_logs
from agentd.models.package import MANIFEST, WEIGHTS, Package
from agentd.models.store import SHIPPED, Store
from agentd.runtime.control.client import Client
from agentd.worlds.protocol import Action, State
from agentd.worlds.sim.world import Simulator
from agentd.worlds.wire.server import serve
from benchmarks.daemon import AGENTD
from benchmarks.figure import Figure

SWAPS = 100
WARM_UP_SWAPS = 10
TICKS_PER_S = 100
VERSIONS = 1000


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        return [*_swaps(Path(one)), *_large_store(Path(other))]


def _swaps(home: Path) -> list[Figure]:
    store = Store(home / "models")
    package = store.read("survival", SHIPPED)
    with _chopping(home) as client:
        for _ in range(WARM_UP_SWAPS):
            _swap(store, package, client)
        before, started = client.status(), time.monotonic()
        daemon = psutil.Process(before.pid)
        memory = daemon.memory_info().rss
        waits = [_swap(store, package, client) for _ in range(SWAPS)]
        growth = 100 * (daemon.memory_info().rss / memory - 1)
        ended, after = time.monotonic(), client.pause()
    arrivals, ticks = np.loadtxt(home / "steps").T
    lost = abs(after.total_ticks - len(ticks)) + np.count_nonzero(np.diff(ticks) != 1)
    delay = np.diff(arrivals[(started <= arrivals) & (arrivals <= ended)]).max() - 1 / TICKS_PER_S
    return [
        Figure(f"Ticks lost in {SWAPS} model swaps", int(lost), "ticks", at_most=0),
        Figure("Start of publishing to live in the daemon, slowest swap", max(waits), "s", at_most=1),
        Figure("Longest delay of a tick during the swaps", 1000 * float(delay), "ms", at_most=20),
        Figure("Growth of the daemon's memory over the swaps", growth, "%", at_most=5),
    ]


def _swap(store: Store, package: Package, client: Client) -> float:
    started = time.monotonic()
    version = store.add(package)
    while client.status().models["survival"] != version:
        time.sleep(0.01)
    return time.monotonic() - started


@contextmanager
def _chopping(home: Path) -> Iterator[Client]:
    endpoint, control = f"ipc://{home}/world", f"ipc://{home}/control"
    world = multiprocessing.get_context("spawn").Process(target=_serve, args=(endpoint, home / "steps"))
    world.start()
    options = ["--tree", "chop_trees.yaml", "--set", "logs=2000", "--rate", str(TICKS_PER_S)]
    options += ["--world", endpoint, "--control", control]
    with subprocess.Popen([AGENTD, *options], env=_environment(home), stdout=subprocess.DEVNULL) as daemon:
        try:
            with Client(control=control) as client:
                while not _is_playing(client):
                    if daemon.poll() is not None:
                        raise RuntimeError("the daemon did not start")
                    time.sleep(0.1)
                yield client
        finally:
            daemon.terminate()
            world.terminate()
            world.join()


def _is_playing(client: Client) -> bool:
    with suppress(UnreachableError):
        return client.status().total_ticks > 20
    return False


def _serve(endpoint: str, journal: Path) -> None:
    """The world notes when each step arrives, so that delays are measured from outside the daemon."""

    class TimedSimulator(Simulator):
        def step(self, action: Action) -> State:
            arrived = time.monotonic()
            state = super().step(action)
            print(arrived, state.tick, file=steps)
            return state

    os.environ["AGENTD_LOG_LEVEL"] = "error"
    configure_logs()
    with journal.open("w", buffering=1) as steps:
        serve(TimedSimulator(), endpoint)


def _large_store(home: Path) -> list[Figure]:
    store = Store(home / "models")
    first = store.path("survival", store.add(store.read("survival", SHIPPED)))
    for version in range(2, VERSIONS + 1):
        (folder := first.with_name(str(version))).mkdir()
        for file in (MANIFEST, WEIGHTS):
            (folder / file).hardlink_to(first / file)
    figures = []
    for command in (["list"], ["list", "--json"], ["publish", str(first)]):
        started = time.perf_counter()
        subprocess.run([AGENTD, "model", *command], env=_environment(home), check=True, capture_output=True)
        words = " ".join(word for word in command if word != str(first))
        figures.append(
            Figure(f"`agentd model {words}`, {VERSIONS:,} versions", time.perf_counter() - started, "s")
        )
    return figures


def _environment(home: Path) -> dict[str, str]:
    return {**os.environ, "AGENTD_HOME": str(home), "AGENTD_LOG_LEVEL": "error"}
