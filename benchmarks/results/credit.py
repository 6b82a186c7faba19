"""How much of a pickaxe is owed to the learned planners: `python -m benchmarks.results.credit`."""

from collections import Counter
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from agentd.models.provider import Models
from agentd.models.survival.names import MOVES, STRIKE
from agentd.runtime.loop import Episode
from agentd.skills.survival import chop
from agentd.trees.loader import load_tree
from agentd.worlds.sim.survival_world import SurvivalWorld

SEEDS = range(2_200_000, 2_200_050)
PLANNED = ("chop", "craft", "smelt")
"""In every other skill, rules choose the actions."""


def random_move(dice):
    def choose(_model, percept, _planner, barred):
        if percept.aimed and STRIKE not in barred:
            return STRIKE, {}
        return int(dice.choice([move for move in range(len(MOVES)) if move != STRIKE])), {}

    return choose


def report(title, tree):
    spec, world, models, ticks, solved = load_tree(tree), SurvivalWorld(), Models(), Counter(), []
    for seed in SEEDS:
        episode = Episode(spec, world, world.hello(), world.reset(seed, spec.task), models)
        while not episode.result:
            episode.tick()
            ticks.update(name.split()[0] in PLANNED for name in episode.running[-1:])
        solved += [episode.result.ticks] * (episode.result.status == "success")
    share = ticks[False] / ticks.total()
    print(f"| {title} | {len(solved)} | {np.median(solved):,.0f} | {share:.0%} |", flush=True)


def main():
    print(f"| Tree | Successes of {len(SEEDS)} | Median ticks | Ticks outside `chop` and crafting |")
    print("|---|---|---|---|")
    report("Wooden pickaxe", "craft_pickaxe.yaml")
    with patch.object(chop, "choose_move", random_move(np.random.default_rng(0))):
        report("The same, with random chop moves that strike when aimed", "craft_pickaxe.yaml")
    report("Iron pickaxe", "iron_pickaxe.yaml")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
