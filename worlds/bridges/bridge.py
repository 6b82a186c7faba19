"""A bridge's process, and what both bridges do about a game that is slow, hangs, leaks or dies."""

import signal
import socket
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import TypeVar

import msgspec
import structlog

from agentd.base.errors import AgentdError, InputError
from agentd.base.logs import configure_logs
from agentd.base.text import printable
from agentd.worlds.bridges.environment import check_minerl, installed_version
from agentd.worlds.bridges.settings import Settings
from agentd.worlds.protocol import World, WorldError

T = TypeVar("T")

FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 5.0
CONNECT_TIMEOUT_S = 3.0

log = structlog.get_logger()


class Bridge(ABC):
    """Use it on the main thread: a signal is the only way to end a client's endless wait."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._episodes = 0
        self._has_found_game = False

    def find_game(self) -> None:
        """Raises if there is no game to offer a mission to."""
        socket.create_connection((self.settings.host, self.settings.port), CONNECT_TIMEOUT_S).close()

    @abstractmethod
    def disconnect(self) -> None:
        """Let go of the game, whatever state it is in. A game that the bridge launched ends."""

    @abstractmethod
    def ask_game_to_exit(self) -> None:
        """Whoever launched the game is expected to launch it again."""

    @property
    def longest_reset_s(self) -> float:
        """A first attempt, the time allowed for retries, and a last attempt."""
        return 2 * self.settings.reset_timeout_s + self.settings.wait_s

    def close(self) -> None:
        self.disconnect()

    def start_episode(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it works or has been failing for `wait_s`. An unknown game gets no wait."""
        if 0 < self.settings.restart_every <= self._episodes:
            log.info("restarting the game", episodes=self._episodes)
            with suppress(Exception), deadline(self.settings.step_timeout_s):
                self.ask_game_to_exit()
            self.disconnect()
            self._episodes = 0
        give_up, pause_s = None, FIRST_PAUSE_S
        while True:
            try:
                with deadline(self.settings.reset_timeout_s):
                    if not self._has_found_game:
                        self.find_game()
                        self._has_found_game = True
                    started = attempt()
                self._episodes += 1
                return started
            except AgentdError:
                raise
            except Exception as error:
                self.disconnect()
                give_up = give_up or time.monotonic() + self.settings.wait_s
                fault = f"{self.settings.game} did not start an episode: {_cause(error)}"
                if not self._has_found_game:
                    fault = f"cannot reach {self.settings.game}: {_cause(error)}"
                if not self._has_found_game or time.monotonic() >= give_up:
                    self._has_found_game = False
                    raise WorldError("lost", f"{fault}; try `agentd doctor`") from error
                log.warning(fault, retry_in_s=pause_s)
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    def offering(self, send_mission: Callable[..., T]) -> Callable[..., T]:
        """The game answers a mission that it cannot read as if it were busy, and the clients go on asking."""
        return deadline(self.settings.step_timeout_s, "it did not accept the mission")(send_mission)

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Any fault inside loses the episode. The next reset connects afresh."""
        try:
            with deadline(self.settings.step_timeout_s):
                yield
        except Exception as error:
            self.disconnect()
            fault = f"{self.settings.game} was lost in mid-episode: {_cause(error)}"
            log.warning(fault)
            raise WorldError("lost", fault) from error


@contextmanager
def deadline(seconds: float, fault: str = "no answer") -> Iterator[None]:
    """An outer deadline stands still while an inner one runs."""

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        raise TimeoutError(f"{fault} within {seconds:g} s")

    outer_handler = signal.signal(signal.SIGALRM, interrupt)
    # It rings again every second, because the clients swallow exceptions in places.
    outer_timer = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *outer_timer)
        signal.signal(signal.SIGALRM, outer_handler)


def _cause(error: BaseException) -> str:
    # Both clients go on to use the None that they read from a closed socket.
    if "NoneType" in str(error):
        return "it closed the connection"
    # minerl answers a refused connection by trying to launch a game, and reports that instead.
    if isinstance(error, RuntimeError) and isinstance(error.__context__, OSError):
        error = error.__context__
    if isinstance(error, ConnectionError) and error.strerror:
        return error.strerror
    return str(error).strip()[-500:] or type(error).__name__


def main(encoded_settings: str) -> int:
    settings = msgspec.json.decode(encoded_settings, type=Settings)
    configure_logs()
    try:
        world = _world(settings)

        from agentd.worlds.wire.server import serve

        keys = Path(settings.keys) if settings.keys else None
        serve(world, settings.bind, keys, why_slow=f"waiting for {settings.game}")
    except AgentdError as error:
        print(f"agentd: {printable(error)}", file=sys.stderr)
        return error.exit_status
    return 0


def _world(settings: Settings) -> World:
    try:
        if settings.client == "minerl":
            check_minerl(installed_version("minerl"))

            from agentd.worlds.bridges.minerl import MineRLWorld

            return MineRLWorld(settings)

        from agentd.worlds.bridges.malmo import MalmoWorld

        return MalmoWorld(settings)
    except ImportError as error:
        raise InputError(f"the bridge environment is incomplete ({error}); run `agentd doctor`") from error
