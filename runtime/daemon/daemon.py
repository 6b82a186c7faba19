"""Plays episodes until told to stop, through pauses, slow resets and a world that comes and goes."""

import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from queue import Empty, SimpleQueue
from typing import Any, Literal, NamedTuple, TypeAlias

import structlog

from agentd.base.errors import InputError, UnreachableError
from agentd.base.locks import Lock, Taken
from agentd.models.provider import Models
from agentd.net.service import Notifier
from agentd.runtime.builds import holds_build
from agentd.runtime.control.messages import Status
from agentd.runtime.control.server import EventStream
from agentd.runtime.daemon.bookmark import Bookmark
from agentd.runtime.daemon.connection import EXPLAIN_AFTER_S, Connection
from agentd.runtime.daemon.pace import Pace
from agentd.runtime.daemon.prepared_tree import PreparedTree, start_preparing
from agentd.runtime.daemon.settings import Settings
from agentd.runtime.daemon.simulator import SimulatorProcess
from agentd.runtime.events import Noted, NoteKind, Observer, Result
from agentd.runtime.loop import Episode, held, refusal_to_start
from agentd.runtime.replay.recorder import Recorder
from agentd.skills.agent import Agent
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Action, Capabilities, State, WorldError
from agentd.worlds.wire.link import Pending

CHORES_EVERY_S = 0.1
IDLE_S = 0.02
SLOW_REPLY_S = 0.3
"""Commands wait this long for a step's reply, so that a pause holds from its own reply on."""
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


class Phase(Enum):
    """What the daemon does next. An episode begins by going through the first five."""

    STARTING = auto()
    PREPARING = auto()
    """A thread checks the tree and loads its models."""
    GREETING = auto()
    OBSERVING = auto()
    """To see whether the world's episode can be carried on."""
    RESETTING = auto()
    DECIDING = auto()
    STEPPING = auto()
    WAITING = auto()
    """The tree has ended, and a command may bring another."""
    ENDED = auto()


BEGINNING = (Phase.STARTING, Phase.PREPARING, Phase.GREETING, Phase.OBSERVING, Phase.RESETTING)
PLAYING = (Phase.DECIDING, Phase.STEPPING)

