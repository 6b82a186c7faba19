"""Hands episodes to workers and worlds, and tries again when one of those fails."""

import secrets
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

import structlog

from agentd.base.errors import AgentdError, UnreachableError
from agentd.training.evaluation.episodes import Kit, Played, play_episode
from agentd.training.evaluation.trial import Trial
from agentd.training.workers import Workers
from agentd.worlds.protocol import WorldError

ATTEMPTS_PER_EPISODE = 3
FAULTS_IN_A_ROW = 5
"""After this many, a world gets no more episodes."""

log = structlog.get_logger()


class Turn(NamedTuple):
    team: int
    seed: int


class Schedule:
    def __init__(self, trial: Trial, turns: Iterable[Turn], workers: Workers) -> None:
        self._kit = Kit(trial.spec.to_data(), trial.teams, trial.plugins, trial.keys, trial.record)
        self._kit_id = secrets.token_hex(8)
        self._workers = workers
        self._waiting = deque(turns)
        self._idle: deque[str | None] = deque(trial.worlds) if trial.worlds else deque([None] * workers.size)
        self._running: dict[Future[Played | None], tuple[Turn, str | None]] = {}
        self._attempts: Counter[Turn] = Counter()
        self._faults: dict[str | None, int] = {}
        """For each world that has answered, its faults since its last whole episode."""
        self._last_fault = ""

    def results(self) -> Iterator[tuple[Turn, str | None, Played]]:
        """Each attempt with its world, in the order in which they end."""
        while self._running or (self._waiting and self._idle):
            while self._waiting and self._idle and len(self._running) < self._workers.size:
                self._start(self._waiting.popleft(), self._idle.popleft(), None)
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                turn, world = self._running.pop(future)
                if result := self._collect(future, turn, world):
                    yield turn, world, result
        if any(turn not in self._attempts for turn in self._waiting):
            raise UnreachableError(f"no world is left to play in: {self._last_fault}")

    def _start(self, turn: Turn, world: str | None, kit: Kit | None) -> None:
        future = self._workers.executor.submit(play_episode, self._kit_id, kit, turn.team, turn.seed, world)
        self._running[future] = turn, world

    def _collect(self, future: Future[Played | None], turn: Turn, world: str | None) -> Played | None:
        try:
            result = future.result()
        except (UnreachableError, WorldError) as error:
            self._waiting.appendleft(turn)
            self._blame(world, str(error))
            return None
        except self._workers.deaths as error:
            if not self._try_again(turn):
                raise AgentdError(f"seed {turn.seed} killed a worker {ATTEMPTS_PER_EPISODE} times") from error
            self._idle.append(world)
            return None
        if result is None:
            self._start(turn, world, self._kit)
        elif result.world_fault:
            self._try_again(turn)
            self._faults.setdefault(world, 0)
            self._blame(world, result.reason)
        else:
            self._faults[world] = 0
            self._idle.append(world)
        return result

    def _try_again(self, turn: Turn) -> bool:
        self._attempts[turn] += 1
        if self._attempts[turn] < ATTEMPTS_PER_EPISODE:
            self._waiting.append(turn)
        return self._attempts[turn] < ATTEMPTS_PER_EPISODE

    def _blame(self, world: str | None, reason: str) -> None:
        self._last_fault = reason
        faults = self._faults[world] = self._faults.get(world, FAULTS_IN_A_ROW) + 1
        if faults < FAULTS_IN_A_ROW:
            self._idle.append(world)
        else:
            log.warning("gave up on a world", world=world or "simulator", reason=reason)
