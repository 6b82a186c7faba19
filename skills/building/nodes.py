"""The building nodes. They import the compiled planners only when they run, so that `check` stays quick."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
import structlog

from agentd.base.errors import InputError, suggest
from agentd.skills.agent import Agent
from agentd.skills.building.placement import Rotation, place
from agentd.skills.building.plots import is_plot_for
from agentd.skills.registry import Count, Failed, FromFile, Steps, condition, skill
from agentd.worlds.blueprints import Blueprint, load_blueprint
from agentd.worlds.blueprints.blueprint import AIR, block_state
from agentd.worlds.blueprints.fit import fit
from agentd.worlds.building.site import held_plot
from agentd.worlds.building.verbs import SCAFFOLDING_VERBS
from agentd.worlds.protocol import Capabilities, Positive, Task

if TYPE_CHECKING:
    from agentd.skills.building.build import Build

BlueprintFile = Annotated[
    Blueprint, FromFile(lambda path: load_blueprint(path).to_data(), Blueprint.from_data)
]
SITE = ("grid", "pose")
"""The keys that show a site. `palette` and `changes` come with them, whether or not a world lists them."""
_STACKING = (*SITE, "build", "block")

log = structlog.get_logger()


class _Surveyed:
    """The build of the episode's last `survey`, for as long as the agent is shown that site."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.build: Build | None = None
        agent.follow(self._follow)

    def _follow(self) -> None:
        elsewhere = self._agent.last_action.get("build") in ("scout", "claim")
        if self.build and not elsewhere and self.build.target.shape == self._agent.site.grid.shape:
            self.build.follow()
        else:
            self.build = None


def _build_of(agent: Agent) -> "Build":
    if build := agent.memory(_Surveyed).build:
        return build
    raise Failed("there is no blueprint yet; put a survey node before this one")


def needs_verbs(*verbs: str) -> Callable[..., Task]:
    """A `prepare` that refuses a world without these build verbs."""

    def check(world: Capabilities, task: Task, **_: object) -> Task:
        if lacking := ", ".join(verb for verb in verbs if verb not in world.build_verbs):
            raise InputError(f"the world {world.name!r} lacks the build verbs {lacking} in this task")
        return task

    return check


def _prepare_site(
    world: Capabilities, task: Task, blueprint: Blueprint | None, scaffold: str, clear: bool, **layout: Any
) -> Task:
    scaffolding = fit(block_state(scaffold), world)
    if world.can_scaffold and (scaffolding.place in (None, AIR) or scaffolding.falls):
        raise InputError(f"{scaffold} cannot be scaffolding here: {scaffolding.why or 'it would not stand'}")
    if blueprint is None:
        return task
    placement = place(blueprint, world, **layout)
    for name in placement.unmatched:
        log.warning("the blueprint has no such block", name=name, hint=suggest(name, blueprint.materials))
    for caveat in placement.caveats():
        log.warning("blocks that will not be exact", **caveat)
    if not world.gives_site:
        return task
    needed = placement.site_size(world)
    size = task.size or needed
    if any(side < least for side, least in zip(size, needed, strict=True)):
        raise InputError(f"the build needs a site of size {list(needed)}, and task.size is {list(size)}")
    if not world.can_scaffold and not task.options.get("blocks"):
        from agentd.skills.building.kernels.stacking import check_stackable

        wanted = np.zeros(size, np.bool_)
        wanted[placement.box] = placement.placeable
        check_stackable(wanted, world.place_depth, placement.origin)
    names = sorted({each.place for each in [*placement.fits[1:], scaffolding] if each.place})
    options = task.options | ({"materials": names} if world.blocks == "malmo" else {})
    return msgspec.structs.replace(task, size=size, options=options)


@skill(needs=SITE, prepare=_prepare_site, acts=False)
def survey(
    agent: Agent,
    blueprint: BlueprintFile | None = None,
    origin: tuple[Count, Count, Count] = (0, 0, 0),
    rotate: Rotation = 0,
    substitute: dict[str, str] | None = None,
    skip: str | list[str] | None = None,
    scaffold: str = "dirt",
    clear: bool = False,
) -> None:
    """Lay a blueprint out on the site for the building nodes. Without one, take the one that the task offers.

    `rotate` turns it clockwise, and `origin` is where its lowest corner then goes. `substitute` maps blocks
    to others, and `skip` leaves blocks out; in both, `*` stands for anything. Earlier work that stands
    in the blueprint's way stops the build, unless `clear` lets the builder remove it.
    """
    from agentd.skills.building.build import Build

    if not agent.site.known or "pose" not in agent.obs:
        raise Failed("the world has shown no building site")
    blueprint = blueprint or _offered(agent)
    placement = place(blueprint, agent.world, origin, rotate, substitute, skip)
    if any(part.stop > side for part, side in zip(placement.box, agent.site.grid.shape, strict=True)):
        raise Failed(f"the blueprint does not fit on a site of size {list(agent.site.grid.shape)}")
    own_plot = is_plot_for(held_plot(agent.obs), blueprint) and not rotate and not any(origin)
    build = agent.memory(_Surveyed).build = Build(agent, placement, block_state(scaffold), clear, own_plot)
    agent.show_blueprint(build.blueprint())


@condition(needs=SITE)
def built(agent: Agent) -> bool:
    """The site's grid matches the surveyed blueprint: no block is missing, and none is wrong."""
    if not _build_of(agent).done:
        raise Failed("the site does not match the blueprint yet")
    return True


@skill(needs=_STACKING, models=("builder",))
def build_with_dqn(
    agent: Agent,
    guard: bool = True,
    epsilon: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0,
    patience: Positive = 200,
) -> Steps:
    """Build with the Q-network. It fails when it loops, or takes `patience` actions without laying a block.

    With `guard`, it also fails rather than place a wrong block or make the rest unbuildable. `epsilon` is the
    share of its actions that are drawn at random from those that its mask allows.
    """
    from agentd.skills.building import dqn

    yield from dqn.build_by_network(_build_of(agent), guard, epsilon, patience)


@skill(needs=_STACKING)
def build_with_planner(agent: Agent, blocks: Positive | None = None) -> Steps:
    """Build by search, with scaffolding where it is needed, and take the scaffolding away again.

    With `blocks`, it succeeds after stacking that many, so that the DQN can carry on.
    """
    from agentd.skills.building import planner

    yield from planner.build_by_search(_build_of(agent), blocks)


@skill(needs=(*_STACKING, "pitch"), prepare=needs_verbs(*SCAFFOLDING_VERBS))
def clear_site(agent: Agent) -> Steps:
    """Demolish whatever stands in the blueprint's way, whoever built it, and then do as `level_site` does."""
    _build_of(agent).allow_clearing()
    yield from level_site(agent)


@skill(needs=(*_STACKING, "pitch"), prepare=needs_verbs(*SCAFFOLDING_VERBS))
def level_site(agent: Agent) -> Steps:
    """Take away the terrain and scaffolding on the site, while the materials are free to pillar up with."""
    from agentd.skills.building import planner

    yield from planner.ScaffoldPlanner(_build_of(agent)).clear()


def _offered(agent: Agent) -> Blueprint:
    if "blueprint" not in agent.task.options:
        raise Failed("the task offers no blueprint; give this node one")
    return Blueprint.from_data(agent.task.options["blueprint"])
