"""The `homestead` task: the survival world, in which the agent may claim a plot and build on it.

Two further verbs join the two. `scout` shows the blocks round the agent, and `claim` makes a box of the
terrain a building site. The claim lasts until the next survival action. If it was given a name and was
built on, the world goes on showing where it is.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np

from agentd.worlds.blueprints.blueprint import material
from agentd.worlds.building import verbs
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.site import Palette, Plot
from agentd.worlds.building.world import SiteState
from agentd.worlds.protocol import Action, Capabilities, Observation, State, Task, WorldError
from agentd.worlds.sim.blocks import AIR, BEDROCK, BLOCKS, ID, LAVA, PLACED_AS, SOLID, TORCH, WATER, harvests
from agentd.worlds.sim.grid import HEIGHT, Cell
from agentd.worlds.sim.survival_world import SurvivalWorld
from agentd.worlds.sim.tasks import HELLO, HOMESTEAD

MAX_TICKS = 18_000
MAX_PLOTS = 64

_NAMES = [
    block.name if block.solid or number in (WATER, LAVA, TORCH) else "air"
    for number, block in enumerate(BLOCKS)
]
_Offset = Annotated[int, msgspec.Meta(ge=-verbs.MAX_PLOT_SIDE, le=0)]
_Side = Annotated[int, msgspec.Meta(ge=1, le=2 * verbs.MAX_PLOT_SIDE)]


class _Box(msgspec.Struct):
    corner: tuple[_Offset, _Offset, _Offset]
    """Counted from the cell of the agent's feet."""
    size: tuple[_Side, _Side, _Side]
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=64)] | None = None


@dataclass
class _PlotState:
    corner: Cell
    size: Cell
    placed: dict[Cell, str] = field(default_factory=dict)
    """The items that the build verbs left there, by their cells in the terrain."""


