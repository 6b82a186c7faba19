"""Plays a log's actions again, and finds the first tick at which the world answers differently."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from agentd.base.errors import InputError
from agentd.runtime.builds import TrialWorld
from agentd.runtime.loop import reset
from agentd.runtime.replay.observer import step_of
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.records import Step
from agentd.worlds.protocol import Action, World, WorldError

COMPARED = ("inventory", "equipped", "pose", "blocks", "frame_crc", "reward", "done")
# These belong to a step, so a tick that was observed instead of stepped to has none.
_OF_A_STEP = ("blocks", "reward")


class Verdict(msgspec.Struct, kw_only=True):
    outcome: Literal["same", "differs", "other_rules"] = "same"
    same: bool = True
    ticks: int = 0
    """How many actions were played again."""
    first_difference: int | None = None
    differences: dict[str, dict[str, Any]] = {}
    """For each part that differs, what was `logged` and what was `replayed`."""
    revisions: dict[str, str | int | None]
    """Of the rules, as declared when the episode was `logged` and when it was `replayed`."""


def verify(log: Log, world: World) -> Verdict:
    """A world whose rules are known to be others is not even reset."""
    if log.first:
        raise InputError(f"{log.path.name} starts at tick {log.first}, and lacks the actions before that")
    then, now = log.episode.task_world.revision, world.hello().for_task(log.episode.task.name).revision
    verdict = Verdict(revisions={"logged": then, "replayed": now})
    same_rules = str(then) == str(now)
    if same_rules or None in (then, now):
        _replay(log, world, verdict)
        if not verdict.differences:
            return verdict
    verdict.same, verdict.outcome = False, "differs" if same_rules else "other_rules"
    return verdict


def _replay(log: Log, world: World, verdict: Verdict) -> None:
    """Fills in how far it got, and the first differences."""
    state = reset(world, log.episode.seed, log.episode.task)
    action: Action | None = None
    for logged in log.of_kind(Step):
        stepped = logged.tick != state.tick
        if stepped and (logged.tick != state.tick + 1 or action is None):
            raise InputError(
                f"the log matches up to tick {state.tick}, then jumps to {logged.tick}: "
                "something else moved the world in between"
            )
        try:
            state = world.step(action or {}) if stepped else state
        except WorldError as error:
            verdict.differences = {"action": {"logged": action, "replayed": f"refused: {error}"}}
        else:
            then, now = (_compared(log, step, stepped) for step in (logged, step_of(state, None)))
            verdict.differences = {
                part: {"logged": then.get(part), "replayed": now.get(part)}
                for part in then | now
                if then.get(part) != now.get(part)
            }
        action, verdict.ticks = logged.action, state.tick
        if verdict.differences:
            verdict.first_difference = logged.tick
            return


def _compared(log: Log, step: Step, stepped: bool) -> dict[str, Any]:
    parts = {part: getattr(step, part) for part in COMPARED if stepped or part not in _OF_A_STEP}
    observations = step.observations if log.episode.has_observations else {}
    return parts | {f"observations.{name}": value for name, value in observations.items()}


def explain(verdict: Verdict) -> Iterator[str]:
    if verdict.same:
        yield f"all {verdict.ticks:,} ticks play the same"
    elif verdict.outcome == "other_rules":
        then, now = (
            "no revision" if each is None else f"revision {each}" for each in verdict.revisions.values()
        )
        yield f"the log was written under other rules: it has {then}, and the world has {now}"
    if verdict.differences:
        what = "the first that differs" if verdict.outcome == "differs" else "where they first part"
        yield f"tick {verdict.first_difference} is {what}"
    for part, sides in verdict.differences.items():
        yield f"  {part}: logged {sides['logged']}, replayed {sides['replayed']}"


def world_for(log: Log, endpoint: str | None, keys: Path | None) -> World:
    """The world at `endpoint`, or a simulator if the log was made in one."""
    if endpoint:
        return TrialWorld(endpoint, keys)
    from agentd.worlds.sim.world import Simulator

    simulator = Simulator()
    if simulator.hello().name != log.episode.world.name:
        raise InputError(f"the log was made in {log.episode.world.name!r}; name such a world with --world")
    return simulator
