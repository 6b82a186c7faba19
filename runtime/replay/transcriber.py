"""From the tick loop's events to records. The log and the live viewer both use it."""

import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from io import BytesIO
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agentd.runtime.events import (
    BlueprintShown,
    EpisodeEnded,
    EpisodeStarted,
    Event,
    Noted,
    Ticked,
    TreeLoaded,
)
from agentd.runtime.replay import records
from agentd.runtime.replay.records import FRAME_EVERY, SNAPSHOT_EVERY, TICK_NS, Record
from agentd.runtime.replay.scene import Scene
from agentd.runtime.replay.sites import grid_of
from agentd.trees.spec import TreeSpec
from agentd.worlds.building.site import ObservedSite
from agentd.worlds.protocol import Action, State


class Transcriber:
    """Follows one episode."""

    def __init__(self, start: EpisodeStarted) -> None:
        state = start.state
        self.scene = Scene()
        self.site = ObservedSite()
        self.wanted: records.Wanted | None = None
        self.episode = records.Episode(
            tick=state.tick,
            version=records.VERSION,
            agentd=_agentd_version(),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            seed=state.seed,
            task=state.task,
            world=start.world,
            models=dict(start.models),
        )
        self.scene.apply(self.episode)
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
        grid = grid_of(self.site, snapshot.tick) if self.site.known else None
        earlier = filter(None, (self.episode, self.scene.tree, self.wanted, grid))
        return [*(msgspec.structs.replace(record, tick=snapshot.tick) for record in earlier), snapshot]

    def records_of(self, event: Event | State) -> list[Record]:
        made = list(self._records(event, self._tick_of(event)))
        for record in made:
            self.scene.apply(record)
        return made

    def _tick_of(self, event: Event | State) -> int:
        if isinstance(event, Ticked | EpisodeStarted):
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
                self.wanted = records.Wanted(tick=tick, blueprint=event.blueprint)
                yield self.wanted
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
            self.site.update(state.obs)
            if "grid" in state.obs and self.site.known:
                yield grid_of(self.site, state.tick)

    def _frame(self, state: State) -> Iterator[records.Frame]:
        if "pov" in state.obs and state.tick != self._frame_tick:
            self._frame_tick = state.tick
            yield _frame_of(state.tick, state.obs["pov"])


def step_of(state: State, action: Action | None) -> records.Step:
    obs = state.obs
    return records.Step(
        tick=state.tick,
        action=action,
        inventory={item: int(count) for item, count in obs.get("inventory", {}).items() if count},
        equipped=obs.get("equipped"),
        pose=[int(each) for each in obs["pose"]] if "pose" in obs else None,
        blocks=[(int(x), int(y), int(z), name) for x, y, z, name in obs.get("changes", ())],
        frame_crc=zlib.crc32(np.ascontiguousarray(obs["pov"]).data) if "pov" in obs else None,
        reward=float(state.reward),
        done=state.done,
        debug=state.debug,
    )


def _frame_of(tick: int, pixels: NDArray[Any]) -> records.Frame:
    jpeg = BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=85, subsampling=0)
    time = records.Time(*divmod(tick * TICK_NS, 10**9))
    return records.Frame(tick=tick, timestamp=time, frame_id="agent", format="jpeg", data=jpeg.getvalue())


@cache
def _agentd_version() -> str:
    return version("agentd")
