"""Plays a log's actions again, and finds the first tick at which the world answers differently."""

from pathlib import Path
from typing import Any

import msgspec

from agentd.base.errors import InputError
from agentd.runtime.loop import reset
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.records import Step
from agentd.runtime.replay.transcriber import step_of
from agentd.worlds.protocol import Action, Task, World, WorldError
from agentd.worlds.wire.client import RemoteWorld

COMPARED = ("inventory", "equipped", "pose", "blocks", "frame_crc", "reward", "done")
# These belong to a step, so a tick that was observed instead of stepped to has none.
_OF_A_STEP = ("blocks", "reward")
# An episode's last inventory is not late, so these differ on a tick that only one side ends with.
_OF_AN_ENDING = ("done", "inventory", "equipped")
_FOREST_GOAL = 64


class Verdict(msgspec.Struct, kw_only=True):
    same: bool
    ticks: int
    """How many actions were played again."""
    first_difference: int | None = None
    differences: dict[str, dict[str, Any]] = {}
    """For each part that differs, what was `logged` and what was `replayed`."""


def verify(log: Log, world: World) -> Verdict:
    if log.first:
        raise InputError(f"{log.path.name} starts at tick {log.first}, and lacks the actions before that")
    world.hello()
    state = reset(world, log.episode.seed, log.episode.task)
    action: Action | None = None
    rewards = 0.0
    for logged in log.of_kind(Step):
        stepped = logged.tick != state.tick
        if stepped:
            if logged.tick != state.tick + 1 or action is None:
                raise InputError(
                    f"the log matches up to tick {state.tick}, then jumps to {logged.tick}: "
                    "something else moved the world in between"
                )
            try:
                state = world.step(action)
            except WorldError as error:
                refusal = {"action": {"logged": action, "replayed": f"refused: {error}"}}
                return Verdict(
                    same=False, ticks=state.tick, first_difference=logged.tick, differences=refusal
                )
        action = logged.action
        replayed = step_of(state, action)
        skipped: tuple[str, ...] = () if stepped else _OF_A_STEP
        rewards += (logged.reward or 0) if stepped else 0
        if not replayed.done and _ended_at_goal(log.episode.task, logged, rewards):
            skipped += _OF_AN_ENDING
        differences = {
            part: {"logged": getattr(logged, part), "replayed": getattr(replayed, part)}
            for part in COMPARED
            if getattr(logged, part) != getattr(replayed, part) and part not in skipped
        }
        if differences:
            return Verdict(
                same=False, ticks=state.tick, first_difference=logged.tick, differences=differences
            )
    return Verdict(same=True, ticks=state.tick)


def _ended_at_goal(task: Task, step: Step, rewards: float) -> bool:
    """MineRL ends there, and so did the first release's simulator. The reward still shows the gain."""
    is_met = rewards >= _FOREST_GOAL if task.name == "forest" else "iron_pickaxe" in step.inventory
    return step.done and bool(step.reward) and is_met


def world_for(log: Log, endpoint: str | None, keys: Path | None) -> World:
    """The world at `endpoint`, or a simulator if the log was made in one."""
    if endpoint:
        return RemoteWorld(endpoint, keys)
    from agentd.worlds.sim.world import Simulator

    simulator = Simulator()
    if simulator.hello().name != log.episode.world.name:
        raise InputError(f"the log was made in {log.episode.world.name!r}; name such a world with --world")
    return simulator
