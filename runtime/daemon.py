"""Plays episodes until told to stop, through pauses, slow resets and a world that comes and goes."""

import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Literal

import structlog

from agentd.base.errors import InputError, UnreachableError
from agentd.base.locks import Lock, Taken
from agentd.models.provider import Models
from agentd.net.service import Notifier
from agentd.runtime.bookmark import Bookmark
from agentd.runtime.connection import EXPLAIN_AFTER_S, Connection
from agentd.runtime.control.messages import Status
from agentd.runtime.control.stream import EventStream
from agentd.runtime.events import Event, Noted, NoteKind, Observer, Result, Ticked
from agentd.runtime.loop import Episode, held, reset
from agentd.runtime.pace import Pace
from agentd.runtime.plan import Plan, start_planning
from agentd.runtime.replay.recorder import Recorder
from agentd.runtime.settings import Settings
from agentd.runtime.simulator import SimulatorProcess
from agentd.skills.agent import Agent
from agentd.trees.spec import TreeSpec
from agentd.worlds.building.claims import claims_in
from agentd.worlds.protocol import Capabilities, State, WorldError
from agentd.worlds.wire.link import Delay

CHORES_EVERY_S = 0.1
IDLE_S = 0.02
SLOW_REPLY_S = 0.3
REMEMBERING_SHARE = 0.01
"""Of the time, at most, however large the blackboard is."""
MAX_LOSSES = 10
BRIEF_TICKS = 20
"""A failure within this many ticks makes `repeat` wait before the next episode."""
FIRST_BACK_OFF_S, LONGEST_RETRY_S, LONGEST_REST_S = 0.02, 2.0, 60.0
PREPARING = "preparing the tree; the first run on a machine has to compile its models"
THINKING = "the skill '{}' has not finished this tick"
COMPILING = "the skill '{}' is being compiled, which happens once on a machine"
RESTING = "episodes keep ending at once, so the next one waits"

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What a daemon works with, and does not itself open or close."""

    name: str
    name_lock: Lock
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
        self.phase: Literal["pick up", "go on", "recover", "reset", "play", "wait", "exit"] = "pick up"
        """The first four begin to play: after a restart, after a tree's end, after a loss, or afresh."""
        self._settings, self._around, self._spec, self._seed = settings, around, spec, settings.seed
        self._plan: Plan | None = None
        self._episode: Episode | None = None
        self._agent: Agent | None = None
        self._found: State | None = None
        """The episode that was picked up, until a tree plays in it."""
        self._result: Result | None = None
        self._episodes = self._losses = self._brief_episodes = 0
        self._was_picked_up = False
        self._refused_models: dict[str, str] = {}
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._redirected = False
        self._round_began = self._chores_due = self._remember_due = self._begin_due = 0.0
        self._line = Connection(settings, around.name, around.simulator, self._await_world, self._note_fault)

    def run(self) -> Result:
        """Gives the last episode's result, after `stop` or once a tree has ended under `on_finish: exit`."""
        self.notifier.ready(f"playing {self._spec.name}")
        try:
            while not self.was_stopped and self.phase != "exit":
                with suppress(_Abandoned):
                    self._round()
            self._end_episode("stopped", "stopped")
        except UnreachableError as error:
            self._end_episode("failure", str(error))
            raise
        finally:
            self.notifier.stopping()
            self._remember()
            self._line.world.close()
        stopped = Result(status="stopped", reason="stopped", seed=self._seed, ticks=0, inventory={})
        return (self._episode and self._episode.result) or self._result or stopped

    def stop(self, exit_status: int = 0) -> None:
        self.stop_status = exit_status
        self.cut_short()

    @property
    def was_stopped(self) -> bool:
        return self.stop_status is not None

    def cut_short(self) -> None:
        """Make a skill that does not return let go of the tick thread."""
        if episode := self._episode:
            episode.interrupt("stopped")

    def later(self, work: Callable[[], None]) -> None:
        """Have the tick thread do `work` between two ticks. Safe in a signal handler."""
        self._inbox.put(work)

    def status(self) -> Status:
        episode, around, fault = self._episode, self._around, self._line.fault
        now = self.world_state()
        state: Literal["running", "paused", "waiting"] = "paused" if self.pace.paused else "running"
        log_path = around.recorder.path if around.recorder else None
        return Status(
            state="reconnecting" if fault or not now else "waiting" if self.phase == "wait" else state,
            tick=now.tick if now else 0,
            tree=self._spec.name,
            running=episode.running if episode else [],
            models=self.models.versions,
            refused_models=self._refused_models,
            inventory=held(now) if now else {},
            seed=self._seed,
            episodes=self._episodes,
            total_ticks=self.pace.total_ticks,
            paused=self.pace.paused,
            steps_left=self.pace.steps_left,
            resetting=self._is_beginning(),
            rate=self.pace.rate,
            busy=self._line.reason("busy") or self._own_delay(),
            fault=fault,
            result=self._result,
            name=around.name,
            pid=os.getpid(),
            world=self._line.endpoint,
            events=around.stream.endpoint,
            log=str(log_path) if log_path else None,
            view=around.view_url,
        )

    def world_state(self) -> State | None:
        episode = self._episode
        return episode.state if episode else self._found

    def note(self, kind: NoteKind, facts: dict[str, Any]) -> None:
        event = Noted(tick=self._episode.state.tick if self._episode else 0, kind=kind, facts=facts)
        for observer in self._around.observers:
            observer(event)

    def reset(self, seed: int | None = None) -> None:
        self._end_episode("stopped", "reset")
        self._seed = self._seed if seed is None else seed
        self.phase, self._redirected, self.blackboard, self._begin_due = "reset", True, {}, 0.0
        self.bookmark.leaving(self._spec, self._seed)

    def load(self, plan: Plan, *, with_reset: bool = False, is_own: bool = False) -> None:
        """Swap the tree. After a tree has ended, the new one goes on from there if it can.

        `is_own` says that it is the command line's, read again.
        """
        if is_own and self._builds_for_a_loaded_tree():
            raise InputError("the build that stands is a loaded tree's; use `ctl load` to play another there")
        needs_reset = with_reset or self._needs_reset(plan)
        self._spec, self._plan = plan.spec, plan
        if is_own:
            self.bookmark.command_tree = plan.spec
        before = self.models.versions
        self.models.adopt(plan.models)
        if needs_reset or self.phase == "reset":
            self.reset()
        elif self._episode and self.phase == "play":
            for name, version in self.models.versions.items() - before.items():
                self.note("model_swap", {"name": name, "version": version, "previous": before.get(name)})
            self._episode.load(plan.spec)
        else:
            self.phase, self._redirected = "go on" if self.phase == "wait" else self.phase, True
        if self.phase in ("play", "go on"):
            self.bookmark.playing(plan.spec, self._line.world.episode, self._seed)

    def _builds_for_a_loaded_tree(self) -> bool:
        is_loaded = self._spec is not self.bookmark.command_tree
        return is_loaded and _holds_build(self._agent) and not self.bookmark.is_the_commands_episode

    def _needs_reset(self, plan: Plan) -> bool:
        """Refuses a reset that nobody has asked for, if it would end a running tree or wipe a build."""
        state = self.world_state()
        if not (state and self.phase in ("play", "wait", "go on")):
            return False
        misfit = plan.misfit(state.task)
        if self.phase == "play":
            if misfit:
                raise InputError(f"{misfit}; change its task, or load it with --reset")
            return False
        obstacle = misfit or (state.done and f"the episode has ended ({state.reason})")
        if obstacle and _holds_build(self._agent):
            raise InputError(f"{obstacle}, and a new episode would wipe the build; load it with --reset")
        return bool(obstacle)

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
        if self.phase == "play":  # With a result, a skill was cut short for a stop that is still on its way.
            return math.inf if self._episode and self._episode.result else self.pace.wait_s(now)
        return math.inf if self.phase == "wait" else self._begin_due - now

    def _is_beginning(self) -> bool:
        return self.phase in ("pick up", "go on", "recover", "reset")

    def _own_delay(self) -> str | None:
        now, episode = time.monotonic(), self._episode
        if self.phase == "reset" and self._begin_due - now > LONGEST_RETRY_S:
            return RESTING
        skill = episode and episode.deciding
        if skill and now - self._chores_due > EXPLAIN_AFTER_S:
            return (COMPILING if _is_compiling() else THINKING).format(skill)
        return None

    def _tick(self, episode: Episode, now: float) -> None:
        episode.tick()
        self.pace.ticked(now)
        if self._line.delay:
            self._line.answered()
        if episode.result and episode.result.status != "stopped":
            self._finish(episode, episode.result)

    def _finish(self, episode: Episode, result: Result) -> None:
        self._result, self._losses = result, 0
        on_finish, has_failed = self._settings.on_finish, result.status == "failure"
        if on_finish == "repeat":
            self.reset(self._seed + 1)
            is_brief = result.ticks < (BRIEF_TICKS if has_failed else 1)
            self._brief_episodes = self._brief_episodes + 1 if is_brief else 0
            self._back_off(self._brief_episodes, LONGEST_REST_S)
            return
        self.phase, self.pace.steps_left = on_finish, 0
        if on_finish == "wait":
            if episode.state.done or not has_failed:
                self.bookmark.ended(self._spec, result)
        elif episode.state.done or not _holds_build(episode.agent):
            self.bookmark.finished()
        elif self._spec is not self.bookmark.command_tree and self.bookmark.is_the_commands_episode:
            self.bookmark.set_aside(self.bookmark.command_tree)  # The command's own build may be unfinished.
        elif not has_failed:
            self.bookmark.finished()
        elif not self._was_picked_up:
            self.bookmark.set_aside(self._spec)

    def _begin_episode(self) -> None:
        try:
            plan = self._plan or self._make_plan()  # The models load while a simulator starts.
            world = self.capabilities = self._line.world.hello()
            self._line.answered()
            state = self._standing_episode(world)
            if not self._is_beginning():
                return
            plan = plan if plan.world == world and plan.spec is self._spec else self._make_plan()
            state = state or self._new_episode(plan)
        except InputError as error:
            if not self._episodes or self._settings.on_finish == "exit":
                raise
            log.error("the tree cannot start; load another", reason=str(error))
            if self.phase == "reset":
                self.bookmark.finished()  # Or a restart would try that tree again.
            self.phase, self.pace.steps_left = "wait", 0
            return
        self._line.episode_began()
        self.bookmark.playing(plan.spec, self._line.world.episode, state.seed)
        observers, recorder = [*self._around.observers, self._note_step], self._around.recorder
        episode = Episode(
            plan.spec,
            self._line.world,
            world,
            state,
            self.models,
            observers,
            self._agent,
            recorder.find_log if recorder else lambda: None,
        )
        episode.agent.blackboard = self.blackboard
        self._episode, self._agent, self._found = episode, episode.agent, None
        self._seed, self._episodes = state.seed, self._episodes + 1
        self._do_chores(time.monotonic())
        self.phase = "play"

    def _standing_episode(self, capabilities: Capabilities) -> State | None:
        """The state to go on from, unless a new episode is called for."""
        world = self._line.world
        if self.phase == "pick up":
            return self._pick_up(capabilities)
        if self.phase == "go on":
            if self._agent:
                self._agent.results = {}  # Those of the tree before have been reported.
            return world.observe()
        if self.phase == "recover":
            lost = world.episode
            if world.claim() and world.episode != lost:
                raise WorldError("conflict", "another client has started an episode in the world")
            self.reset()
            self._redirected = False
        return None

    def _pick_up(self, capabilities: Capabilities) -> State | None:
        world = self._line.world
        state = world.claim()
        agent = Agent(state, capabilities, self.models) if state else None
        start = self.bookmark.find_start(self._spec, world.episode, state, _holds_build(agent))
        if start.spec is not self._spec or (start.seed != self._seed and not start.picked_up):
            log.info("carrying on from before the restart", tree=start.spec.name, seed=start.seed)
        self._spec, self._seed = start.spec, start.seed
        if not (agent and start.picked_up):
            self.phase = "reset"
            return None
        self.blackboard = self.bookmark.restore(agent, world.episode) | self.blackboard
        self._agent, self._found, self._was_picked_up, self.phase = agent, state, True, "go on"
        if start.result and self._settings.on_finish == "wait":
            log.info("the tree had already ended", status=start.result.status, reason=start.result.reason)
            self._result, self._episodes, self.phase = start.result, 1, "wait"
        return state

    def _new_episode(self, plan: Plan) -> State:
        self._line.world.episode_prefix = self.bookmark.episode_prefix(plan.spec)
        state = reset(self._line.world, self._seed, plan.task)
        self._agent, self._was_picked_up = None, False
        return state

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

    def _recover(self, error: WorldError) -> None:
        """The world has answered, but the episode cannot begin or go on."""
        self._line.answered()
        if error.code == "conflict" and self._is_beginning():
            raise InputError(str(error))
        if error.code in ("bad_request", "unsupported") and self._is_beginning():
            raise InputError(f"the world at {self._line.endpoint} cannot be used: {error}")
        if self.phase == "reset":
            self._line.reset_failed(str(error))
        else:
            self.note("world_fault", {"reason": str(error), "code": error.code})
            if error.code == "conflict":
                self._end_episode("failure", f"conflict: a second client is driving the world ({error})")
                self.phase = "exit"
                return
            self._end_episode("failure", f"the world lost the episode: {error}")
            if self._losses >= MAX_LOSSES and self._settings.on_finish == "exit":
                raise UnreachableError(f"the world has lost {self._losses + 1} episodes in a row: {error}")
            self._line.episode_lost(str(error))
            self.phase = "recover"
        self._losses += 1
        self._back_off(self._losses, LONGEST_RETRY_S)

    def _back_off(self, times_in_a_row: int, longest_s: float) -> None:
        if times_in_a_row:
            wait_s = FIRST_BACK_OFF_S * 2 ** min(times_in_a_row - 1, 30)
            self._begin_due = time.monotonic() + min(wait_s, longest_s)

    def _end_episode(self, status: Literal["failure", "stopped"], reason: str) -> None:
        """End it from outside. The only failures that come from there are the world's."""
        if self._episode and not self._episode.result:
            result = self._episode.end(status, reason, world_fault=status == "failure")
            self._result = result if status == "failure" else self._result

    def _note_step(self, event: Event) -> None:
        if isinstance(event, Ticked) and event.action is not None and self._agent:
            self.bookmark.before_step(self._agent, event.action)

    def _remember(self) -> None:
        began = time.monotonic()
        self.bookmark.remember(self.blackboard)
        self._remember_due = began + (time.monotonic() - began) / REMEMBERING_SHARE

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
            with suppress(OSError, Taken):
                self._around.name_lock.mend()
            if now >= self._remember_due:
                self._remember()


def _holds_build(agent: Agent | None) -> bool:
    """Blocks stand on the site, or on a plot that the agent has left."""
    return bool(agent and (claims_in(agent.obs) or ("pose" in agent.obs and agent.site.grid.any())))


def _is_compiling() -> bool:
    frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
    return any(frame.f_globals.get("__name__") == "numba.core.dispatcher" for frame, _ in frames)
