"""What a daemon is doing in a world, kept on disk so that it can carry on after a restart."""

import os
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import structlog

from agentd.base.errors import InputError
from agentd.base.files import digest, home, write_durably
from agentd.base.plain import to_json
from agentd.net.envelope import UNWRITABLE
from agentd.runtime.builds import holds_build, holds_plots, make_way
from agentd.runtime.control.messages import DEFAULT_NAME, run_file
from agentd.runtime.daemon.settings import Settings
from agentd.runtime.events import Result
from agentd.skills.agent import Agent
from agentd.trees.checks import spec_from_data
from agentd.trees.spec import TreeSpec
from agentd.worlds.building.site import plots_in
from agentd.worlds.protocol import Action, State
from agentd.worlds.wire.messages import world_endpoint, world_id

MAX_BLACKBOARD_BYTES = 1 << 20
DIGEST_LENGTH = 8
_IN_SERIES = "r"
"""The rest of an episode's name is hexadecimal."""

log = structlog.get_logger()


class _Mark(msgspec.Struct, kw_only=True):
    version: Literal[2] = 2
    daemon: str = ""
    """A digest of its home and name."""
    command: str = ""
    """A digest of the command line's tree. Empty if a restart is to carry nothing over."""
    loaded: dict[str, Any] | None = None
    """The tree that `ctl load` put in its place."""
    next_seed: int = 0
    episode: str | None = None
    job: str = ""
    """A digest of what was asked for in that episode."""
    stage: Literal["open", "set aside", "done", "left"] = "left"
    """`open` while a daemon is at work. One that ends leaves a build `set aside` to go on with, or `done`."""
    is_to_last: bool = False
    """More than a series has built in the episode: a daemon without `repeat`, or a tree that was loaded."""
    result: Result | None = None
    finished_tree: str = ""
    """A digest of the tree that gave `result`."""
    blackboard: dict[str, Any] = {}
    reached: dict[str, int] = {}


class _Bearings(msgspec.Struct, array_like=True):
    """What the agent knew before the step at `tick`, and how that step turns it."""

    episode: str | None
    tick: int
    yaw: float
    pitch: float | None
    turn: tuple[float, float]
    notes: dict[str, Any]


class Start(NamedTuple):
    """Where a daemon carries on."""

    spec: TreeSpec
    seed: int
    picked_up: bool = False
    result: Result | None = None
    """If the tree had already ended."""


