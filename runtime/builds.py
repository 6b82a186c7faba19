"""What stands in a world is its user's work. Nothing that agentd does resets it without saving it first."""

import os
from pathlib import Path

import structlog

from agentd.base.errors import InputError
from agentd.base.files import digest, home, numbered, write_durably
from agentd.models.provider import Models
from agentd.skills.agent import Agent
from agentd.worlds.building.site import ObservedSite, plots_in
from agentd.worlds.protocol import State, Task
from agentd.worlds.wire.client import RemoteWorld

TRIAL = "eval"
"""Begins the names of the episodes that nobody wants to keep."""

log = structlog.get_logger()


class TrialWorld(RemoteWorld):
    """For evaluation, self-play and `replay verify`, which reset a world often but wipe only their own."""

    def reset(self, seed: int, task: Task) -> State:
        if self.episode_prefix != TRIAL:
            self.take_over()
        return super().reset(seed, task)

    def take_over(self) -> None:
        """Become the world's owner, and save any build that an earlier one has left."""
        hello, state = self.hello(), self.claim()
        if state and not str(self.episode).startswith(TRIAL):
            make_way(Agent(state, hello, Models()), "use another world, or play a tree in it with --fresh")
        self.episode_prefix = TRIAL


def holds_build(agent: Agent | None) -> bool:
    """Blocks stand on the site, or on a plot that the agent has left."""
    return bool(agent and (plots_in(agent.obs) or ("pose" in agent.obs and agent.site.grid.any())))


def holds_plots(agent: Agent, out_of_sight: bool = False) -> bool:
    """A world shows the blocks only of the plot that is held."""
    return any(
        plot["placed"] and not (out_of_sight and plot["held"]) for plot in plots_in(agent.obs).values()
    )


def make_way(agent: Agent, advice: str, is_in_work: bool = False) -> None:
    """Save any build that a reset is about to wipe. Refuses if it is in work, or cannot be saved whole."""
    if not holds_build(agent):
        return
    if is_in_work:
        raise InputError(f"the world holds a build of another job, or of an episode that has ended; {advice}")
    if holds_plots(agent, out_of_sight=True):
        raise InputError(f"the world holds a hut that it no longer shows, so it cannot be saved; {advice}")
    if "pose" in agent.obs:
        try:
            path = _save(agent.site)
        except (OSError, InputError) as error:
            raise InputError(f"the world's build cannot be saved ({error}); {advice}") from error
        log.warning("a new episode wipes the world's last build, which has been saved", file=str(path))


def _save(site: ObservedSite) -> Path:
    """The same build is kept once. A file that has been changed since is the user's."""
    from agentd.worlds.blueprints.blueprint import Blueprint
    from agentd.worlds.blueprints.files import schem_of

    build = Blueprint.from_cells(site.grid, site.palette.names)
    data, stems = schem_of(build), numbered(home("builds") / digest(build.to_data()))
    paths = (stem.with_suffix(".schem") for stem in stems)
    path = next(
        each for each in paths if not os.path.lexists(each) or (each.is_file() and each.read_bytes() == data)
    )
    write_durably(path, data)
    return path
