"""The daemon's line to its world, and what is wrong with it at the moment."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import structlog

from agentd.runtime.settings import Settings
from agentd.runtime.simulator import COMPILING, SimulatorProcess
from agentd.worlds.wire.client import RemoteWorld
from agentd.worlds.wire.link import Delay
from agentd.worlds.wire.messages import world_endpoint

EXPLAIN_AFTER_S = 2.0

log = structlog.get_logger()


class Connection:
    """`waiting` is called often while a reply is late, and `faulted` once when a fault begins."""

    def __init__(
        self,
        settings: Settings,
        simulator: SimulatorProcess | None,
        waiting: Callable[[], None],
        faulted: Callable[[str], None],
    ) -> None:
        self.endpoint = simulator.endpoint if simulator else str(settings.world)
        self.delay: Delay | None = None
        self._simulator, self._waiting, self._faulted = simulator, waiting, faulted
        self._first_try: float | None = time.monotonic()
        keys = None if simulator else _world_keys(settings)
        patience_s = math.inf if simulator else _patience_s(settings)
        self.world = RemoteWorld(self.endpoint, keys, patience_s=patience_s, waiting=self._late)

    def reason(self, kind: str) -> str | None:
        delay = self.delay
        return delay.reason if delay and delay.kind == kind else None

    def report(self, delay: Delay) -> None:
        was_faulty = self.reason("fault")
        self.delay = delay
        if delay.kind == "fault" and not was_faulty:
            self._faulted(delay.reason)

    def answered(self) -> None:
        if self.reason("fault"):
            log.info("the world answers again")
        self.delay = self._first_try = None
        if self._simulator:
            self._simulator.answered()

    def _late(self, delay: Delay | None) -> None:
        if self._simulator and (delay or self._simulator.is_starting):
            self._simulator.tend()
            if self._first_try:
                is_slow = time.monotonic() - self._first_try > EXPLAIN_AFTER_S
                delay = Delay("busy", COMPILING) if is_slow else None
        if delay:
            self.report(delay)
        self._waiting()


def _world_keys(settings: Settings) -> Path | None:
    is_local = world_endpoint(str(settings.world)).is_local
    folder = settings.world_keys or (None if is_local else settings.keys)
    return Path(folder) if folder else None


def _patience_s(settings: Settings) -> float | None:
    """A daemon that is meant to stay waits for ever, unless told otherwise."""
    return (
        math.inf
        if settings.world_timeout is None and settings.on_finish != "exit"
        else settings.world_timeout
    )
