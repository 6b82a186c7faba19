"""The worker's side of an evaluation. It keeps its tree, models and simulator between episodes."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from threadpoolctl import threadpool_limits

from agentd.models.package import BadModel
from agentd.models.provider import Loaded, Models
from agentd.runtime.events import Event, Observer, Result, Ticked
from agentd.runtime.loop import play
from agentd.training.evaluation.summary import DURING
from agentd.training.evaluation.trial import Entrant, Team
from agentd.training.workers import load_carried
from agentd.trees.checks import spec_from_data
from agentd.worlds.protocol import World
from agentd.worlds.wire.client import RemoteWorld

if TYPE_CHECKING:
    from agentd.training.demos.writer import DemoRecorder

_this_worker = threading.local()


@dataclass(frozen=True)
class Kit:
    """All that a worker needs, with no file to read."""

    tree: dict[str, Any]
    teams: Sequence[Team]
    plugins: Mapping[str, str]
    keys: Path | None
    record: Path | None


class Played(Result, kw_only=True):
    recording: str | None = None
    """The folder of its demonstration."""


def play_episode(kit_id: str, kit: Kit | None, team: int, seed: int, endpoint: str | None) -> Played | None:
    """None means that this worker has not seen the kit, which is too large to send with every episode.

    Raises `UnreachableError` if the world does not even say hello.
    """
    if getattr(_this_worker, "kit_id", None) != kit_id:
        if kit is None:
            return None
        _this_worker.player, _this_worker.kit_id = _Player(kit), kit_id
    player: _Player = _this_worker.player
    return player.play(team, seed, endpoint)


class _Player:
    def __init__(self, kit: Kit) -> None:
        load_carried(kit.plugins)
        self._kit = kit
        self._spec = spec_from_data(kit.tree)
        self._teams = [Models(given={name: _load(one) for name, one in team.items()}) for team in kit.teams]
        # Episodes run side by side, and sums must not depend on how many threads share them.
        threadpool_limits(1)

    def play(self, team: int, seed: int, endpoint: str | None) -> Played:
        if endpoint is None:
            return self._play_in(self._simulator, team, seed)
        with closing(RemoteWorld(endpoint, self._kit.keys)) as world:
            world.hello()
            return self._play_in(world, team, seed)

    def _play_in(self, world: World, team: int, seed: int) -> Played:
        ending: dict[str, str] = {}

        def note_interrupted_leaf(event: Event) -> None:
            if isinstance(event, Ticked) and event.state.done:
                halted = [node for node, status, _ in event.changes if status == "halted"]
                ending.update({DURING: self._spec.nodes[max(halted)].name} if halted else {})

        recorder = self._recorder(team)
        observers: list[Observer] = [note_interrupted_leaf, *([recorder] if recorder else [])]
        result = play(self._spec, world, seed, self._teams[team], observers)
        result = msgspec.structs.replace(result, seed=seed, details=result.details | ending)
        recording = str(recorder.latest) if recorder and recorder.latest else None
        return Played(**msgspec.structs.asdict(result), recording=recording)

    @cached_property
    def _simulator(self) -> World:
        from agentd.worlds.sim.world import Simulator

        return Simulator()

    def _recorder(self, team: int) -> "DemoRecorder | None":
        if self._kit.record is None:
            return None
        from agentd.training.demos.writer import DemoRecorder

        return DemoRecorder(self._kit.record, f"team{team + 1}_seed" if team else "seed")


def _load(entrant: Entrant) -> Loaded:
    try:
        return Loaded(entrant.version, entrant.package.load())
    except BadModel as error:
        raise BadModel(f"{entrant.package.manifest.name}@{entrant.version}: {error}") from error
