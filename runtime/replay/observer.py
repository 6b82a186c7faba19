"""From the tick loop's events to records, on a thread of its own. The log and the live viewer both use it."""

import threading
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from io import BytesIO
from queue import Empty, SimpleQueue
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agentd.base.plain import builtin, plain_data
from agentd.net.envelope import UNWRITABLE
from agentd.runtime.events import (
    BlueprintShown,
    EpisodeEnded,
    EpisodeStarted,
    Event,
    Noted,
    Ticked,
    TreeLoaded,
)
from agentd.runtime.loop import held
from agentd.runtime.replay import records
from agentd.runtime.replay.records import FRAME_EVERY, SNAPSHOT_EVERY, TICK_NS, Record, Scene
from agentd.runtime.replay.sites import grid_of
from agentd.trees.spec import TreeSpec
from agentd.worlds import survival
from agentd.worlds.building import verbs
from agentd.worlds.building.site import ObservedSite
from agentd.worlds.protocol import Action, State

BEAT_S = 0.4
IDLE_AFTER_S = 0.1
SLOW_DOWN_AT = 1000
GIVE_UP_AT = 4000
"""Events that wait to be handled."""
MAX_ARRAY_SIZE = 128
MAX_OBSERVATION_BYTES = 4096
"""A larger array, or another observation with more JSON, is summed up."""
QUOTED_LETTERS = 80

_HAVE_A_PLACE = frozenset(survival.OBSERVATIONS)
_HAVE_A_PLACE_ON_A_SITE = _HAVE_A_PLACE.union(verbs.OBSERVATIONS)
_version_of = cache(version)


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
        if isinstance(event, Ticked) and event.action is not None:  # Its skill may go on changing it.
            event = msgspec.structs.replace(event, action=_copy(event.action))
        self._queue.put(event)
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


class RecordMaker:
    """Turns one episode's events into records."""

    def __init__(self, start: EpisodeStarted) -> None:
        state = start.state
        self.scene = Scene()
        self._site = ObservedSite()
        self._blueprint: records.PlacedBlueprint | None = None
        self.header = records.Header(
            tick=state.tick,
            version=records.VERSION,
            agentd=_version_of("agentd"),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            seed=state.seed,
            task=state.task,
            world=start.world,
            models=dict(start.models),
            has_observations=True,
        )
        self.scene.apply(self.header)
        self._frame_tick = -FRAME_EVERY
        self._seen: State | None = None

    def snapshot_before(self, event: Event | State) -> records.Snapshot | None:
        """The snapshot that is due before this event's records, if one is."""
        tick = self._tick_of(event)
        if tick // SNAPSHOT_EVERY == self.scene.now.tick // SNAPSHOT_EVERY:
            return None
        return msgspec.structs.replace(self.scene.now, tick=tick)

    def recap(self, snapshot: records.Snapshot) -> list[Record]:
        """All that a reader needs who has seen nothing before `snapshot`."""
        grid = grid_of(self._site, snapshot.tick) if self._site.known else None
        earlier = filter(None, (self.header, self.scene.tree, self._blueprint, grid))
        return [*(msgspec.structs.replace(record, tick=snapshot.tick) for record in earlier), snapshot]

    def records_of(self, event: Event | State) -> list[Record]:
        made = list(self._records(event, self._tick_of(event)))
        for record in made:
            self.scene.apply(record)
        return made

    def _tick_of(self, event: Event | State) -> int:
        if isinstance(event, (Ticked, EpisodeStarted)):
            return event.state.tick
        return event.result.ticks if isinstance(event, EpisodeEnded) else event.tick

    def _records(self, event: Event | State, tick: int) -> Iterator[Record]:
        match event:
            case Ticked():
                yield from self._ticked(event, tick)
            case State():
                yield from self._see(event)
                yield from self._frame(event)
                yield records.Idle(**msgspec.structs.asdict(step_of(event, None)))
            case TreeLoaded():
                running = [node for node, state in self.scene.now.nodes.items() if state.status == "running"]
                if halted := [records.Change(node, "halted", "another tree was loaded") for node in running]:
                    yield records.Statuses(tick=tick, changes=halted)
                tree = msgspec.convert(event.tree, TreeSpec)
                yield records.Tree(tick=tick, number=self.scene.now.tree_number + 1, tree=tree)
            case BlueprintShown():
                self._blueprint = records.PlacedBlueprint(tick=tick, blueprint=event.blueprint)
                yield self._blueprint
            case Noted():
                yield records.Note(tick=tick, kind=event.kind, facts=event.facts)
            case EpisodeEnded():
                yield records.End(tick=tick, result=msgspec.structs.replace(event.result, log=None))

    def _ticked(self, event: Ticked, tick: int) -> Iterator[Record]:
        facts = event.decision
        yield from self._see(event.state)
        if event.changes:
            yield records.Statuses(tick=tick, changes=[records.Change(*change) for change in event.changes])
        if facts:
            yield records.Decision(tick=tick, facts=facts)
        if facts or event.action is None or tick - self._frame_tick >= FRAME_EVERY:
            yield from self._frame(event.state)
        yield step_of(event.state, event.action)

    def _see(self, state: State) -> Iterator[records.Grid]:
        if state is not self._seen:
            self._seen = state
            self._site.update(state.obs)
            if "grid" in state.obs and "pose" in state.obs and self._site.known:
                yield grid_of(self._site, state.tick)

    def _frame(self, state: State) -> Iterator[records.Frame]:
        if "pov" in state.obs and state.tick != self._frame_tick:
            self._frame_tick = state.tick
            yield _frame_of(state.tick, state.obs["pov"])


