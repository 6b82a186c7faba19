"""The `homestead` task: the survival world, in which the agent may claim a plot and build on it.

Two further verbs join the two. `scout` shows the blocks round the agent, and `claim` makes a box of the
terrain a building site. The claim lasts until the next survival action.
"""

import math
from typing import Annotated

import msgspec
import numpy as np

from agentd.worlds.building import verbs
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.plot import Plot
from agentd.worlds.building.site import Palette
from agentd.worlds.protocol import Action, Capabilities, Observation, State, Task, WorldError
from agentd.worlds.sim.blocks import AIR, BEDROCK, BLOCKS, ID, LAVA, PLACED_AS, SOLID, WATER, harvests
from agentd.worlds.sim.grid import HEIGHT, Cell
from agentd.worlds.sim.survival_world import SurvivalWorld

TASK = "homestead"
MAX_TICKS = 18_000

_NAMES = [
    block.name if block.solid or number in (WATER, LAVA) else "air" for number, block in enumerate(BLOCKS)
]
_Offset = Annotated[int, msgspec.Meta(ge=-verbs.MAX_PLOT_SIDE, le=0)]
_Side = Annotated[int, msgspec.Meta(ge=1, le=2 * verbs.MAX_PLOT_SIDE)]


class _Box(msgspec.Struct):
    corner: tuple[_Offset, _Offset, _Offset]
    """Counted from the cell of the agent's feet."""
    size: tuple[_Side, _Side, _Side]


class HomesteadWorld:
    def __init__(self, survival: SurvivalWorld) -> None:
        self._survival = survival
        self._task = Task(TASK)
        self._plot: Plot | None = None
        self._corner = (0, 0, 0)
        self._scouted: Observation = {}

    def hello(self) -> Capabilities:
        survival = self._survival.hello()
        return msgspec.structs.replace(
            survival,
            tasks=[TASK],
            observations=[*survival.observations, *verbs.OBSERVATIONS],
            actions=[*survival.actions, *verbs.ACTIONS, "corner", "size"],
            build_verbs=[*verbs.FURTHER_VERBS, "scout", "claim"],
        )

    def reset(self, seed: int, task: Task) -> State:
        survival = msgspec.structs.replace(task, name="survival", max_ticks=task.max_ticks or MAX_TICKS)
        self._task = msgspec.structs.replace(self._survival.reset(seed, survival).task, name=TASK)
        self._plot, self._scouted = None, {}
        return self.observe()

    def observe(self) -> State:
        return self._with_site(self._survival.observe(), whole=True)

    def step(self, action: Action) -> State:
        verb, scouted = action.get("build"), {}
        if verb is None or self._survival.observe().done:
            state = self._survival.step(action)
            self._plot = None if action else self._plot
        else:
            if verb == "scout":
                self._plot, scouted = None, self._cut_out(_box(action))[0].view(whole=True)
            elif verb == "claim":
                self._claim(_box(action))
            elif self._plot:
                self._build(self._plot, action)
            state = self._survival.step({})
        self._scouted = scouted
        return self._with_site(state, whole=verb == "claim")

    def close(self) -> None:
        self._survival.close()

    def _with_site(self, state: State, whole: bool) -> State:
        obs = state.obs | self._scouted
        if self._plot:
            # As on any building site, the inventory is not late.
            obs |= self._plot.view(whole) | {"inventory": self._survival.game.inventory.report()[0]}
        return msgspec.structs.replace(state, task=self._task, obs=obs)

    def _cut_out(self, box: _Box) -> tuple[Plot, Cell]:
        body = self._survival.game.body
        x, y, z = (math.floor(body[axis]) + offset for axis, offset in zip("xyz", box.corner, strict=True))
        palette = Palette()
        grid = palette.renumber(self._blocks((x, y, z), box.size), _NAMES)
        pose = -box.corner[0], -box.corner[1], -box.corner[2], round(body["yaw"] / 90) % 4
        return Plot(grid, palette, pose, None), (x, y, z)

    def _blocks(self, corner: Cell, size: Cell) -> rules.Grid:
        terrain, (x, y, z) = self._survival.game.terrain, corner
        blocks = [terrain[x + east, y + up, z + south] for east, up, south in np.ndindex(size)]
        return np.array(blocks, np.uint16).reshape(size)

    def _claim(self, box: _Box) -> None:
        """Only a box in which the building rules hold: dry, on solid ground, with headroom above it."""
        plot, (x, y, z) = self._cut_out(box)
        size_x, size_y, size_z = box.size
        around = self._blocks((x, y - 1, z), (size_x, size_y + 3, size_z))
        fits = SOLID[around[:, 0]].all() and not SOLID[around[:, -2:]].any() and y + size_y < HEIGHT
        clear = not np.isin(around[:, 1:], (WATER, LAVA, BEDROCK)).any()
        feet = plot.pose[:3]
        standing = rules.inside(plot.grid, feet) and rules.floor_under(plot.grid, *feet) == feet[1]
        self._plot = plot if fits and clear and standing else None
        if self._plot:
            self._corner = x, y, z
            self._stand_at(plot.pose)

    def _build(self, plot: Plot, action: Action) -> None:
        game = self._survival.game
        plot.stock = {item: count for item, count in game.inventory.counts.items() if item in ID}
        plot.act(action)
        for *cell, name in plot.changes:
            x, y, z = np.add(self._corner, cell).tolist()
            broken = BLOCKS[game.terrain[x, y, z]]
            game.terrain[x, y, z] = ID[PLACED_AS.get(name, name)]
            game.stations.pop((x, y, z), None)
            if ID[name] != AIR:
                game.inventory.take({name: 1})
            elif broken.drop and broken.chance == 1 and harvests(broken, game.inventory.held):
                game.inventory.add(broken.drop)
        if rules.on_site(plot.grid, plot.pose[0], plot.pose[2]):
            self._stand_at(plot.pose)
        else:
            self._plot = None  # The terrain beyond the plot is not its flat ground, so the agent stays put.

    def _stand_at(self, pose: rules.Pose) -> None:
        body = self._survival.game.body
        body["x"], body["y"], body["z"] = np.add(self._corner, pose[:3]) + (0.5, 0, 0.5)  # noqa: RUF005
        body["yaw"] = (90 * pose[3] + 180) % 360 - 180
        body["vx"] = body["vz"] = body["fallen"] = 0
        body["vy"] = min(body["vy"], 0)


def _box(action: Action) -> _Box:
    try:
        return msgspec.convert(action, _Box)
    except msgspec.ValidationError as error:
        raise WorldError("bad_request", f"{action['build']} takes a box round the agent: {error}") from error
