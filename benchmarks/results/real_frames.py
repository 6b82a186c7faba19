"""Scores the shipped survival model on labelled frames of real MineRL play."""

import csv
import os
from pathlib import Path
from statistics import mean

import numpy as np

from agentd.models.store import Store
from agentd.models.survival.names import MOVES
from agentd.skills.survival.chop import choose_move
from benchmarks.figure import Figure


def score(folder: Path) -> list[Figure]:
    model = Store().load("survival", "shipped")
    with (folder / "labels.csv").open() as file:
        labels = list(csv.DictReader(file))
    percepts = [model.perceive(frame) for frame in np.load(folder / "frames.npz")["frames"]]

    def share(test, column, *values):
        return 100 * mean(
            bool(test(seen, row["label"]))
            for seen, row in zip(percepts, labels, strict=True)
            if row[column] in values
        )

    def right_side(seen, label):
        return seen.trunk_column is not None and (seen.trunk_column < 32) == (label == "left")

    def right_move(seen, label):
        move = MOVES[choose_move(model, seen)[0]]
        return move.keys if label == "aimed" else move.yaw * (1 if label == "right" else -1) > 0

    return [
        Figure(
            "aimed, on aimed frames", share(lambda seen, _: seen.aimed, "label", "aimed"), "%", at_least=90
        ),
        Figure(
            "aimed, on treeless frames", share(lambda seen, _: seen.aimed, "label", "none"), "%", at_most=10
        ),
        Figure("trunk on the correct side", share(right_side, "label", "left", "right"), "%", at_least=90),
        Figure(
            "no trunk, on treeless frames",
            share(lambda seen, _: seen.trunk_column is None, "label", "none"),
            "%",
            at_least=80,
        ),
        Figure("water found", share(lambda seen, _: seen.water_ahead, "water", "1"), "%", at_least=85),
        Figure(
            "false alarms of water", share(lambda seen, _: seen.water_ahead, "water", "0"), "%", at_most=5
        ),
        Figure(
            "first chop move agrees", share(right_move, "label", "aimed", "left", "right"), "%", at_least=85
        ),
    ]


if __name__ == "__main__":
    for figure in score(Path(os.environ["AGENTD_TEST_DATA"]) / "real-frames"):
        print(figure.row())
