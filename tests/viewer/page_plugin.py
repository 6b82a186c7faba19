"""Leaves that give the page something to show."""

import numpy as np

from agentd.skills.registry import skill
from agentd.worlds.blueprints import Blueprint


@skill()
def lay_a_row(agent):
    """A brick on every fourth tick, from the first on."""
    cells = np.zeros(agent.site.grid.shape, np.uint16)
    cells[:100, 0, 1] = 1
    agent.show_blueprint(Blueprint.from_cells(cells, ["air", "bricks"]))
    for _ in range(100):
        yield {"build": "place", "block": "bricks"}
        yield from ({"build": verb} for verb in ("left", "forward", "right"))


@skill()
def explain_much(agent):
    figures = [10234.5, 1234567.891, 0.99999, np.float32(0.1), 100_000 / 3]
    agent.explain(**{f"x{index}": figure for index, figure in enumerate(figures)})
    agent.explain(scores={f"move {n}": n for n in range(30)}, story="and so on " * 50 + "to the end")
    agent.explain(blueprint={"name": "hut"})
    yield {}


for number in range(12):

    def chore(agent):
        yield {}

    chore.__name__ = f"chore_{number}"
    skill()(chore)
