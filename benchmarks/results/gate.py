"""How often the gate refuses, when its rule is run on episodes drawn from the shipped survival model's own.

Each side's episodes are drawn apart, so pairing by seed helps the rule less here than in a real gate.
"""

import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

from agentd.models.package import ModelVersion
from agentd.models.store import SHIPPED, Store
from agentd.training.evaluation import EpisodeRow
from agentd.training.gate import GateRunner, GateTree
from agentd.training.gate_rule import SEED_COUNTS, assess
from agentd.training.job import Gate
from agentd.training.workers import cores, open_workers

SEEDS = range(6_000_000, 6_000_100)
GATES = 2000


def failing(share: float) -> Callable[[EpisodeRow], EpisodeRow]:
    return lambda row: replace(row, status="failure") if random.random() < share else row


def slower(times: float) -> Callable[[EpisodeRow], EpisodeRow]:
    return lambda row: replace(row, ticks=round(row.ticks * times))


HARMS = {
    "fails in all of its successes": failing(1),
    "fails in half": failing(0.5),
    "fails in a quarter": failing(0.25),
    "fails in a tenth": failing(0.1),
    "2 times as slow": slower(2),
    "1.5 times as slow": slower(1.5),
}


def gate(
    tree: GateTree, rows: list[EpisodeRow], harm: Callable[[EpisodeRow], EpisodeRow] = lambda row: row
) -> tuple[bool, int]:
    """Whether this tree refuses the candidate, and after how many seeds."""
    pairs = [(harm(random.choice(rows)), random.choice(rows)) for _ in range(SEED_COUNTS[-1])]
    for count in SEED_COUNTS:
        found = {assess(pairs[:count], measure, count == SEED_COUNTS[-1]) for measure in tree.measures}
        if "worse" in found or "unsure" not in found:
            break
    return "worse" in found, count


def main(folder: Path) -> None:
    store = Store()
    shipped = ModelVersion(SHIPPED, store.read("survival", SHIPPED))
    with open_workers(cores()) as workers:
        runner = GateRunner(Gate(tree="craft_pickaxe.yaml", margin=None), "survival", store, {})
        played = {tree: runner.play(tree, [shipped], SEEDS, folder, workers)[0] for tree in runner.trees}
    random.seed(0)
    equals = [[gate(tree, rows) for tree, rows in played.items()] for _ in range(GATES)]
    print(f"An equal is refused in {fmean(any(no for no, _ in each) for each in equals):.1%} of gates")
    for number, (tree, rows) in enumerate(played.items()):
        print(f"{tree.title}, on {fmean(each[number][1] for each in equals):.0f} seeds for an equal")
        for name, harm in HARMS.items():
            print(f"  {name}: refused in {fmean(gate(tree, rows, harm)[0] for _ in range(GATES)):.0%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
