"""Builds by search: with the basic verbs as far as they go, and then with scaffolding."""

from collections.abc import Generator

import numpy as np

from agentd.skills.building.project import Project, lowest_first
from agentd.skills.building.sweep import Sweep
from agentd.skills.building.works import Works
from agentd.skills.registry import Failed, Steps
from agentd.worlds.building.kernels.rules import PLACE
from agentd.worlds.protocol import Action

_MOST_STINTS = 100
"""Each stint rehearses all that is left, so on a large build stints grow longer, not more numerous."""


def build(works: Works, stint: int | None) -> Steps:
    project = works.project
    project.start_work("planner")
    if (yield from _stack(works, stint)):
        return
    if not project.done and project.agent.world.can_scaffold:
        works.forget_footing()
        yield from Sweep(project).run()
    if not project.done:
        raise Failed(_why_unfinished(project))


def clear(works: Works) -> Steps:
    works.project.start_work("planner")
    works.forget_footing()
    yield from Sweep(works.project).clear()


def _stack(works: Works, stint: int | None) -> Generator[Action, None, bool]:
    """True if it stopped because the stint was over."""
    project, site = works.project, works.project.site
    laid = 0
    while True:
        stacker = works.footing.stacker
        # Only a careful plan leaves a site on which the DQN's moves can still be checked.
        plan = (stacker.careful if stint else stacker.quick)(site.grid, site.pose)
        enough = stint and max(stint, np.count_nonzero(stacker.cells) // _MOST_STINTS)
        project.agent.explain(planned_actions=len(plan.verbs))
        for verb in plan.verbs.tolist():
            if not (yield from project.perform(verb)):
                break
            laid += verb == PLACE
            if enough and laid >= enough:
                return True
        else:
            return False


def _why_unfinished(project: Project) -> str:
    project.agent.results["missing"] = missing = project.shortfall()
    if missing:
        return "short of materials: " + ", ".join(f"{count} {item}" for item, count in missing.items())
    if obstruction := project.obstruction():
        return obstruction
    grid, names = project.site.grid, project.site.palette.names
    cell = tuple(lowest_first((grid != project.target) & ((grid != 0) | (project.wanted != 0)))[0].tolist())
    job = f"remove the {names[grid[cell]]}" if grid[cell] else f"place the {names[project.target[cell]]}"
    if not project.agent.world.can_scaffold:
        return f"this world's four verbs cannot {job} at {cell}"
    if project.stock() is not None:
        return f"short of scaffolding: it takes more spare blocks to {job} at {cell}"
    return f"found no way to {job} at {cell}"
