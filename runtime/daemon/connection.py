"""The daemon's connection to its world, and what is wrong with it at the moment."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import structlog

from agentd.base.errors import UnreachableError
from agentd.runtime.daemon.settings import Settings
from agentd.runtime.daemon.simulator import COMPILING, SimulatorProcess
from agentd.worlds.wire.client import PATIENCE_S, RemoteWorld
from agentd.worlds.wire.link import Delay, Pending
from agentd.worlds.wire.messages import world_endpoint

T = TypeVar("T")

EXPLAIN_AFTER_S = 2.0

log = structlog.get_logger()


class Connection:
    """`faulted` is called once when a fault begins."""

    def __init__(
        self,
        settings: Settings,
        name: str,
        simulator: SimulatorProcess | None,
        faulted: Callable[[str], None],
    ) -> None:
        self.endpoint = simulator.endpoint if simulator else str(settings.world)
        self.delay: Delay | None = None
        self._simulator, self._faulted = simulator, faulted
        self._first_try: float | None = time.monotonic()
        keys = None if simulator else _world_keys(settings)
        wanted_s = _patience_s(settings)
        patience_s = math.inf if simulator else wanted_s
        self._timeout_s = settings.world_timeout
        self._reset_patience_s = PATIENCE_S if wanted_s is None else wanted_s
        self._failed_reset: tuple[float, str] | None = None
        self.world = RemoteWorld(self.endpoint, keys, name=f"the daemon '{name}'", patience_s=patience_s)

    @property
    def fault(self) -> str | None:
        failed_reset = self._failed_reset
        return self.reason("fault") or (failed_reset[1] if failed_reset else None)

    def reason(self, kind: str) -> str | None:
        delay = self.delay
        return delay.reason if delay and delay.kind == kind else None

    def poll(self, request: Pending[T]) -> T | None:
        """The answer, if it has come."""
        answer = request.poll()
        if answer is None:
            self._late(request.delay)
        elif self.delay or self._first_try:
            self.answered()
        return answer

    def answered(self) -> None:
        if self.reason("fault"):
            log.info("the world answers again")
        self.delay = self._first_try = None
        if self._simulator:
            self._simulator.answered()

    def reset_failed(self, reason: str) -> None:
        """A world that answers but starts no episode, such as a bridge without its game, is at fault too."""
        since, told = self._failed_reset or (time.monotonic(), None)
        self._failed_reset = since, reason
        if reason != told:
            self._faulted(reason)
        self._give_up_after(self._reset_patience_s)

    def episode_lost(self, reason: str) -> None:
        self._failed_reset = self._failed_reset or (time.monotonic(), reason)

    def clear_faults(self) -> None:
        self._failed_reset = None
        self.answered()

    def _give_up_after(self, patience_s: float) -> None:
        if self._failed_reset and time.monotonic() - self._failed_reset[0] >= patience_s:
            raise UnreachableError(f"the world at {self.endpoint} starts no episode: {self._failed_reset[1]}")

    def _late(self, delay: Delay | None) -> None:
        if delay and self._timeout_s is not None:  # Otherwise an attempt may take minutes, as a launch does.
            self._give_up_after(self._timeout_s)
        if self._simulator and (delay or self._simulator.is_starting):
            self._simulator.tend()
            if self._first_try:
                is_slow = time.monotonic() - self._first_try > EXPLAIN_AFTER_S
                delay = Delay("busy", COMPILING) if is_slow else None
        if delay:
            was_faulty, self.delay = self.reason("fault"), delay
            if delay.kind == "fault" and not was_faulty:
                self._faulted(delay.reason)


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