class HomesteadWorld:
    def __init__(self, survival: SurvivalWorld) -> None:
        self._survival = survival
        self._task = Task(HOMESTEAD)
        self._site: SiteState | None = None
        self._plot = _PlotState((0, 0, 0), (0, 0, 0))
        """Where `_site` is."""
        self._plots: dict[str, _PlotState] = {}
        self._scouted: Observation = {}

    def hello(self) -> Capabilities:
        return msgspec.structs.replace(HELLO, tasks=[HOMESTEAD], by_task={})

    def reset(self, seed: int, task: Task) -> State:
        survival = msgspec.structs.replace(task, name="survival", max_ticks=task.max_ticks or MAX_TICKS)
        self._task = msgspec.structs.replace(self._survival.reset(seed, survival).task, name=HOMESTEAD)
        self._site, self._plots, self._scouted = None, {}, {}
        return self.observe()

    def observe(self) -> State:
        return self._with_site(self._survival.observe(), whole=True)

    def step(self, action: Action) -> State:
        verb, scouted = action.get("build"), {}
        if verb is None or self._survival.observe().done:
            state = self._survival.step(action)
            self._site = None if action else self._site
        else:
            if verb == "scout":
                self._site, scouted = None, self._cut_out(_box(action))[0].view(whole=True)
            elif verb == "claim":
                self._claim(_box(action))
            elif self._site:
                self._build(self._site, action)
            state = self._survival.step({})
        self._scouted = scouted
        self._plots = {name: plot for name, plot in self._plots.items() if plot.placed or self._holds(plot)}
        return self._with_site(state, whole=verb == "claim")

    def close(self) -> None:
        self._survival.close()

    def _with_site(self, state: State, whole: bool) -> State:
        obs = state.obs | self._scouted
        if self._site:
            # As on any building site, the inventory is not late.
            obs |= self._site.view(whole) | {"inventory": self._survival.game.inventory.report()[0]}
        if self._plots:
            obs["claims"] = {name: self._shown(plot) for name, plot in self._plots.items()}
            obs["yaw"] = float(self._survival.game.body["yaw"])
        return msgspec.structs.replace(state, task=self._task, obs=obs)

    def _holds(self, plot: _PlotState) -> bool:
        return self._site is not None and plot is self._plot

    def _feet(self) -> list[int]:
        return [math.floor(self._survival.game.body[axis]) for axis in "xyz"]

    def _shown(self, plot: _PlotState) -> Plot:
        corner = np.subtract(plot.corner, self._feet()).tolist()
        placed = dict(Counter(plot.placed.values()))
        return Plot(corner=corner, size=list(plot.size), held=self._holds(plot), placed=placed)

    def _cut_out(self, box: _Box) -> tuple[SiteState, Cell]:
        x, y, z = np.add(self._feet(), box.corner).tolist()
        palette = Palette()
        grid = palette.renumber(self._blocks((x, y, z), box.size), _NAMES)
        pose = -box.corner[0], -box.corner[1], -box.corner[2], round(self._survival.game.body["yaw"] / 90) % 4
        return SiteState(grid, palette, pose, None), (x, y, z)

    def _blocks(self, corner: Cell, size: Cell) -> rules.Grid:
        terrain, (x, y, z) = self._survival.game.terrain, corner
        blocks = [terrain[x + east, y + up, z + south] for east, up, south in np.ndindex(size)]
        return np.array(blocks, np.uint16).reshape(size)

    def _claim(self, box: _Box) -> None:
        """Only a box in which the building rules hold: dry, on solid ground, with headroom above it."""
        if box.name and box.name not in self._plots and len(self._plots) >= MAX_PLOTS:
            raise WorldError("bad_request", f"an episode keeps at most {MAX_PLOTS} named claims")
        site, (x, y, z) = self._cut_out(box)
        size_x, size_y, size_z = box.size
        around = self._blocks((x, y - 1, z), (size_x, size_y + 3, size_z))
        fits = SOLID[around[:, 0]].all() and not SOLID[around[:, -2:]].any() and y + size_y < HEIGHT
        clear = not np.isin(around[:, 1:], (WATER, LAVA, BEDROCK)).any()
        feet = site.pose[:3]
        on_site = rules.on_site(site.grid, feet[0], feet[2]) and not rules.solid(site.grid, *feet)
        standing = on_site and rules.floor_under(site.grid, *feet) == feet[1]
        self._site = site if fits and clear and standing else None
        if not self._site:
            return
        self._plot = _PlotState((x, y, z), box.size)
        if box.name:
            earlier, terrain = self._plots.get(box.name, self._plot), self._survival.game.terrain
            if earlier.corner == (x, y, z):
                self._plot.placed = {
                    cell: item for cell, item in earlier.placed.items() if terrain[cell] == _block_of(item)
                }
            self._plots[box.name] = self._plot
        self._stand_at(site.pose)

    def _build(self, site: SiteState, action: Action) -> None:
        game = self._survival.game
        site.stock = {item: count for item, count in game.inventory.counts.items() if item in ID}
        site.act(action)
        for *cell, state in site.changes:
            name = material(state)
            x, y, z = np.add(self._plot.corner, cell).tolist()
            broken = BLOCKS[game.terrain[x, y, z]]
            game.terrain[x, y, z] = _block_of(name)
            self._plot.placed.pop((x, y, z), None)
            game.stations.pop((x, y, z), None)
            if ID[name] != AIR:
                game.inventory.take({name: 1})
                self._plot.placed[x, y, z] = name
            elif broken.drop and broken.chance == 1 and harvests(broken, game.inventory.held):
                game.inventory.add(broken.drop)
        if rules.on_site(site.grid, site.pose[0], site.pose[2]):
            self._stand_at(site.pose)
        else:
            self._site = None  # The terrain beyond the site is not its flat ground, so the agent stays put.

    def _stand_at(self, pose: rules.Pose) -> None:
        body = self._survival.game.body
        body["x"], body["y"], body["z"] = np.add(self._plot.corner, pose[:3]) + (0.5, 0, 0.5)  # noqa: RUF005
        body["yaw"] = (90 * pose[3] + 180) % 360 - 180
        body["vx"] = body["vz"] = body["fallen"] = 0
        body["vy"] = min(body["vy"], 0)


def _block_of(item: str) -> int:
    return ID[PLACED_AS.get(item, item)]


def _box(action: Action) -> _Box:
    try:
        return msgspec.convert(action, _Box)
    except msgspec.ValidationError as error:
        raise WorldError("bad_request", f"{action['build']} takes a box round the agent: {error}") from error
