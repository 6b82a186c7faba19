"""What the simulator declares. Trees are checked against this without compiling anything."""

from typing import NamedTuple

import msgspec

from agentd.worlds import survival
from agentd.worlds.building import verbs
from agentd.worlds.protocol import BUILD, VERSION, Capabilities, TaskDifferences

REVISION = 2
"""Raise it when the same seed and actions would give another episode. Release 0.1.0 declared none."""
HOMESTEAD = "homestead"


class SurvivalTask(NamedTuple):
    max_ticks: int
    start: dict[str, int]
    goal: tuple[str, int]
    all_forest: bool = False
    pays_milestones: bool = True
    """Otherwise each of the goal's items earns 1."""


SURVIVAL_TASKS = {
    "forest": SurvivalTask(8000, {"iron_axe": 1}, ("log", 64), all_forest=True, pays_milestones=False),
    "survival": SurvivalTask(6000, {}, ("iron_pickaxe", 1)),
}

SURVIVAL_HELLO = Capabilities(
    version=VERSION,
    name="agentd simulator",
    tasks=list(SURVIVAL_TASKS),
    observations=list(survival.OBSERVATIONS),
    actions=list(survival.ACTIONS),
    revision=REVISION,
)
_SURVIVAL_KEYS = TaskDifferences(observations=SURVIVAL_HELLO.observations, actions=SURVIVAL_HELLO.actions)

# The world's own lists hold every task's keys, which are all in `homestead`.
HELLO = msgspec.structs.replace(
    SURVIVAL_HELLO,
    tasks=[*SURVIVAL_TASKS, BUILD, HOMESTEAD],
    observations=list(dict.fromkeys([*survival.OBSERVATIONS, *verbs.OBSERVATIONS, "claims", "yaw"])),
    actions=[*survival.ACTIONS, *verbs.ACTIONS, *verbs.CLAIM_ACTIONS],
    build_verbs=[*verbs.FURTHER_VERBS, "scout", "claim"],
    by_task={
        **dict.fromkeys(SURVIVAL_TASKS, _SURVIVAL_KEYS),
        BUILD: TaskDifferences(
            observations=list(verbs.OBSERVATIONS),
            actions=list(verbs.ACTIONS),
            build_verbs=list(verbs.FURTHER_VERBS),
        ),
    },
)
