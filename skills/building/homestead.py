"""The nodes that take a blueprint into the survival world: its materials, and a place to put it."""

from collections import Counter

from agentd.base.errors import InputError, suggest
from agentd.skills.agent import Agent
from agentd.skills.basic import has
from agentd.skills.building import plots
from agentd.skills.building.nodes import SITE, BlueprintFile, needs_verbs
from agentd.skills.building.placement import place
from agentd.skills.building.plots import plot_name
from agentd.skills.registry import Count, Failed, Item, Steps, condition, skill
from agentd.skills.survival.craft import craft, enough
from agentd.skills.survival.looking import MODELS, WALKING
from agentd.skills.survival.route import Route
from agentd.skills.survival.sparing import survival_skill, walk_off
from agentd.worlds.blueprints import Blueprint
from agentd.worlds.blueprints.fit import fit
from agentd.worlds.building.site import FINISHED_PLOTS, build_at_risk, held_plot, plots_in
from agentd.worlds.building.verbs import CLAIM_ACTIONS, MAX_PLOT_SIDE, STEP_VERBS
from agentd.worlds.protocol import Capabilities, Positive, Task

_CLAIMING = (*WALKING, *SITE, "claims", "yaw", "build", *CLAIM_ACTIONS)
_TUNNELLING = ("left", "right", "attack")


def _items(blueprint: Blueprint, world: Capabilities) -> dict[Item, Count]:
    items: Counter[Item] = Counter()
    for name, count in blueprint.materials.items():
        item, known = fit(name, world).seen, world.item_names
        if known is not None and item not in known:
            raise InputError(f"the blueprint holds {name}, which is no item here; {suggest(name, known)}")
        items[Item(item)] += count
    return items


def _still_needed(agent: Agent, blueprint: Blueprint, number: int) -> dict[Item, Count]:
    plot = plots_in(agent.obs).get(plot_name(blueprint, number))
    items, placed = _items(blueprint, agent.world), plot["placed"] if plot else {}
    return {item: max(count - placed.get(item, 0), 0) for item, count in items.items()}


def _check_items(world: Capabilities, task: Task, blueprint: Blueprint, **_: object) -> Task:
    _items(blueprint, world)
    return task


@condition(needs=("inventory",), models=MODELS, prepare=_check_items)
def enough_to_build(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """There are enough logs, by the inventory model, to craft the blocks that a blueprint still takes."""
    return enough(agent, Item("log"), _still_needed(agent, blueprint, plot))


@condition(needs=("inventory", "claims"), prepare=_check_items)
def ready_to_build(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """The blueprint's plot is the building site, and the blocks that it still takes are in hand."""
    if held_plot(agent.obs) != plot_name(blueprint, plot):
        raise Failed("its plot is not claimed")
    return has(agent, _still_needed(agent, blueprint, plot))


@condition(needs=("claims",), prepare=_check_items)
def plot_finished(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """The blueprint was finished on a plot that the agent has since left."""
    name = plot_name(blueprint, plot)
    is_whole = not any(_still_needed(agent, blueprint, plot).values())
    return is_whole and name != held_plot(agent.obs) and name in agent.notes.get(FINISHED_PLOTS, ())


@condition(needs=("claims",))
def plot_free(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> bool:
    """No other blueprint stands unfinished under this plot's number."""
    if plots.unfinished_rival(blueprint, plot, plots_in(agent.obs)):
        raise Failed(
            f"plot {plot} holds an unfinished build of another blueprint; "
            f"go on with that one, or build beside it with --set plot={plot + 1}"
        )
    return True


@survival_skill(("inventory", "craft"))
def craft_blocks(agent: Agent, blueprint: BlueprintFile, plot: Positive = 1) -> Steps:
    """Craft the blocks that a blueprint still takes."""
    yield from craft(agent, _still_needed(agent, blueprint, plot))


@skill(needs=WALKING, models=MODELS)
def move_on(agent: Agent, ticks: Positive = 30) -> Steps:
    """Cover ground for about this long, whatever is in view."""
    until = agent.tick + ticks
    while agent.tick < until:
        yield from agent.memory(Route).stride(agent)


@skill(needs=_CLAIMING, models=MODELS, prepare=needs_verbs("scout", "claim"))
def claim_site(
    agent: Agent, blueprint: BlueprintFile, most_digging: Count = 100, plot: Positive = 1
) -> Steps:
    """In the survival world, claim the best site for a blueprint among those that the agent is standing in.

    It fails unless one is dry and can be levelled with no more work than `most_digging` blocks. If the
    blueprint has been begun on a plot already, it walks back and claims that one again. Another number
    for `plot` asks for a further copy.
    """
    name = plot_name(blueprint, plot)
    if name in plots_in(agent.obs):
        yield from plots.go_back(agent, name)
        return
    needed = place(blueprint, agent.world).site_size(agent.world)
    if max(needed) > MAX_PLOT_SIDE:
        raise Failed(
            f"a plot is at most {MAX_PLOT_SIDE} blocks a side, and the blueprint needs {list(needed)}"
        )
    yield {"build": "scout", **plots.scouting_box(needed)}
    site = plots.best_site(agent.site, needed, most_digging, plots_in(agent.obs).values())
    if site is None:
        raise Failed("there is no dry ground here that is level enough")
    yield {"build": "claim", "name": name, **site}
    if "grid" not in agent.obs:
        raise Failed("the agent has no firm footing here")


@condition(needs=("claims", "yaw"))
def clear_of_builds(agent: Agent) -> bool:
    """The agent neither stands in a build of its own nor is striking towards one."""
    if build_at_risk(agent.obs, bool(agent.last_action.get("attack"))):
        raise Failed("a build is within reach")
    return True


@skill(needs=(*_CLAIMING, *_TUNNELLING), models=MODELS, prepare=needs_verbs("claim", *STEP_VERBS))
def leave_build(agent: Agent) -> Steps:
    """Walk out of a build and away from it, breaking nothing. It fails if the agent is clear of builds."""
    name = build_at_risk(agent.obs, bool(agent.last_action.get("attack")))
    if name is None:
        raise Failed("no build is near")
    yield from walk_off(agent, name)
