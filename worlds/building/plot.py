"""A grid, an agent and its materials, changed by the protocol's build actions."""

from collections.abc import MutableMapping
from typing import Annotated, Any

import msgspec

from agentd.base.errors import suggest
from agentd.worlds.blueprints.blueprint import AIR, MAX_NAME_LENGTH, MAX_PALETTE, material
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.site import Palette
from agentd.worlds.building.verbs import DEFAULT_BLOCK, DEFAULT_PLACE_DEPTH, VERBS
from agentd.worlds.protocol import Action, Observation, WorldError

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
