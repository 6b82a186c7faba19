"""The nodes that take a blueprint into the survival world: its materials, and a place to put it."""

from collections import Counter

from agentd.base.errors import InputError, suggest
from agentd.skills.agent import Agent
from agentd.skills.basic import has
from agentd.skills.building.nodes import NEEDS, BlueprintFile
from agentd.skills.building.placement import place
from agentd.skills.building.plots import go_back
from agentd.skills.building.siting import best_site, plot_name, scouting_box, unfinished_rival
from agentd.skills.registry import Count, Failed, Item, Steps, condition
from agentd.skills.survival.craft import craft, crafting_skill, enough
from agentd.skills.survival.looking import MODELS, MOVING, survival_skill
from agentd.skills.survival.route import Route
from agentd.worlds.blueprints import Blueprint
from agentd.worlds.building.claims import FINISHED_PLOTS, claims_in, held_claim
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


def _still_needed(agent: Agent, blueprint: Blueprint, plot: int) -> dict[Item, Count]:
    claim = claims_in(agent.obs).get(plot_name(blueprint, plot))
    placed = claim["placed"] if claim else {}
    return {item: max(count - placed.get(item, 0), 0) for item, count in _items(blueprint).items()}


def _check_items(world: Capabilities, task: Task, blueprint: Blueprint, **_: object) -> Task:
    _items(blueprint)
    return task


@condition(needs=("inventory",), models=MODELS, prepare=_check_items)
def enough_to_build(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """There are enough logs, by the inventory model, to craft the blocks that a blueprint still takes."""
    return enough(agent, Item("log"), _still_needed(agent, blueprint, plot))


@condition(needs=("inventory", "claims"), prepare=_check_items)
def ready_to_build(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """The blueprint's plot is the building site, and the blocks that it still takes are in hand."""
    if held_claim(agent.obs) != plot_name(blueprint, plot):
        raise Failed("its plot is not claimed")
    return has(agent, _still_needed(agent, blueprint, plot))


@condition(needs=("claims",))
def plot_finished(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """The blueprint was finished on a plot that the agent has since left."""
    name = plot_name(blueprint, plot)
    is_whole = not any(_still_needed(agent, blueprint, plot).values())
    return is_whole and name != held_claim(agent.obs) and name in agent.notes.get(FINISHED_PLOTS, ())


@condition(needs=("claims",))
def plot_free(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """No other blueprint stands unfinished under this plot's number."""
    if unfinished_rival(blueprint, plot, claims_in(agent.obs)):
        raise Failed(
            f"plot {plot} holds an unfinished build of another blueprint; "
            f"go on with that one, or build beside it with --set plot={plot + 1}"
        )
    return True


@crafting_skill
def craft_blocks(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> Steps:
    """Craft the blocks that a blueprint still takes."""
    yield from craft(agent, _still_needed(agent, blueprint, plot))


@survival_skill()
def move_on(agent: Agent, ticks: Positive = 30) -> Steps:
    """Cover ground for about this long, whatever is in view."""
    until = agent.tick + ticks
    while agent.tick < until:
        yield from agent.memory(Route).stride(agent)


@survival_skill(needs=(*NEEDS, *MOVING, "corner", "claims"))
def claim_site(
    agent: Agent, blueprint: BlueprintFile, most_digging: Count = 100, plot: Positive = 1
) -> Steps:
    """In the survival world, claim the best site for a blueprint among those that the agent is standing in.

    It fails unless one is dry and can be levelled by taking away at most `most_digging` blocks. If the
    blueprint has been begun on a plot already, it walks back and claims that one again. Another number
    for `plot` asks for a further copy.
    """
    name = plot_name(blueprint, plot)
    if name in claims_in(agent.obs):
        yield from go_back(agent, name)
        return
    needed = place(blueprint, agent.world).site_size(agent.world)
    if max(needed) > MAX_PLOT_SIDE:
        raise Failed(
            f"a plot is at most {MAX_PLOT_SIDE} blocks a side, and the blueprint needs {list(needed)}"
        )
    yield {"build": "scout", **scouting_box(needed)}
    site = best_site(agent.site, needed, most_digging, claims_in(agent.obs).values())
    if site is None:
        raise Failed("there is no dry ground here that is level enough")
    yield {"build": "claim", "name": name, **site}
    if "grid" not in agent.obs:
        raise Failed("the agent has no firm footing here")