Occasion: TypeAlias = Literal["restart", "next tree", "loss", "reset"]
"""Why an episode is beginning. Only a restart and the next tree can carry on with the world's own."""


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a daemon works with, and does not itself open or close."""

    name: str
    name_lock: Lock
    simulator: SimulatorProcess | None
    models: Models
    bookmark: Bookmark
    notifier: Notifier
    stream: EventStream
    recorder: Recorder | None
    view_url: str | None
    observers: Sequence[Observer]


class _Wish(NamedTuple):
    spec: TreeSpec
    command_tree: TreeSpec
    with_reset: bool


class Daemon:
    """One thread calls `run` and owns the tree. Others may call `status`, `later` and `stop`."""

    def __init__(self, settings: Settings, spec: TreeSpec, resources: Resources) -> None:
        self.pace = Pace(settings.ticks_per_s, settings.paused)
        self.phase = Phase.STARTING
        self.hello: Capabilities | None = None
        self.blackboard: dict[str, Any] = {}
        self.stop_status: int | None = None
        """The exit status that was asked for with `stop`."""
        self._settings, self._resources, self._spec, self._seed = settings, resources, spec, settings.seed
        self._models, self._bookmark = resources.models, resources.bookmark
        self._connection = Connection(settings, resources.name, resources.simulator, self._note_fault)
        self._world = self._connection.world
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._occasion: Occasion = "restart"
        self._tree: PreparedTree | None = None
        self._preparing: Future[PreparedTree]
        self._request: Pending[Any]
        self._sent: Action | None = None
        self._is_greeted = self._is_observed = False
        self._wishes = [_Wish(spec, spec, False)]
        """Until a first episode is under way: the trees asked for. The last one that can start is played."""
        self._obstacle: str | None = None
        self._found: State | None = None
        """The episode that is carried on with, until a tree plays in it."""
        self._episode: Episode | None = None
        self._agent: Agent | None = None
        self._reached: dict[str, int] = {}
        self._result: Result | None = None
        self._episodes = self._losses = self._brief_episodes = 0
        self._refused_models: dict[str, str] = {}
        self._phase_began = self._tick_began = self._start_due = self._chores_due = self._remember_due = 0.0

    def run(self) -> Result:
        """Gives the last episode's result, after `stop` or once a tree has ended under `on_finish: exit`."""
        self._resources.notifier.ready(f"playing {self._spec.name}")
        try:
            while not self.was_stopped and self.phase is not Phase.ENDED:
                self._obey_command()
                self._do_chores()
                if not self.was_stopped and self._wait_s() <= 0:
                    self._work()
            self._end_episode("stopped", "stopped")
        except UnreachableError as error:
            self._end_episode("failure", str(error))
            raise
        finally:
            self._resources.notifier.stopping()
            self._remember()
            self._world.close()
        stopped = Result(status="stopped", reason="stopped", seed=self._seed, ticks=0, inventory={})
        return (self._episode and self._episode.result) or self._result or stopped

    # For commands, signals and other threads.

    def later(self, work: Callable[[], None]) -> None:
        """Have the tick thread do `work` at the top of its loop. Safe in a signal handler."""
        self._inbox.put(work)

    def stop(self, exit_status: int = 0) -> None:
        self.stop_status = exit_status
        self.cut_short()

    def stop_for_good(self) -> None:
        self._bookmark.letting_go(self._agent)
        self.stop()

    @property
    def was_stopped(self) -> bool:
        return self.stop_status is not None

    def cut_short(self) -> None:
        """Make a skill that does not return let go of the tick thread."""
        if episode := self._episode:
            episode.interrupt("stopped")

    def status(self) -> Status:
        episode, resources, fault = self._episode, self._resources, self._connection.fault
        now, phase = self.world_state(), self.phase
        state: Literal["running", "paused", "waiting"] = "paused" if self.pace.paused else "running"
        log_path = resources.recorder.path if resources.recorder else None
        return Status(
            state="reconnecting" if fault or not now else "waiting" if phase is Phase.WAITING else state,
            tick=now.tick if now else 0,
            tree=self._spec.name,
            running=episode.running if episode else [],
            models=self._models.versions,
            refused_models=self._refused_models,
            inventory=held(now) if now else {},
            seed=self._seed,
            episodes=self._episodes,
            total_ticks=self.pace.total_ticks,
            paused=self.pace.paused,
            steps_left=self.pace.steps_left,
            resetting=phase in BEGINNING,
            rate=self.pace.rate,
            busy=self._connection.reason("busy") or self._own_delay(),
            fault=fault,
            result=self._result,
            name=resources.name,
            pid=os.getpid(),
            world=self._connection.endpoint,
            events=resources.stream.endpoint,
            log=str(log_path) if log_path else None,
            view=resources.view_url,
        )

    def world_state(self) -> State | None:
        episode = self._episode
        return episode.state if episode else self._found

    def note(self, kind: NoteKind, facts: dict[str, Any]) -> None:
        event = Noted(tick=self._episode.state.tick if self._episode else 0, kind=kind, facts=facts)
        for observer in self._resources.observers:
            observer(event)

    def reset(self, seed: int | None = None) -> None:
        self._end_episode("stopped", "reset")
        self._seed = self._seed if seed is None else seed
        self.blackboard, self._start_due = {}, 0.0
        self._wishes = [wish._replace(with_reset=True) for wish in self._wishes]
        self._bookmark.leaving(self._spec, self._seed)
        self._start_over("reset")

    def prepare(self, read: Callable[[], TreeSpec]) -> Future[PreparedTree]:
        return start_preparing(read, self._models, self.hello)

    def load(self, tree: PreparedTree, *, with_reset: bool = False, is_own: bool = False) -> None:
        """Swap the tree. After a tree has ended, the new one goes on from there if it can.

        `is_own` says that it is the command line's, read again.
        """
        if (
            is_own
            and holds_build(self._agent)
            and self._bookmark.is_loaded_build(self._spec, self.phase in PLAYING)
        ):
            raise InputError("the build that stands is a loaded tree's; use `ctl load` to play another there")
        needs_reset = with_reset or self._needs_reset(tree)
        self._spec, self._tree = tree.spec, tree
        if is_own:
            self._bookmark.command_tree = tree.spec
        before = self._models.versions
        self._models.adopt(tree.models)
        if self._wishes:
            self._wishes.append(_Wish(tree.spec, self._bookmark.command_tree, with_reset))
            self._follow_last_wish()
        elif needs_reset or self._is_beginning("reset"):
            self.reset()
        elif self._episode and self.phase in PLAYING:
            for name, version in self._models.versions.items() - before.items():
                self.note("model_swap", {"name": name, "version": version, "previous": before.get(name)})
            self._episode.load(tree.spec)
        else:
            self._start_over("next tree" if self.phase is Phase.WAITING else self._occasion)
        if self.phase in PLAYING or self._is_beginning("next tree"):
            self._bookmark.loaded(tree.spec, self._world.episode, self._seed)

    def _needs_reset(self, tree: PreparedTree) -> bool:
        """Refuses a reset that nobody has asked for, if it would end a running tree or wipe a build."""
        state = self.world_state()
        if not (state and self.hello) or (self.phase in BEGINNING and self._occasion != "next tree"):
            return False
        misfit = tree.misfit(self.hello, state.task)
        if self.phase in PLAYING:
            if misfit:
                raise InputError(f"{misfit}; change its task, or load it with --reset")
            return False
        obstacle = misfit or (state.done and f"the episode has ended ({state.reason})")
        if obstacle and holds_build(self._agent):
            raise InputError(f"{obstacle}, and a new episode would wipe the build; load it with --reset")
        return bool(obstacle)

    # The loop. No phase waits for more than a few milliseconds, except in a skill.

    def _obey_command(self) -> None:
        if self.phase is Phase.STEPPING and time.monotonic() - self._tick_began < SLOW_REPLY_S:
            return
        wait_s = min(self._wait_s(), IDLE_S)
        if wait_s > 0 or not self._inbox.empty():
            try:
                work = self._inbox.get(timeout=max(wait_s, 0))
            except Empty:
                return
            self._resources.stream.refresh(
                self.status
            )  # Whoever subscribed before a command sees its effects.
            work()

    def _wait_s(self) -> float:
        """How long until there is work to do."""
        if self.phase is Phase.DECIDING:
            is_cut_short = self._episode and self._episode.result  # By a stop that is still on its way.
            return math.inf if is_cut_short else self.pace.wait_s(time.monotonic())
        if self.phase is Phase.STARTING:
            return self._start_due - time.monotonic()
        return math.inf if self.phase is Phase.WAITING else 0.0

    def _work(self) -> None:
        try:
            match self.phase:
                case Phase.DECIDING:
                    self._decide()
                case Phase.STEPPING:
                    self._await_step()
                case Phase.STARTING:
                    self._go_on_beginning()
                case Phase.PREPARING:
                    self._await_tree()
                case Phase.GREETING:
                    self._await_hello()
                case Phase.OBSERVING:
                    self._await_episode()
                case Phase.RESETTING:
                    self._await_reset()
        except WorldError as error:
            self._recover(error)
        except InputError as error:
            self._cannot_start(error)

    def _enter(self, phase: Phase, request: Pending[Any] | None = None) -> None:
        self.phase, self._phase_began = phase, time.monotonic()
        if request:
            self._request = request

    # Beginning an episode.

    def _start_over(self, occasion: Occasion) -> None:
        self._occasion, self._obstacle = occasion, None
        self._is_greeted, self._is_observed = False, occasion == "reset"
        self._enter(Phase.STARTING)

    def _follow_last_wish(self) -> None:
        self._spec, self._bookmark.command_tree, with_reset = self._wishes[-1]
        self._start_over("reset" if with_reset or self._wishes[0].with_reset else "restart")

    def _is_beginning(self, occasion: Occasion) -> bool:
        return self.phase in BEGINNING and self._occasion == occasion

    def _go_on_beginning(self) -> None:
        """Take the first step that is still to do. The models load first, while a simulator starts."""
        tree = self._tree
        if tree and not self._is_greeted:
            self._enter(Phase.GREETING, self._world.begin_hello())
        elif not (tree and tree.spec is self._spec and tree.world == self.hello):
            self._preparing = self.prepare(lambda: self._spec)
            self._enter(Phase.PREPARING)
        elif not self._is_observed:
            begin = self._world.begin_observe if self._occasion == "next tree" else self._world.begin_claim
            self._enter(Phase.OBSERVING, begin())
        elif self._found and self._occasion == "next tree":
            self._play(self._found)
        else:
            self._world.episode_prefix = self._bookmark.episode_prefix(tree.spec)
            self._enter(Phase.RESETTING, self._world.begin_reset(self._seed, tree.task))

    def _await_tree(self) -> None:
        if wait([self._preparing], IDLE_S).done:
            self._tree = self._preparing.result()
            self._models.adopt(self._tree.models)
            self._go_on_beginning()

    def _await_hello(self) -> None:
        if hello := self._connection.poll(self._request):
            self.hello, self._is_greeted = hello, True
            self._go_on_beginning()

    def _await_episode(self) -> None:
        try:
            if not (state := self._connection.poll(self._request)):
                return
        except WorldError as error:
            if error.code == "conflict" or self._occasion == "next tree":
                raise
            state = None  # The world has no episode.
        self._is_observed = True
        if self._occasion == "restart":
            self._pick_up(state)
        elif self._occasion == "next tree":
            self._found = state
        elif state and self._world.episode != self._bookmark.episode:
            raise WorldError("conflict", "another client has started an episode in the world")
        else:
            self.blackboard, self._occasion = {}, "reset"
            self._bookmark.leaving(self._spec, self._seed)
        if self.phase is Phase.OBSERVING:
            self._go_on_beginning()

    def _pick_up(self, state: State | None) -> None:
        assert self.hello
        agent = Agent(state, self.hello, self._models) if state else None
        start = self._bookmark.find_start(self._spec, self._world.episode, state, agent)
        if start.spec is not self._spec:
            log.info("carrying on with the tree that `ctl load` had put in place", tree=start.spec.name)
        elif start.seed != self._seed and not start.picked_up:
            log.info("carrying on from before the restart", seed=start.seed)
        self._spec, self._seed = start.spec, start.seed
        if not (agent and start.picked_up):
            self._occasion = "reset"
            return
        blackboard, self._reached = self._bookmark.restore(agent)
        self.blackboard = blackboard | self.blackboard
        self._agent, self._found, self._occasion, self._wishes = agent, state, "next tree", []
        if start.result and self._settings.on_finish == "wait":
            log.info("the tree had already ended", status=start.result.status, reason=start.result.reason)
            self._result, self._episodes = start.result, 1
            self._enter(Phase.WAITING)

    def _await_reset(self) -> None:
        if state := self._connection.poll(self._request):
            self._agent, self._reached = None, {}
            self._play(state)

    def _play(self, state: State) -> None:
        assert self.hello
        resources = self._resources
        self._connection.clear_faults()
        self._wishes = []
        self._bookmark.playing(self._spec, self._world.episode, state.seed)
        find_log = resources.recorder.find_log if resources.recorder else lambda: None
        episode = Episode(
            self._spec,
            self._world,
            self.hello,
            state,
            self._models,
            resources.observers,
            self._agent,
            find_log,
        )
        episode.reached |= self._reached
        episode.agent.blackboard, episode.agent.results = self.blackboard, {}
        self._episode, self._agent, self._found, self._reached = episode, episode.agent, None, episode.reached
        self._seed, self._episodes = state.seed, self._episodes + 1
        self._do_chores()
        self._enter(Phase.DECIDING)

    # Playing it.

    def _decide(self) -> None:
        episode, self._tick_began = self._episode, time.monotonic()
        assert episode
        self._sent = episode.decide()
        if self._sent is None:
            self._end_tick(episode)
            return
        self._bookmark.keep_bearings(episode.agent, self._sent)
        try:
            self.phase, self._request = Phase.STEPPING, self._world.begin_step(self._sent)
        except WorldError as error:
            self._refused(episode, error)
        else:
            self._await_step()

    def _await_step(self) -> None:
        episode = self._episode
        assert episode
        try:
            state = self._connection.poll(self._request)
        except WorldError as error:
            self._refused(episode, error)
            return
        if state:
            episode.advance(self._sent, state)
            self._end_tick(episode)

    def _refused(self, episode: Episode, error: WorldError) -> None:
        episode.refused(error)
        if episode.result:
            self._end_tick(episode)
        else:
            self._sent, self._request = None, self._world.begin_observe()

    def _end_tick(self, episode: Episode) -> None:
        self.phase = Phase.DECIDING
        self.pace.ticked(self._tick_began)
        if episode.result and episode.result.status != "stopped":
            self._finish(episode, episode.result)

    def _finish(self, episode: Episode, result: Result) -> None:
        self._result, self._losses = result, 0
        self._bookmark.keep_bearings(episode.agent, {})
        on_finish, has_failed, bookmark = self._settings.on_finish, result.status == "failure", self._bookmark
        has_build = holds_build(episode.agent) and not episode.state.done
        if on_finish == "repeat" and has_build and bookmark.has_interrupted_command(self._spec):
            self._spec = bookmark.command_tree
            self._start_over("next tree")
        elif on_finish == "repeat":
            bookmark.make_way_for_next(self._spec, episode.agent)
            self.reset(self._seed + 1)
            is_brief = result.ticks < (BRIEF_TICKS if has_failed else 1)
            self._brief_episodes = self._brief_episodes + 1 if is_brief else 0
            self._back_off(self._brief_episodes, LONGEST_REST_S)
        elif on_finish == "wait":
            self._wait_for_command()
            if episode.state.done or not has_failed:
                bookmark.ended(self._spec, result)
            elif has_build and bookmark.has_interrupted_command(self._spec):
                bookmark.playing(bookmark.command_tree, self._world.episode, self._seed)
        else:
            self.pace.steps_left = 0
            self._enter(Phase.ENDED)
            bookmark.exiting(self._spec, result, episode.agent, has_build)

    def _wait_for_command(self) -> None:
        self.pace.steps_left = 0
        self._enter(Phase.WAITING)

    # When it goes wrong.

    def _cannot_start(self, error: InputError) -> None:
        if self._wishes[1:]:
            self.note("command", {"op": "load", "refused": str(error)})
            self._wishes.pop()
            self._follow_last_wish()
            return
        if not self._episodes or self._settings.on_finish == "exit":
            raise error
        log.error("the next episode cannot start; load a tree or reset", reason=str(error))
        if self._is_beginning("reset"):
            self._bookmark.finished()  # Or a restart would try that tree again.
        self._connection.clear_faults()
        self._obstacle = f"the next episode cannot start: {error}"
        self._wait_for_command()

    def _recover(self, error: WorldError) -> None:
        """The world has answered, but the episode cannot begin or go on."""
        self._connection.answered()
        if self.phase in BEGINNING and (refusal := refusal_to_start(error)):
            if self.phase is not Phase.RESETTING:
                raise refusal from error
            self._cannot_start(refusal)
            return
        if self._is_beginning("reset"):
            self._connection.reset_failed(str(error))
            self._start_over("reset")
        else:
            self.note("world_fault", {"reason": str(error), "code": error.code})
            if error.code == "conflict":
                self._end_episode("failure", f"conflict: a second client is driving the world ({error})")
                self._enter(Phase.ENDED)
                return
            self._end_episode("failure", f"the world lost the episode: {error}")
            if self._losses >= MAX_LOSSES and self._settings.on_finish == "exit":
                raise UnreachableError(f"the world has lost {self._losses + 1} episodes in a row: {error}")
            self._connection.episode_lost(str(error))
            self._start_over("restart" if self._is_beginning("restart") else "loss")
        self._losses += 1
        self._back_off(self._losses, LONGEST_RETRY_S)

    def _back_off(self, times_in_a_row: int, longest_s: float) -> None:
        if times_in_a_row:
            wait_s = FIRST_BACK_OFF_S * 2 ** min(times_in_a_row - 1, 30)
            self._start_due = time.monotonic() + min(wait_s, longest_s)

    def _end_episode(self, status: Literal["failure", "stopped"], reason: str) -> None:
        """End it from outside. The only failures that come from there are the world's."""
        if self._episode and not self._episode.result:
            result = self._episode.end(status, reason, world_fault=status == "failure")
            self._result = result if status == "failure" else self._result

    def _note_fault(self, reason: str) -> None:
        self.note("world_fault", {"reason": reason})

    def _own_delay(self) -> str | None:
        now, episode = time.monotonic(), self._episode
        if self.phase is Phase.STARTING and self._start_due - now > LONGEST_RETRY_S:
            return RESTING
        if self.phase is Phase.PREPARING and now - self._phase_began > EXPLAIN_AFTER_S:
            return PREPARING
        skill = episode and episode.deciding
        if skill and now - self._chores_due > EXPLAIN_AFTER_S:
            return (COMPILING if _is_compiling() else THINKING).format(skill)
        return self._obstacle

    # Whatever the phase.

    def _do_chores(self) -> None:
        for kind, facts in self._models.swap():
            others = {name: why for name, why in self._refused_models.items() if name != facts["name"]}
            self._refused_models = others | ({facts["name"]: facts["reason"]} if "reason" in facts else {})
            self.note(kind, facts)
        if (now := time.monotonic()) >= self._chores_due:
            self._chores_due = now + CHORES_EVERY_S
            self._resources.notifier.feed_watchdog()
            self._resources.stream.refresh(self.status)
            with suppress(OSError, Taken):
                self._resources.name_lock.mend()
            if now >= self._remember_due:
                self._remember()

    def _remember(self) -> None:
        began = time.monotonic()
        self._bookmark.remember(self.blackboard, self._reached)
        self._remember_due = began + (time.monotonic() - began) / REMEMBERING_SHARE


def _is_compiling() -> bool:
    frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
    return any(frame.f_globals.get("__name__") == "numba.core.dispatcher" for frame, _ in frames)