def _copy(action: Action) -> Any:
    try:
        return msgspec.to_builtins(action, enc_hook=builtin, str_keys=True)  # Several times quicker.
    except UNWRITABLE:
        return plain_data(action)


def step_of(state: State, action: Action | None) -> records.Step:
    obs, on_site = state.obs, "pose" in state.obs
    placed = _HAVE_A_PLACE_ON_A_SITE if on_site else _HAVE_A_PLACE
    step = records.Step(
        tick=state.tick,
        action=action,
        inventory=held(state),
        equipped=obs.get("equipped"),
        frame_crc=_checksum(obs["pov"]) if "pov" in obs else None,
        reward=float(state.reward),
        done=state.done,
        debug=state.debug,
    )
    if on_site:
        step.pose = [int(each) for each in obs["pose"]]
        step.blocks = [(int(x), int(y), int(z), name) for x, y, z, name in obs.get("changes", ())]
    if not placed.issuperset(obs):
        step.observations = {name: _as_logged(value) for name, value in obs.items() if name not in placed}
    return step


def _as_logged(observation: Any) -> Any:
    """As a reader will find it, whether it came through a socket or from a world in this process."""
    try:
        text = msgspec.json.encode(observation, enc_hook=_array_as_logged)
    except UNWRITABLE:
        return _as_logged(plain_data(observation))
    plain = msgspec.json.decode(text)
    if len(text) <= MAX_OBSERVATION_BYTES:
        return plain
    text = msgspec.json.encode(plain, order="sorted")  # Some languages' maps have no fixed order.
    return {"bytes": len(text), "start": text.decode()[:QUOTED_LETTERS], "crc": f"{zlib.crc32(text):08x}"}


def _array_as_logged(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.size <= MAX_ARRAY_SIZE or value.dtype.kind not in "biuf":
        return builtin(value)
    spread = {"min": value.min(), "max": value.max()}
    return {"shape": value.shape, "dtype": value.dtype.name, **spread, "crc": f"{_checksum(value):08x}"}


def _checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.tobytes())


def _frame_of(tick: int, pixels: NDArray[Any]) -> records.Frame:
    jpeg = BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=85, subsampling=0)
    time = records.Time(*divmod(tick * TICK_NS, 10**9))
    return records.Frame(tick=tick, timestamp=time, frame_id="agent", format="jpeg", data=jpeg.getvalue())
