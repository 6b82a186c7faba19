"""The floor-plan results in docs/building.md: `python -m benchmarks.results.floor_plans --help`."""

import os
import tempfile
from collections import Counter
from pathlib import Path

import cyclopts
import numpy as np

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.training.builder.lessons import FIRST_SEED, distinct_plans
from agentd.trees.loader import load_tree
from agentd.worlds.blueprints import Blueprint, save_schem
from agentd.worlds.building.kernels.rules import Grid
from agentd.worlds.building.world import BuildingWorld


def main(
    *policies: str,
    plans: int = 200,
    side: int = 16,
    materials: int = 1,
    place_depth: int = 4,
    seed: int = FIRST_SEED,
) -> None:
    """Build floor plans with the current builder model, in a world that has only the four basic verbs.

    With the default side and materials, the plans in $AGENTD_TEST_DATA/floor-plans are built too.
    """
    sets = {"fresh": distinct_plans(plans, seed, (side, 8, side), materials)}
    if (side, materials, seed) == (16, 1, FIRST_SEED) and (data := os.environ.get("AGENTD_TEST_DATA")):
        sets["published"] = [np.load(path) for path in sorted(Path(data).glob("floor-plans/*.npy"))]
    for policy in policies:
        for name, grids in sets.items():
            total = _totals(grids, policy, BuildingWorld(place_depth, further_verbs=()))
            print(
                f"{policy}, {name}: finished {total['finished']}/{len(grids)},",
                f"placed {total['exact'] / total['blocks']:.2%},",
                f"{total['wrong']} wrong,",
                f"{total['ticks'] / max(total['exact'], 1):.3f} actions per block,",
                f"{total['placed_by_dqn'] / total['blocks']:.2%} by the DQN",
            )


def _totals(grids: list[Grid], policy: str, world: BuildingWorld) -> Counter[str]:
    total: Counter[str] = Counter()
    models = Models()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "plan.schem"
        for grid in grids:
            save_schem(Blueprint.from_cells(grid, ["air", *(f"block_{n}" for n in range(grid.max()))]), path)
            result = play(
                load_tree("build.yaml", {"blueprint": str(path), "policy": policy}), world, 0, models
            )
            total.update({key: result.details[key] for key in ("exact", "blocks", "wrong", "placed_by_dqn")})
            total.update(finished=int(result.status == "success"), ticks=result.ticks)
    return total


if __name__ == "__main__":
    cyclopts.run(main)
