"""Plays an evaluation's episodes on workers, and tries again when a worker or a world fails.

`Scheduler` runs in the command's process and `play_episode` in a worker, which keeps its tree, models and
simulator from one episode to the next.
"""

import secrets
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec
import structlog
from threadpoolctl import threadpool_limits

from agentd.base.errors import AgentdError, InputError, UnreachableError
from agentd.models.package import ModelVersion, checking
from agentd.models.provider import Loaded, Models
from agentd.runtime.builds import TrialWorld
from agentd.runtime.events import Event, Observer, Result, Ticked
from agentd.runtime.loop import play
from agentd.training.summary import DURING
from agentd.training.workers import Workers
from agentd.trees.checks import spec_from_data, task_for
from agentd.trees.plugins import load_plugin_sources
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import World, WorldError

ModelSet: TypeAlias = dict[str, ModelVersion]
"""A version of each model that a tree uses, by the model's name."""

ATTEMPTS_PER_EPISODE = 3
FAULTS_IN_A_ROW = 5
"""After this many, a world gets no more episodes."""

log = structlog.get_logger()
_this_worker = threading.local()


class EpisodeKey(NamedTuple):
    model_set: int
    """Its position among the evaluation's."""
    seed: int


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """What is to be played. It is all that a worker needs, with no file to read."""

    spec: TreeSpec
    seeds: Sequence[int]
    model_sets: Sequence[ModelSet]
    """Each set plays every seed."""
    worlds: Sequence[str] = ()
    """Endpoints. Without any, each worker has a simulator of its own."""
    keys: Path | None = None
    plugins: Mapping[str, str] = field(default_factory=dict)
    """The source of each plugin file."""
    record: Path | None = None
    """Where episodes are written as demonstrations."""


class RecordedResult(Result, kw_only=True):
    recording: str | None = None
    """The folder of its demonstration, if one was written."""
    revision: str | int | msgspec.UnsetType | None = msgspec.UNSET
    """Of the world's rules. Release 0.1.0 did not record it."""


def play_episode(
    token: str, evaluation: Evaluation | None, key: EpisodeKey, endpoint: str | None
) -> RecordedResult | None:
    """None asks for the evaluation that `token` stands for, which is too large to send with every episode.

    Raises `UnreachableError` if the world does not even say hello.
    """
    if getattr(_this_worker, "token", None) != token:
        if evaluation is None:
            return None
        _this_worker.player, _this_worker.token = _EpisodePlayer(evaluation), token
    player: _EpisodePlayer = _this_worker.player
    if endpoint is None:
        return player.play(player.simulator, key)
    with closing(TrialWorld(endpoint, player.evaluation.keys)) as world:
        return player.play(world, key)


class _EpisodePlayer:
    def __init__(self, evaluation: Evaluation) -> None:
        load_plugin_sources(evaluation.plugins)
        self.evaluation = evaluation
        self._spec = spec_from_data(evaluation.spec.to_data())
        self._models = [_provider(model_set) for model_set in evaluation.model_sets]
        # Episodes run side by side, and sums must not depend on how many threads share them.
        threadpool_limits(1)

    @cached_property
    def simulator(self) -> World:
        from agentd.worlds.sim.world import Simulator

        return Simulator()

    def play(self, world: World, key: EpisodeKey) -> RecordedResult:
        hello, recorder, ending = world.hello(), None, {}

        def note_interrupted_leaf(event: Event) -> None:
            if isinstance(event, Ticked) and event.state.done:
                halted = [node for node, status, _ in event.changes if status == "halted"]
                ending.update({DURING: self._spec.nodes[max(halted)].name} if halted else {})

        observers: list[Observer] = [note_interrupted_leaf]
        if root := self.evaluation.record:
            from agentd.training.demos.writer import DemoRecorder  # The video library is slow to import.

            task = task_for(self._spec, hello).name
            if "pov" not in hello.for_task(task).observations:
                raise InputError(f"--record needs frames, and {hello.name!r} has none in the task {task!r}")
            recorder = DemoRecorder(root, f"team{key.model_set + 1}_seed" if key.model_set else "seed")
            observers.append(recorder)
        result = play(self._spec, world, key.seed, self._models[key.model_set], observers)
        result = msgspec.structs.replace(result, seed=key.seed, details=result.details | ending)
        recording = str(recorder.latest) if recorder and recorder.latest else None
        revision = hello.for_task(self._spec.task.name).revision
        return RecordedResult(**msgspec.structs.asdict(result), recording=recording, revision=revision)


