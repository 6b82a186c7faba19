"""The part of a build that the four basic verbs can do, which the DQN and the stacking planner share."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import InputError
from agentd.skills.building.project import Project, lowest_first
from agentd.skills.building.stacker import Stacker, first_overhang, grounded
from agentd.worlds.building.kernels.rules import Grid


class Footing:
    """Valid until the project's next surprise."""

    def __init__(self, project: Project) -> None:
        self._site, self._world = project.site, project.agent.world
        self.surprises = project.surprises
        grid, goal = project.site.grid, project.affordable(reclaim=False)
        self.cells = grounded((goal != 0) & ((grid == 0) | (grid == goal)))
        top = first_overhang((goal != 0) & ~self.cells & (project.wanted != 0))
        if top is not None and self._world.can_scaffold:
            laid = (grid != 0) & (project.wanted == grid)
            # Levelling may have left a block aloft before any wall was begun.
            scaffolding_began = laid[:, top:].any() and grid[:, 0][self.cells[:, 0]].all()
            self.cells[:, 0 if scaffolding_began else top :] = False
        self.goal: Grid = goal * self.cells

    @cached_property
    def stacker(self) -> Stacker:
        return Stacker(self.cells, self._site.grid, self._site.pose, self._world.place_depth)


def check_stackable(wanted: NDArray[np.bool_], place_depth: int, origin: tuple[int, int, int]) -> None:
    """Refuse what the basic verbs cannot build on an empty site. The message counts cells from `origin`."""

    def refuse(cells: NDArray[np.bool_], why: str) -> None:
        if cells.any():
            cell = tuple((lowest_first(cells)[0] - origin).tolist())
            raise InputError(f"this world's four verbs cannot build the blueprint: the block at {cell} {why}")

    refuse(wanted & ~grounded(wanted), "has air beneath it, and blocks only stack from the ground up")
    tops = np.pad(wanted.sum(axis=1), 1, constant_values=-1)
    beside = np.max([tops[:-2, 1:-1], tops[2:, 1:-1], tops[1:-1, :-2], tops[1:-1, 2:]], axis=0)
    out_of_reach = np.arange(wanted.shape[1])[:, None] > beside[:, None]
    refuse(wanted & out_of_reach, "has no column beside it that is high enough to stand on")
    stacker = Stacker(wanted, np.zeros(wanted.shape, np.uint16), (0, 0, 0, 0), place_depth)
    refuse(wanted & ~stacker.cells, "was out of reach in every order that the planner tried")
