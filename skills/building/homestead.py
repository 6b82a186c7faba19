"""The nodes that take a blueprint into the survival world: its materials, and a place to put it."""

from collections import Counter

from agentd.base.errors import InputError, suggest
from agentd.skills.agent import Agent
from agentd.skills.building.nodes import NEEDS, BlueprintFile
from agentd.skills.building.placement import place
from agentd.skills.building.siting import best_site, scouting_box
from agentd.skills.registry import Count, Failed, Item, Steps, condition, skill
from agentd.skills.survival.craft import craft, crafting_skill, enough
from agentd.skills.survival.route import Route
from agentd.skills.survival.senses import MODELS, survival_skill
from agentd.worlds.blueprints import Blueprint
from agentd.worlds.building.verbs import MAX_PLOT_SIDE
from agentd.worlds.protocol import Capabilities, Positive, Task
from agentd.worlds.survival import ITEMS


def _items(blueprint: Blueprint) -> dict[Item, Count]:
    """The survival world has one kind of planks."""
    items: Counter[Item] = Counter()
    for name, count in blueprint.materials.items():
        item = "planks" if name.endswith("_planks") else name
        if item not in ITEMS:
            raise InputError(
                f"the blueprint holds {name}, which is not a survival item; {suggest(name, ITEMS)}"
            )
        items[Item(item)] += count
    return items


def _check_items(world: Capabilities, task: Task, blueprint: Blueprint, **_: object) -> Task:
    _items(blueprint)
    return task


@condition(needs=("inventory",), models=MODELS, prepare=_check_items)
def enough_to_build(agent: Agent, blueprint: BlueprintFile) -> bool:
    """There are enough logs to craft a blueprint's blocks, by the inventory model."""
    return enough(agent, Item("log"), _items(blueprint))


@crafting_skill
def craft_blocks(agent: Agent, blueprint: BlueprintFile) -> Steps:
    """Craft a blueprint's blocks."""
    yield from craft(agent, _items(blueprint))


@survival_skill()
def move_on(agent: Agent, ticks: Positive = 30) -> Steps:
    """Cover ground for about this long, whatever is in view."""
    until = agent.tick + ticks
    while agent.tick < until:
        yield from agent.memory(Route).stride(agent)


@skill(needs=(*NEEDS, "corner"))
def claim_site(agent: Agent, blueprint: BlueprintFile, most_digging: Count = 100) -> Steps:
    """In the survival world, claim the best site for a blueprint among those that the agent is standing in.

    It fails unless one is dry and can be levelled by taking away at most `most_digging` blocks.
    """
    needed = place(blueprint, agent.world).site_size(agent.world)
    if max(needed) > MAX_PLOT_SIDE:
        raise Failed(
            f"a plot is at most {MAX_PLOT_SIDE} blocks a side, and the blueprint needs {list(needed)}"
        )
    yield {"build": "scout", **scouting_box(needed)}
    site = best_site(agent.site, needed, most_digging)
    if site is None:
        raise Failed("there is no dry ground here that is level enough")
    yield {"build": "claim", **site}
    if "grid" not in agent.obs:
        raise Failed("the agent has no firm footing here")