def _provider(model_set: ModelSet) -> Models:
    given = {}
    for name, model in model_set.items():
        with checking(f"{name}@{model.version}"):
            given[name] = Loaded(model.version, model.package.load())
    return Models(given=given)


class Scheduler:
    """Hands episodes to workers and worlds. A world is an endpoint, or None for a worker's own simulator."""

    def __init__(self, evaluation: Evaluation, keys: Iterable[EpisodeKey], workers: Workers) -> None:
        self._evaluation, self._token = replace(evaluation, seeds=()), secrets.token_hex(8)
        self._workers = workers
        self._waiting = deque(keys)
        self._idle: deque[str | None] = deque(evaluation.worlds or repeat(None, workers.size))
        self._running: dict[Future[RecordedResult | None], tuple[EpisodeKey, str | None]] = {}
        self._attempts: Counter[EpisodeKey] = Counter()
        self._faults: dict[str | None, int] = {}
        """For each world that has answered, its faults since its last whole episode."""
        self._last_fault = ""

    def results(self) -> Iterator[tuple[EpisodeKey, str | None, RecordedResult]]:
        """Each attempt with its world, in the order in which they end."""
        while self._running or (self._waiting and self._idle):
            while self._waiting and self._idle and len(self._running) < self._workers.size:
                self._start(self._waiting.popleft(), self._idle.popleft(), None)
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                key, world = self._running.pop(future)
                if result := self._collect(future, key, world):
                    yield key, world, result
        if any(key not in self._attempts for key in self._waiting):
            raise UnreachableError(f"no world is left to play in: {self._last_fault}")

    def _start(self, key: EpisodeKey, world: str | None, evaluation: Evaluation | None) -> None:
        future = self._workers.executor.submit(play_episode, self._token, evaluation, key, world)
        self._running[future] = key, world

    def _collect(
        self, future: Future[RecordedResult | None], key: EpisodeKey, world: str | None
    ) -> RecordedResult | None:
        try:
            result = future.result()
        except (UnreachableError, WorldError) as error:
            self._waiting.appendleft(key)
            self._blame(world, str(error))
            return None
        except self._workers.deaths as error:
            if not self._try_again(key):
                raise AgentdError(f"seed {key.seed} killed a worker {ATTEMPTS_PER_EPISODE} times") from error
            self._idle.append(world)
            return None
        if result is None:
            self._start(key, world, self._evaluation)
        elif result.world_fault:
            self._try_again(key)
            self._faults.setdefault(world, 0)
            self._blame(world, result.reason)
        else:
            self._faults[world] = 0
            self._idle.append(world)
        return result

    def _try_again(self, key: EpisodeKey) -> bool:
        self._attempts[key] += 1
        if self._attempts[key] < ATTEMPTS_PER_EPISODE:
            self._waiting.append(key)
        return self._attempts[key] < ATTEMPTS_PER_EPISODE

    def _blame(self, world: str | None, reason: str) -> None:
        self._last_fault = reason
        # A world that has never answered gets no second chance.
        faults = self._faults[world] = self._faults.get(world, FAULTS_IN_A_ROW) + 1
        if faults < FAULTS_IN_A_ROW:
            self._idle.append(world)
        else:
            log.warning("gave up on a world", world=world or "simulator", reason=reason)
