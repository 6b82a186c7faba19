"""What the simulator declares. Trees are checked against this without compiling anything."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from agentd.worlds import survival
from agentd.worlds.building import verbs
from agentd.worlds.protocol import BUILD, VERSION, Capabilities, TaskDifferences
from agentd.worlds.sim.blocks import TOOL_RULES
from agentd.worlds.sim.items import ITEMS, PLACEABLE, RECIPES, Recipe

TRAINING_SEEDS = 800_000
"""Training draws seeds below this. The gate's start at 900,000, and figures are reported above 1,000,000."""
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

MILESTONES = {
    "log": 1,
    "planks": 2,
    "stick": 4,
    "crafting_table": 4,
    "wooden_pickaxe": 8,
    "cobblestone": 16,
    "furnace": 32,
    "stone_pickaxe": 32,
    "iron_ore": 64,
    "iron_ingot": 128,
    "iron_pickaxe": 256,
}


def survival_hello(items: Sequence[str] = ITEMS, recipes: Mapping[str, Recipe] = RECIPES) -> Capabilities:
    commands = {"place": list(PLACEABLE), "equip": ["air", *TOOL_RULES]}
    for item, recipe in recipes.items():
        commands.setdefault(recipe.command, []).append(item)
    return Capabilities(
        version=VERSION,
        name="agentd simulator",
        tasks=list(SURVIVAL_TASKS),
        observations=list(survival.OBSERVATIONS),
        actions=[*survival.KEYS, "camera", *commands],
        items=list(items),
        commands=commands,
        revision=verbs.REVISION,
    )


_SURVIVAL = survival_hello()
_NAMES = TaskDifferences(items=_SURVIVAL.items, commands=_SURVIVAL.commands)
_KEYS = msgspec.structs.replace(_NAMES, observations=_SURVIVAL.observations, actions=_SURVIVAL.actions)

# The world's own lists hold every task's keys, which are all in `homestead`.
HELLO = msgspec.structs.replace(
    _SURVIVAL,
    tasks=[*SURVIVAL_TASKS, BUILD, HOMESTEAD],
    observations=list(dict.fromkeys([*survival.OBSERVATIONS, *verbs.OBSERVATIONS, "claims", "yaw"])),
    actions=[*_SURVIVAL.actions, *verbs.ACTIONS, *verbs.CLAIM_ACTIONS],
    items=None,  # A building site takes blocks of any name.
    commands={},
    build_verbs=[*verbs.FURTHER_VERBS, "scout", "claim"],
    by_task={
        **dict.fromkeys(SURVIVAL_TASKS, _KEYS),
        HOMESTEAD: _NAMES,
        BUILD: TaskDifferences(
            observations=list(verbs.OBSERVATIONS),
            actions=list(verbs.ACTIONS),
            build_verbs=list(verbs.FURTHER_VERBS),
        ),
    },
)