class Bookmark:
    """There is one for each world, since a world has one episode. A disk that fails never stops the play.

    An episode's own name says which daemon began it, for which job, and whether under `repeat`, so the world
    can stand in for a bookmark that is missing.
    """

    def __init__(self, settings: Settings, name: str, command_tree: TreeSpec) -> None:
        self.command_tree = command_tree
        self.episode: str | None = None
        """The one that this daemon played last."""
        self._settings, self._name = settings, name
        # Daemons without a name take the first free one, which may differ after a restart.
        daemon = (settings.name or DEFAULT_NAME) if settings.world else name
        self._daemon_digest = _digest([str(home().resolve()), daemon])
        self._file_name = world_id(world_endpoint(settings.world)) if settings.world else f"{name}-simulator"
        # A simulator of its own ends with the daemon. Only the series of seeds can go on.
        self._repeats = settings.on_finish == "repeat"
        self._is_kept = bool(settings.world) or self._repeats
        self._mark = _Mark()
        self._bearings_file: int | None = None
        self._bearings = b""
        self._is_unwritten = False
        self._was_picked_up = False
        self._only_tree: TreeSpec | None = None
        """The one that began the episode, if no other tree or daemon has played in it."""

    def episode_prefix(self, spec: TreeSpec) -> str:
        return self._daemon_digest + self._job(spec) + _IN_SERIES * self._repeats

    def has_interrupted_command(self, spec: TreeSpec) -> bool:
        """Whether `spec` was loaded for another job, in an episode that the command line's tree began."""
        return self._first_job == self._job(self.command_tree) != self._job(spec)

    def is_loaded_build(self, spec: TreeSpec, is_playing: bool) -> bool:
        """Whether `spec` was loaded, and began the episode or is at work on a blueprint of its own."""
        if self.has_interrupted_command(spec):
            return is_playing and bool(spec.files)
        return spec is not self.command_tree and self._first_job != self._job(self.command_tree)

    def find_start(
        self, spec: TreeSpec, episode: str | None, state: State | None, agent: Agent | None
    ) -> Start:
        """How a daemon that was started with `spec` carries on.

        No build is lost unasked: the daemon goes on with it, refuses to start, or saves it before a reset.
        """
        settings, mark = self._settings, self._read()
        is_same_command = spec is self.command_tree and mark.command == self._command()
        trees = [self._loaded_tree(mark), spec] if is_same_command and mark.loaded else [spec]
        if state and episode and agent and not settings.fresh:
            known = mark if mark.episode == episode else self._told_by(episode, state)
            if known.stage != "left" and (tree := self._successor(known, trees, state, agent)):
                self._mark, self.episode, self._was_picked_up = known, episode, True
                has_ended = known.finished_tree == self._whole(tree)
                return Start(tree, state.seed, True, known.result if has_ended else None)
            was_told_to_reset = known.stage == "left" and known.command
            if holds_build(agent) and not was_told_to_reset:
                advice = (
                    "add"
                    if state.done
                    else f"go on with the command that began it on seed {state.seed}, or add"
                )
                make_way(agent, f"{advice} --fresh to wipe it", is_in_work=known.stage == "open")
            elif known.daemon == self._daemon_digest and known.stage == "open":
                log.warning("a new episode takes the place of one that has ended or was for another job")
        is_own_series = is_same_command and self._repeats and mark.stage != "done"
        if is_same_command and mark.stage == "open" and settings.world and mark.episode != episode:
            log.warning("the world no longer has the episode from before the restart")
        if is_own_series or (is_same_command and mark.stage == "left"):
            return Start(trees[0], mark.next_seed)
        return Start(spec, settings.seed)

    def _successor(self, known: _Mark, trees: list[TreeSpec], state: State, agent: Agent) -> TreeSpec | None:
        """Which of the trees takes over the world's episode."""
        if known.stage != "open" and state.done:
            return None
        if known.stage != "done" and (known.daemon == self._daemon_digest or holds_build(agent)):
            for tree in trees:
                is_same_job = self._job(tree) in (known.job, _job_in(known.episode))
                if is_same_job or self._is_from_first_release(known.episode):
                    return tree
        # Land has room for a further job. The very same command starts again, if that loses nothing.
        is_same_land = (state.seed, state.task.name) == (self._settings.seed, trees[-1].task.name)
        is_further = known.command != self._command() or holds_plots(agent, out_of_sight=True)
        return (
            trees[-1]
            if known.stage != "open" and is_same_land and is_further and holds_plots(agent)
            else None
        )

    def restore(self, agent: Agent) -> tuple[dict[str, Any], dict[str, int]]:
        """Give the agent back its bearings and notes. Returns the blackboard and the result's `reached`."""
        with suppress(OSError, msgspec.DecodeError):
            line = self._path("agent").read_bytes().partition(b"\n")[0]
            known = msgspec.json.decode(line, type=_Bearings)
            if known.episode == self.episode and known.tick <= agent.tick:
                agent.yaw, agent.pitch, agent.notes = known.yaw, known.pitch, known.notes
                if known.tick < agent.tick:
                    agent.turn(*known.turn)
        return deepcopy(self._mark.blackboard), dict(self._mark.reached)

    def playing(self, spec: TreeSpec, episode: str | None, seed: int) -> None:
        if episode != self.episode:
            self.episode, self._only_tree, self._mark.is_to_last = episode, spec, False
        self._only_tree = spec if spec is self._only_tree else None
        self._mark.is_to_last |= not self._repeats
        self._change(spec, episode=episode, stage="open", next_seed=seed + 1, result=None, finished_tree="")

    def loaded(self, spec: TreeSpec, episode: str | None, seed: int) -> None:
        """`spec` takes over the episode."""
        self._mark.is_to_last |= bool(spec.files) and self._whole(spec) != self._whole(self.command_tree)
        self.playing(spec, episode, seed)

    def leaving(self, spec: TreeSpec, seed: int) -> None:
        """The daemon has been told to reset the world, and to play `spec` next."""
        self._was_picked_up = False
        self._change(spec, stage="left", next_seed=seed, blackboard={}, reached={})

    def ended(self, spec: TreeSpec, result: Result) -> None:
        """The tree has ended, and need not be played again."""
        self._change(spec, result=result, finished_tree=self._whole(spec))

    def exiting(self, spec: TreeSpec, result: Result, agent: Agent, can_build_on: bool) -> None:
        """The tree has ended, and the daemon with it."""
        if can_build_on and self.has_interrupted_command(spec):
            self._change(self.command_tree, stage="set aside")
        elif can_build_on and result.status == "failure":
            if not self._was_picked_up:  # A wrong command must not release the build that it picked up.
                self._change(spec, stage="set aside")
        else:
            self.letting_go(agent)

    def letting_go(self, agent: Agent | None) -> None:
        """The next daemon starts afresh, unless it is to play on beside what stands on the land."""
        if agent and holds_plots(agent):
            self._change(self.command_tree, stage="done")
        else:
            self.finished()

    def make_way_for_next(self, spec: TreeSpec, agent: Agent) -> None:
        """`repeat` wipes what its own tree has built. Any other build is saved first, or else refused."""
        is_series_land = _IN_SERIES in (self.episode or "") and not (
            agent.world.gives_site or self._mark.is_to_last
        )
        if spec is not self._only_tree and not is_series_land:
            make_way(agent, "use `ctl reset` to wipe it")

    def finished(self) -> None:
        """The next daemon starts afresh."""
        self._mark = _Mark(episode=self._mark.episode)
        self._write()

    def remember(self, blackboard: dict[str, Any], reached: dict[str, int]) -> None:
        """Call this now and then. It also makes up for a write that failed."""
        mark = self._mark
        if self._is_kept and mark.stage != "left":
            before = mark.blackboard, mark.reached
            mark.blackboard, mark.reached = _storable(blackboard), dict(reached)
            if not self._path("mark").exists():
                self.close()
                self._is_unwritten = True
            if (mark.blackboard, mark.reached) != before or self._is_unwritten:
                self._write()

    def keep_bearings(self, agent: Agent, action: Action) -> None:
        """Call this before each step, since the agent has no compass, and after the last, for its notes."""
        if not self._settings.world:
            return
        with suppress(OSError, *UNWRITABLE):
            bearings = to_json([agent.yaw, agent.pitch, agent.notes])
            if "camera" in action or bearings != self._bearings or not agent.tick:
                pitch, yaw = map(float, action.get("camera", (0, 0)))
                known = _Bearings(
                    self._mark.episode, agent.tick, agent.yaw, agent.pitch, (pitch, yaw), agent.notes
                )
                if self._bearings_file is None:
                    self._bearings_file = os.open(self._path("agent"), os.O_WRONLY | os.O_CREAT, 0o600)
                # One write in place: it cannot be torn by a kill, and needs no more disk.
                os.pwrite(self._bearings_file, to_json(known) + b"\n", 0)
                self._bearings = bearings

    def close(self) -> None:
        if self._bearings_file is not None:
            os.close(self._bearings_file)
        self._bearings_file, self._bearings = None, b""

    @property
    def _first_job(self) -> str:
        """The one for which the episode was begun."""
        return _job_in(self.episode)

    def _command(self) -> str:
        tree = self.command_tree
        return _digest([self._daemon_digest, self._settings.seed, tree.name, tree.task, tree.params])

    def _job(self, spec: TreeSpec) -> str:
        """What is to be made, and where. Parameters such as the policy only say how."""
        return _digest([self._settings.seed, spec.task, list(spec.files.values()) or spec.name])

    def _whole(self, spec: TreeSpec) -> str:
        return _digest([(node.type, node.depth, node.params) for node in spec.nodes])

    def _told_by(self, episode: str, state: State) -> _Mark:
        """What can be known of an episode without its bookmark."""
        if episode.startswith(self._daemon_digest) and not state.done:
            if state.tick:  # Otherwise the daemon was killed during the reset.
                log.warning("the world has an episode of this daemon, but its bookmark is missing")
            has_huts = bool(plots_in(state.obs))  # Nobody can say whose.
            return _Mark(daemon=self._daemon_digest, episode=episode, stage="open", is_to_last=has_huts)
        is_ours = self._is_from_first_release(episode) and not state.done
        return _Mark(daemon=self._daemon_digest, episode=episode, stage="open") if is_ours else _Mark()

    def _is_from_first_release(self, episode: str | None) -> bool:
        """Version 1 of the bookmark does not say for which job, so any may take the episode over."""
        with suppress(OSError):
            return f'"{episode}"' in run_file(self._name, "episode").read_text()
        return False

    def _loaded_tree(self, mark: _Mark) -> TreeSpec:
        try:
            return spec_from_data(mark.loaded)
        except InputError as error:
            raise InputError(
                f"the tree that was loaded before the restart cannot go on (--fresh drops it): {error}"
            ) from error

    def _change(self, spec: TreeSpec, **changes: Any) -> None:
        if self._is_kept:
            loaded = None if spec is self.command_tree else spec.to_data()
            changes |= {"daemon": self._daemon_digest, "command": self._command(), "job": self._job(spec)}
            self._mark = msgspec.structs.replace(self._mark, loaded=loaded, **changes)
            self._write()

    def _path(self, part: str) -> Path:
        return home("bookmarks") / f"{self._file_name}.{part}.json"

    def _read(self) -> _Mark:
        with suppress(OSError, msgspec.DecodeError):
            if self._is_kept and not self._settings.fresh:
                return msgspec.json.decode(self._path("mark").read_bytes(), type=_Mark)
        return _Mark()

    def _write(self) -> None:
        if not (self._is_kept and self._mark.episode):  # Until then, the world may be another daemon's.
            return
        try:
            write_durably(self._path("mark"), to_json(self._mark))
            self._is_unwritten = False
        except OSError as error:
            if not self._is_unwritten:
                log.warning("the bookmark for a restart cannot be written", reason=str(error))
            self._is_unwritten = True


def _digest(value: Any) -> str:
    return digest(value, DIGEST_LENGTH)


def _job_in(episode: str | None) -> str:
    return (episode or "")[DIGEST_LENGTH : 2 * DIGEST_LENGTH]


def _storable(blackboard: dict[str, Any]) -> dict[str, Any]:
    """The entries that JSON gives back unchanged, as far as they fit."""
    kept: dict[str, Any] = {}
    room = MAX_BLACKBOARD_BYTES
    for key, value in blackboard.items():
        with suppress(*UNWRITABLE):
            text = msgspec.json.encode({key: value})
            if (room := room - len(text)) < 0:
                break
            if (copy := msgspec.json.decode(text)) == {key: value}:
                kept |= copy
    return kept
