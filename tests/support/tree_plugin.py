"""Leaves that the tests of trees, logs and the viewer use."""

from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from agentd.base.errors import InputError
from agentd.skills.registry import Failed, FromFile, condition, skill


@skill()
def stumble(agent, ticks=2, reason="tripped"):
    """Walk, and then fail."""
    for _ in range(ticks):
        yield {"forward": 1}
    raise Failed(reason)


@skill()
def tidy(agent):
    try:
        while True:
            yield {"left": 1}
    finally:
        agent.blackboard["tidied"] = agent.blackboard.get("tidied", 0) + 1


def _job(agent, label: str = "job", ticks: int = 2, fails: bool = False):
    """Writes its start and its close in the blackboard's diary."""
    diary = agent.blackboard.setdefault("diary", [])
    diary.append(f"start {label}")
    try:
        for _ in range(ticks):
            yield {"forward": 1}
    finally:
        diary.append(f"close {label}")
    if fails:
        raise Failed("gave up")


skill(name="job")(_job)
skill(name="watch", acts=False)(_job)


@skill()
def top_up(agent, logs: int):
    """Takes no time when its work is already done."""
    while agent.count("log") < logs:
        yield {"attack": 1}


@skill(acts=False)
def jot(agent, line: str):
    agent.blackboard.setdefault("diary", []).append(line)


@skill()
def explode(agent, after: int = 0):
    for _ in range(after):
        yield {}
    raise ValueError("boom")


@skill()
def ponder(agent, ticks: int, about: str = "wood"):
    """Decide on every fourth tick, and go on changing one action in place."""
    action = {"camera": [0, 0]}
    for tick in range(ticks):
        if tick % 4 == 0:
            scores = {"left": np.float32(0.25), about: tick}
            agent.explain(about=about, distance=tick / 2, scores=scores, aimed=True, trunk_column=16)
        action["camera"][1] = tick % 50
        yield action


@condition()
def on_tick(agent, tick: int):
    return agent.tick == tick


def _read_note(path: Path):
    if not path.read_text():
        raise InputError(f"{path.name} is empty")
    return {"words": path.read_text().split()}


def _ask_for_time(world, task, note):
    return msgspec.structs.replace(task, max_ticks=len(note))


@skill(prepare=_ask_for_time, models=lambda note: note[:1])
def recite(agent, note: Annotated[list, FromFile(_read_note, lambda data: data["words"])]):
    agent.blackboard["recited"] = note
