"""Plays episodes until told to stop, through pauses, slow resets and a world that comes and goes."""

import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Literal

import structlog

from agentd.base.errors import InputError, UnreachableError
from agentd.base.service import Notifier
from agentd.models.provider import Models
from agentd.runtime.bookmark import Bookmark
from agentd.runtime.connection import EXPLAIN_AFTER_S, Connection
from agentd.runtime.control.messages import Status
from agentd.runtime.control.stream import EventStream
from agentd.runtime.events import Noted, NoteKind, Observer, Result
from agentd.runtime.loop import Episode, held, reset
from agentd.runtime.pace import Pace
from agentd.runtime.plan import Plan, start_planning
from agentd.runtime.replay.recorder import Recorder
from agentd.runtime.settings import Settings
from agentd.runtime.simulator import SimulatorProcess
from agentd.skills.agent import Agent
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Capabilities, State, WorldError
from agentd.worlds.wire.link import Delay

CHORES_EVERY_S = 0.1
IDLE_S = 0.02
SLOW_REPLY_S = 0.3
MAX_LOSSES = 10
PREPARING = "preparing the tree; the first run on a machine has to compile its models"
THINKING = "a skill is working on this tick; the first run on a machine has to compile it"

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What a daemon works with, and does not itself open or close."""

    name: str
    simulator: SimulatorProcess | None
    models: Models
    bookmark: Bookmark
    stream: EventStream
    recorder: Recorder | None
    view_url: str | None
    observers: Sequence[Observer]


class _Abandoned(Exception):
    """A stop, a reset or a new tree has made the wait that was under way pointless."""


class Daemon:
    """One thread calls `run` and owns the tree. Others may call `status`, `later` and `stop`."""

    def __init__(self, settings: Settings, spec: TreeSpec, around: Surroundings) -> None:
        self.pace = Pace(settings.ticks_per_s, settings.paused)
        self.models = around.models
        self.bookmark = around.bookmark
        self.notifier = Notifier()
        self.capabilities: Capabilities | None = None
        self.blackboard: dict[str, Any] = {}
        self.stop_status: int | None = None
        """The exit status that was asked for with `stop`."""
        self.phase: Literal["pick up", "reset", "go on", "play", "wait", "exit"] = "pick up"
        """The first three begin an episode: the bookmarked one, a new one, or the one that a tree left."""
        self._settings, self._around, self._spec, self._seed = settings, around, spec, settings.seed
        self._plan: Plan | None = None
        self._episode: Episode | None = None
        self._result: Result | None = None
        self._episodes = self._losses = 0
        self._refused_models: dict[str, str] = {}
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._redirected = False
        self._round_began = self._chores_due = 0.0
        self._line = Connection(settings, around.simulator, self._await_world, self._note_fault)

    def run(self) -> Result:
        """Gives the last episode's result, after `stop` or once a tree has ended under `on_finish: exit`."""
        self.notifier.ready(f"playing {self._spec.name}")
        try:
            while not self.was_stopped and self.phase != "exit":
                with suppress(_Abandoned):
                    self._round()
            self._end_episode("stopped")
        except UnreachableError as error:
            self._end_episode(str(error), world_fault=True)
            raise
        finally:
            self.notifier.stopping()
            self._line.world.close()
        return self._result or Result(
            status="failure", reason="stopped", seed=self._seed, ticks=0, inventory={}
        )

    def stop(self, exit_status: int = 0) -> None:
        self.stop_status = exit_status

    @property
    def was_stopped(self) -> bool:
        return self.stop_status is not None

    def later(self, work: Callable[[], None]) -> None:
        """Have the tick thread do `work` between two ticks. Safe in a signal handler."""
        self._inbox.put(work)

    def status(self) -> Status:
        episode, around, fault = self._episode, self._around, self._line.reason("fault")
        state: Literal["running", "paused", "waiting"] = "paused" if self.pace.paused else "running"
        log_path = around.recorder.path if around.recorder else None
        return Status(
            state="reconnecting" if fault or not episode else "waiting" if self.phase == "wait" else state,
            tick=episode.state.tick if episode else 0,
            tree=self._spec.name,
            running=episode.running if episode else [],
            models=self.models.versions,
            refused_models=self._refused_models,
            inventory=held(episode.state) if episode else {},
            seed=self._seed,
            episodes=self._episodes,
            total_ticks=self.pace.total_ticks,
            paused=self.pace.paused,
            steps_left=self.pace.steps_left,
            resetting=self._is_beginning(),
            rate=self.pace.rate,
            busy=self._line.reason("busy") or (THINKING if self._is_thinking() else None),
            fault=fault,
            result=self._result,
            name=around.name,
            pid=os.getpid(),
            world=self._line.endpoint,
            events=around.stream.endpoint,
            log=str(log_path) if log_path else None,
            view=around.view_url,
        )

    def note(self, kind: NoteKind, facts: dict[str, Any]) -> None:
        event = Noted(tick=self._episode.state.tick if self._episode else 0, kind=kind, facts=facts)
        for observer in self._around.observers:
            observer(event)

    def reset(self, seed: int | None = None) -> None:
        self._end_episode("reset")
        self._seed = self._seed if seed is None else seed
        self.phase, self._redirected, self.blackboard = "reset", True, {}

    def load(self, plan: Plan, *, with_reset: bool = False) -> None:
        """Swap the tree. After a tree has ended, the new one goes on from there if it can."""
        episode = self._episode
        misfit = episode and plan.misfit(episode.state.task)
        if misfit and self.phase == "play" and not with_reset:
            raise InputError(f"{misfit}; change its task, or load it with --reset")
        if with_reset or (misfit and self.phase == "wait"):
            self.reset()
        self._spec, self._plan = plan.spec, plan
        before = self.models.versions
        self.models.adopt(plan.models)
        if episode and self.phase == "play":
            for name, version in self.models.versions.items() - before.items():
                self.note("model_swap", {"name": name, "version": version, "previous": before.get(name)})
            episode.load(plan.spec)
        else:
            self.phase, self._redirected = "go on" if self.phase == "wait" else self.phase, True

    def _round(self) -> None:
        now = self._round_began = time.monotonic()
        wait_s = self._wait_s(now)
        if wait_s > 0 or not self._inbox.empty():
            self._attend(min(wait_s, IDLE_S))
            if wait_s > 0 or self.was_stopped or self._wait_s(now) > 0:
                return
        self._do_chores(now)
        self._redirected = False
        try:
            if self._episode and self.phase == "play":
                self._tick(self._episode, now)
            else:
                self._begin_episode()
        except WorldError as error:
            self._recover(error)

    def _wait_s(self, now: float) -> float:
        return self.pace.wait_s(now) if self.phase == "play" else math.inf if self.phase == "wait" else 0.0

    def _is_beginning(self) -> bool:
        return self.phase in ("pick up", "reset", "go on")

    def _is_thinking(self) -> bool:
        return self.phase == "play" and time.monotonic() - self._chores_due > EXPLAIN_AFTER_S

    def _tick(self, episode: Episode, now: float) -> None:
        episode.tick()
        self.pace.ticked(now)
        if self._line.delay:
            self._line.answered()
        if episode.result:
            self._result, self._losses = episode.result, 0
            self.bookmark.remove()
            if self._settings.on_finish == "repeat":
                self.reset(self._seed + 1)
            else:
                self.phase, self.pace.steps_left = self._settings.on_finish, 0

    def _begin_episode(self) -> None:
        try:
            plan = self._plan or self._make_plan()  # The models load while a simulator starts.
            world = self.capabilities = self._line.world.hello()
            self._line.answered()
            plan = plan if plan.world == world else self._make_plan()
            state, agent = self._first_state(plan)
        except InputError as error:
            if not self._episodes or self._settings.on_finish == "exit":
                raise
            log.error("the tree cannot start; load another", reason=str(error))
            self.phase, self.pace.steps_left = "wait", 0
            return
        self._line.answered()
        if not self._around.simulator:
            self.bookmark.write(str(self._line.world.episode))
        episode = Episode(
            plan.spec, self._line.world, world, state, self.models, self._around.observers, agent
        )
        episode.agent.blackboard = self.blackboard
        self._episode, self._seed, self._episodes = episode, state.seed, self._episodes + 1
        self._do_chores(time.monotonic())
        self.phase = "play"

    def _make_plan(self) -> Plan:
        planning = start_planning(lambda: self._spec, self.models, self.capabilities)
        began = time.monotonic()
        while not wait([planning], IDLE_S).done:
            if time.monotonic() - began > EXPLAIN_AFTER_S:
                self._line.report(Delay("busy", PREPARING))
            self._attend_or_abandon(0)
        self._plan = planning.result()
        self.models.adopt(self._plan.models)
        return self._plan

    def _first_state(self, plan: Plan) -> tuple[State, Agent | None]:
        world = self._line.world
        if self.phase == "pick up" and not self._settings.fresh:
            world.episode = self.bookmark.read()
        if self.phase != "reset" and world.episode:
            with suppress(WorldError):
                if not (state := world.observe()).done:
                    return state, self._episode.agent if self._episode else None
            if self.phase == "go on":
                self.blackboard = {}
        self.phase = "reset"
        return reset(world, self._seed, plan.task), None

    def _recover(self, error: WorldError) -> None:
        """The world has answered, but the episode cannot go on."""
        self._line.answered()
        if error.code in ("bad_request", "unsupported") and self._is_beginning():
            raise InputError(f"the world at {self._line.endpoint} cannot be used: {error}")
        self.note("world_fault", {"reason": str(error), "code": error.code})
        if error.code == "conflict":
            self._end_episode(f"conflict: a second client is driving the world ({error})", world_fault=True)
            self.bookmark.remove()
            self.phase = "exit"
            return
        self._end_episode(f"the world lost the episode: {error}", world_fault=True)
        self._losses += 1
        if self._losses > MAX_LOSSES and self._settings.on_finish == "exit":
            raise UnreachableError(f"the world has lost {self._losses} episodes in a row: {error}")
        self.reset()
        self._redirected = False
        retry_at = time.monotonic() + 0.01 * 2 ** min(self._losses, 8)
        while time.monotonic() < retry_at:
            self._attend_or_abandon(IDLE_S)

    def _end_episode(self, reason: str, *, world_fault: bool = False) -> None:
        if self._episode and not self._episode.result:
            self._result = self._episode.end("failure", reason, world_fault=world_fault)

    def _note_fault(self, reason: str) -> None:
        self.note("world_fault", {"reason": reason})

    def _await_world(self) -> None:
        # A step that is only a little late is waited for, so that a pause holds from its reply on.
        if self.was_stopped or self.phase != "play" or time.monotonic() - self._round_began > SLOW_REPLY_S:
            self._attend_or_abandon(0)

    def _attend_or_abandon(self, wait_s: float) -> None:
        self._attend(wait_s)
        if self.was_stopped or self._redirected:
            raise _Abandoned

    def _attend(self, wait_s: float) -> None:
        try:
            work = self._inbox.get(timeout=max(wait_s, 0))
        except Empty:
            pass
        else:
            self._around.stream.refresh(self.status)  # Whoever subscribed before a command sees its effects.
            work()
        self._do_chores(time.monotonic())

    def _do_chores(self, now: float) -> None:
        for kind, facts in self.models.swap():
            others = {name: why for name, why in self._refused_models.items() if name != facts["name"]}
            self._refused_models = others | ({facts["name"]: facts["reason"]} if "reason" in facts else {})
            self.note(kind, facts)
        if now >= self._chores_due:
            self._chores_due = now + CHORES_EVERY_S
            self.notifier.feed_watchdog()
            self._around.stream.refresh(self.status)
