"""The simulator's `build` task: a flat, empty site on which every block is an inert cube."""

from collections.abc import MutableMapping
from typing import Annotated, Any

import msgspec
import numpy as np

from agentd.base.errors import InputError, suggest
from agentd.worlds.blueprints.blueprint import (
    AIR,
    MAX_NAME_LENGTH,
    MAX_PALETTE,
    Blueprint,
    checked_size,
    material,
)
from agentd.worlds.building import verbs
from agentd.worlds.building.generators import floor_plan
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.site import Palette
from agentd.worlds.building.verbs import DEFAULT_BLOCK, DEFAULT_PLACE_DEPTH, FURTHER_VERBS, VERBS
from agentd.worlds.protocol import (
    BUILD,
    VERSION,
    Action,
    Capabilities,
    Observation,
    Positive,
    State,
    Task,
    WorldError,
)

BlockName = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]

_PLACING = ("place", "use", "pillar")


class _BuildAction(msgspec.Struct):
    build: str | None = None
    block: BlockName | None = None
    pitch: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None


class SiteState:
    """`stock` counts items, which are block names without states. Without one, materials are unlimited."""

    def __init__(
        self,
        grid: rules.Grid,
        palette: Palette,
        pose: rules.Pose,
        stock: MutableMapping[str, int] | None,
        verbs: tuple[str, ...] = VERBS,
        place_depth: int = DEFAULT_PLACE_DEPTH,
    ) -> None:
        self.grid = grid
        self.palette = palette
        self.pose = pose
        self.stock = stock
        self.changes: list[list[Any]] = []
        self._verbs = verbs
        self._place_depth = place_depth
        self._block = DEFAULT_BLOCK
        self._pitch = 0

    def act(self, action: Action) -> None:
        asked = self._checked(action)
        self._block = asked.block or self._block
        self._pitch = self._pitch if asked.pitch is None else round(asked.pitch)
        if asked.build not in rules.VERBS:
            return
        placing = asked.build in _PLACING
        if placing and self.stock is not None and self.stock.get(material(self._block), 0) < 1:
            return
        block = self.palette.number(self._block) if placing else 0
        verb = rules.VERBS.index(asked.build)
        self.pose, cell, before = rules.apply(
            self.grid, self.pose, verb, self._pitch, block, self._place_depth
        )
        if cell != rules.NOWHERE:
            self.changes.append([*cell, self.palette.names[block]])
            if self.stock is not None:
                item = material(self.palette.names[block or before])
                self.stock[item] = self.stock.get(item, 0) + (-1 if placing else 1)

    def set_block(self, x: int, y: int, z: int, name: str) -> None:
        """Someone else's change. The agent is lifted out of a block, and falls if it loses its floor."""
        if not rules.inside(self.grid, (x, y, z)):
            raise WorldError("bad_request", f"the cell ({x}, {y}, {z}) is outside the site")
        self.grid[x, y, z] = self.palette.number(name)
        self.changes.append([x, y, z, name])
        x, y, z, facing = self.pose
        while self.grid[x, y : y + 2, z].any():
            y += 1
        self.pose = x, rules.floor_under(self.grid, x, y, z), z, facing

    def view(self, whole: bool) -> Observation:
        """The whole grid, or the changes since the last view of that kind."""
        if whole:
            return {"grid": self.grid.copy(), "palette": list(self.palette.names), "pose": list(self.pose)}
        changes, self.changes = self.changes, []
        return {"pose": list(self.pose), "changes": changes}

    def _checked(self, action: Action) -> _BuildAction:
        try:
            asked = msgspec.convert(action, _BuildAction)
        except msgspec.ValidationError as error:
            raise WorldError("bad_request", f"a build action is wrong: {error}") from error
        if asked.build is not None and asked.build not in self._verbs:
            raise WorldError("unsupported", f"no verb {asked.build!r}; {suggest(asked.build, self._verbs)}")
        if asked.block == AIR:
            raise WorldError("bad_request", "air cannot be placed")
        if asked.block and len(self.palette.names) == MAX_PALETTE and asked.block not in self.palette.names:
            raise WorldError("bad_request", f"a site holds at most {MAX_PALETTE:,} kinds of block")
        return asked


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
        return self._state(self.site.view(whole=True))

    def step(self, action: Action) -> State:
        site = self.site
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
    def site(self) -> SiteState:
        if self._site is None:
            raise WorldError("lost", "there is no episode yet")
        return self._site

    def _state(self, obs: dict[str, Any]) -> State:
        if self.site.stock is not None:
            obs["inventory"] = {item: count for item, count in self.site.stock.items() if count}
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
