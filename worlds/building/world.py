"""The simulator's `build` task: a flat, empty site on which every block is an inert cube."""

from typing import Annotated, Any

import msgspec
import numpy as np

from agentd.base.errors import InputError
from agentd.worlds.blueprints.blueprint import Blueprint, checked_size
from agentd.worlds.building import verbs
from agentd.worlds.building.generators import floor_plan
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.plot import BlockName, SiteState
from agentd.worlds.building.site import Palette
from agentd.worlds.building.verbs import DEFAULT_PLACE_DEPTH, FURTHER_VERBS
from agentd.worlds.protocol import BUILD, VERSION, Action, Capabilities, Positive, State, Task, WorldError

_MATERIALS = ("stone", "oak_planks", "bricks", "sandstone", "cobblestone", "glass")


class _FloorPlan(msgspec.Struct, forbid_unknown_fields=True):
    layers: Annotated[list[Positive], msgspec.Meta(min_length=1)]
    materials: Annotated[int, msgspec.Meta(ge=1, le=len(_MATERIALS))] = 1


class _Options(msgspec.Struct, forbid_unknown_fields=True):
    blocks: list[tuple[int, int, int, BlockName]] = []
    """What already stands on the site."""
    floor_plan: _FloorPlan | None = None
    """Asks for a floor plan drawn from the seed. The task as applied holds it as `blueprint`."""
    blueprint: dict[str, Any] | None = None


class BuildingWorld:
    def __init__(
        self, place_depth: int = DEFAULT_PLACE_DEPTH, further_verbs: tuple[str, ...] = FURTHER_VERBS
    ) -> None:
        self._place_depth = place_depth
        self._further_verbs = further_verbs
        self._site: SiteState | None = None
        self._seed = 0
        self._task = Task(BUILD)
        self._tick = 0
        self._reason: str | None = None

    def hello(self) -> Capabilities:
        return Capabilities(
            version=VERSION,
            name="agentd-building",
            tasks=[BUILD],
            observations=list(verbs.OBSERVATIONS),
            actions=list(verbs.ACTIONS),
            build_verbs=list(self._further_verbs),
            place_depth=self._place_depth,
            revision=verbs.REVISION,
        )

    def reset(self, seed: int, task: Task) -> State:
        if task.name != BUILD:
            raise WorldError("unsupported", f"this world has the task {BUILD!r}, not {task.name!r}")
        try:
            size = checked_size(task.size or verbs.DEFAULT_SIZE)
            options = msgspec.convert(task.options, _Options)
            offer = {"blueprint": _drawn(options.floor_plan, seed, size)} if options.floor_plan else {}
        except (InputError, ValueError) as error:
            raise WorldError("bad_request", f"the build task is wrong: {error}") from error
        stock = None if task.inventory is None else dict(task.inventory)
        known = (*verbs.BASIC_VERBS, *self._further_verbs)
        site = SiteState(np.zeros(size, np.uint16), Palette(), (0, 0, 0, 0), stock, known, self._place_depth)
        for block in options.blocks:
            site.set_block(*block)
        site.changes.clear()
        self._task = msgspec.structs.replace(task, size=size, options=task.options | offer)
        self._site, self._seed, self._tick, self._reason = site, seed, 0, None
        return self.observe()

    def observe(self) -> State:
        return self._state(self.plot.view(whole=True))

    def step(self, action: Action) -> State:
        site = self.plot
        if self._reason:
            raise WorldError("stale", "the episode is over")
        site.act(action)
        self._tick += 1
        if not rules.on_site(site.grid, site.pose[0], site.pose[2]):
            self._reason = "left the site"
        elif self._tick == self._task.max_ticks:
            self._reason = "time limit"
        return self._state(site.view(whole=False))

    def close(self) -> None:
        self._site = None

    @property
    def plot(self) -> SiteState:
        if self._site is None:
            raise WorldError("lost", "there is no episode yet")
        return self._site

    def _state(self, obs: dict[str, Any]) -> State:
        if self.plot.stock is not None:
            obs["inventory"] = {item: count for item, count in self.plot.stock.items() if count}
        done = self._reason is not None
        return State(
            seed=self._seed, task=self._task, tick=self._tick, obs=obs, done=done, reason=self._reason
        )


def _drawn(asked: _FloorPlan, seed: int, size: tuple[int, int, int]) -> dict[str, Any]:
    if min(size[::2]) < 3 or max(asked.layers) > size[1]:
        raise InputError(f"a floor plan of {max(asked.layers)} layers does not fit in a site of size {size}")
    random = np.random.default_rng(seed)
    plan = floor_plan(random, size, random.choice(asked.layers), asked.materials)
    return Blueprint.from_cells(plan, ("air", *_MATERIALS)).to_data()
