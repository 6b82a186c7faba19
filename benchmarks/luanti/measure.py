"""Plays seeds in Luanti, and counts from the game's own inventory, whatever the tree says of itself."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from statistics import mean, median
from typing import Any, Literal, NamedTuple, TypeAlias

from agentd.base.errors import UnreachableError
from agentd.models.provider import Loaded, Models
from agentd.models.store import Store
from agentd.runtime.events import EpisodeStarted, Event, Observer
from agentd.runtime.loop import play
from agentd.runtime.replay.recorder import Recorder
from agentd.training.episodes import ATTEMPTS_PER_EPISODE
from agentd.training.workers import Workers
from agentd.trees.checks import spec_from_data
from agentd.trees.plugins import load_plugin_sources
from benchmarks.luanti.game import Mapgen
from benchmarks.luanti.world import LuantiWorld

TaskName: TypeAlias = Literal["pickaxe", "chop"]

LOG_NAME = "luanti"
NEAR = 24
"""In blocks, from the spawn to the nearest log."""


class Measure(NamedTuple):
    tree: str
    task: str
    ticks: int


MEASURES: dict[TaskName, Measure] = {
    "pickaxe": Measure("craft_pickaxe.yaml", "survival", 3000),
    "chop": Measure("chop_trees.yaml", "forest", 1200),
}


@dataclass(frozen=True)
class Player:
    """All that a worker needs."""

    tree: dict[str, Any]
    version: str
    """Of the survival model."""
    plugins: Mapping[str, str]
    mapgen: Mapgen
    log: bool


@dataclass(frozen=True)
class Outcome:
    seed: int
    biome: str
    log_from_spawn: float | None
    reached: Mapping[str, int]
    logs: int
    ticks: int
    reason: str

    @property
    def is_near(self) -> bool:
        return self.log_from_spawn is not None and self.log_from_spawn <= NEAR

    def __str__(self) -> str:
        nearest = "none in 64" if self.log_from_spawn is None else f"{self.log_from_spawn:.0f}"
        return (
            f"{self.seed:<8} {self.biome:<24} nearest log: {nearest:<10}  "
            f"first log: {self.reached.get('log', 'never'):<5}  logs: {self.logs:<3} "
            f"tick {self.ticks}: {self.reason}"
        )


def outcomes(player: Player, seeds: Sequence[int], workers: Workers) -> Iterator[Outcome]:
    """In the order in which they end."""
    waiting, running = list(reversed(seeds)), set[Future[Outcome]]()
    while waiting or running:
        while waiting and len(running) < workers.size:
            running.add(workers.executor.submit(play_seed, player, waiting.pop()))
        done, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)


def play_seed(player: Player, seed: int) -> Outcome:
    load_plugin_sources(player.plugins)
    spec = spec_from_data(player.tree)
    models = Models(given={"survival": Loaded(player.version, Store().load("survival", player.version))})
    with ExitStack() as stack:
        world = stack.enter_context(closing(LuantiWorld(player.mapgen)))
        at_start: dict[str, Any] = {}

        def note_start(event: Event) -> None:
            if isinstance(event, EpisodeStarted):
                at_start.update(event.state.debug or {})

        observers: list[Observer] = [note_start]
        if player.log:
            observers.append(stack.enter_context(closing(Recorder(LOG_NAME))))
        for _ in range(ATTEMPTS_PER_EPISODE):
            if not (result := play(spec, world, seed, models, observers)).world_fault:
                biome, nearest = at_start.get("biome", ""), at_start.get("log_from_spawn")
                logs = result.inventory.get("log", 0)
                return Outcome(seed, biome, nearest, result.reached, logs, result.ticks, result.reason)
    raise UnreachableError(f"seed {seed}: {result.reason}")


def figures(name: TaskName, played: Sequence[Outcome]) -> list[str]:
    ticks = MEASURES[name].ticks
    if name == "chop":
        logs = mean(outcome.logs for outcome in played)
        return [f"Logs in {ticks:,} ticks in a forest: {logs:.1f}, the mean of {len(played)}"]
    return [
        f"Wooden pickaxe within {ticks:,} ticks: {_pickaxes(played)}",
        f"  with a log within {NEAR} blocks: {_pickaxes([one for one in played if one.is_near])}",
        f"  with none that near: {_pickaxes([one for one in played if not one.is_near])}",
    ]


def _pickaxes(played: Sequence[Outcome]) -> str:
    ticks = [one.reached["wooden_pickaxe"] for one in played if "wooden_pickaxe" in one.reached]
    return f"{len(ticks)} of {len(played)}" + (
        f", in a median of {median(ticks):,.0f} ticks" if ticks else ""
    )
