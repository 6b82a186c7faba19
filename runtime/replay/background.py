"""An observer that does its work on a thread of its own, while the tick thread waits for the world."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from queue import Empty, SimpleQueue

import msgspec

from agentd.base.plain import plain_data
from agentd.runtime.events import EpisodeStarted, Event, Ticked
from agentd.worlds.protocol import State

BEAT_S = 0.4
IDLE_AFTER_S = 0.1
SLOW_DOWN_AT = 1000
GIVE_UP_AT = 4000


class BackgroundObserver(ABC):
    def __init__(self, name: str) -> None:
        self._queue: SimpleQueue[Event | Exception | threading.Event | None] = SimpleQueue()
        self._overrun = False
        self._current_state: Callable[[], State | None] = lambda: None
        self._last: EpisodeStarted | Ticked | None = None
        """The latest event with a state, unless `handle` has been given the state after it."""
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    @abstractmethod
    def handle(self, event: Event | State) -> None:
        """A bare state is one that the world has reached, and that the tree has not answered so far."""

    def beat(self) -> None:  # noqa: B027
        """Called every `BEAT_S` seconds, whether or not events come."""

    @abstractmethod
    def abandon(self, error: Exception) -> None:
        """`handle` or `beat` raised, or events were dropped. Ignore the rest of the episode."""

    @abstractmethod
    def finish(self) -> None:
        """The thread's last act."""

    def __call__(self, event: Event, /) -> None:
        backlog = self._queue.qsize()
        if backlog > GIVE_UP_AT or (self._overrun and not isinstance(event, EpisodeStarted)):
            if not self._overrun:
                self._queue.put(TimeoutError("it cannot keep up with the agent"))
            self._overrun = True
            return
        self._overrun = False
        self._queue.put(_frozen(event))
        if backlog > SLOW_DOWN_AT:
            time.sleep(0.001)

    def watch(self, current_state: Callable[[], State | None]) -> None:
        """Events tell of a state only with its answer, so this is asked for it whenever they stop coming."""
        self._current_state = current_state

    def catch_up(self, timeout_s: float) -> None:
        """Wait until the events so far have been handled."""
        done = threading.Event()
        self._queue.put(done)
        done.wait(timeout_s)

    def close(self, timeout_s: float = 1.0) -> None:
        self._queue.put(None)
        self._thread.join(timeout_s)

    def _work(self) -> None:
        next_beat = 0.0
        while True:
            try:
                if time.monotonic() >= next_beat:
                    next_beat = time.monotonic() + BEAT_S
                    self.beat()
                try:
                    item = self._queue.get(timeout=IDLE_AFTER_S)
                except Empty:
                    self._handle_unanswered_state()
                    continue
                if item is None:
                    break
                if isinstance(item, threading.Event):
                    item.set()
                elif isinstance(item, Exception):
                    raise item
                else:
                    if isinstance(item, EpisodeStarted | Ticked):
                        self._last = item
                    self.handle(item)
            except Exception as error:
                self._last = None
                self.abandon(error)
        self.finish()

    def _handle_unanswered_state(self) -> None:
        last, state = self._last, self._current_state()
        if isinstance(last, EpisodeStarted):
            state = last.state
        elif not last or last.action is None or state is last.state:
            return
        # While events wait, the state may be of a later tick or of another episode.
        if state and self._queue.empty():
            self._last = None
            self.handle(state)


def _frozen(event: Event) -> Event:
    """Skills may go on changing the actions that they yielded."""
    if isinstance(event, Ticked) and event.action is not None:
        return msgspec.structs.replace(event, action=plain_data(event.action))
    return event
