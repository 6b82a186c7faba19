import csv

import numpy as np
import pytest
import torch

from agentd.models.store import Store
from agentd.models.survival.names import MOVES, STRIKE
from agentd.training.survival.demonstrations import recorded_moves
from agentd.training.survival.examples import NO_MOVE
from agentd.training.survival.teacher import MOVE_TABLE, NO_LOG, moves_to_log
from agentd.training.survival.torch_model import TorchNetwork
from agentd.training.survival.vision import VisionLearner
from agentd.worlds.protocol import Task
from agentd.worlds.sim.survival_world import SurvivalWorld
from benchmarks.results.new_look import record
from support.commands import agentd_json
from support.stage import Stage


@pytest.mark.parametrize(
    ("cell", "best"), [((0, 2), "strike"), ((0, 9), "walk +0"), ((-2, 2), "turn +45"), ((0, -2), None)]
)
def test_the_teacher_heads_only_for_logs_in_view(cell, best):
    stage = Stage()
    stage[cell[0], 0, cell[1]] = stage[cell[0], 1, cell[1]] = "oak_log"
    stage.step()
    camera, after = stage.world.camera, np.zeros(len(MOVES), np.float32)
    now = moves_to_log(
        stage.game.bodies, stage.game.terrain.grid, 130.0, camera.seen, camera.depth, MOVE_TABLE, after
    )
    assert (MOVES[after.argmin()].name if now < NO_LOG else None) == best


def test_a_players_ticks_become_moves():
    actions = (
        [{"camera": [0, 2.5]}] * 2
        + [{"forward": 1, "camera": [0, -2]}] * 7
        + [{"left": 1}] * 3
        + [{"attack": 1}] * 60
    )
    found = list(recorded_moves(actions, np.zeros(len(actions))))
    assert [(part.start, part.end) for part in found] == [(0, 2), (2, 9), (9, 12), (12, 72)]
    assert [MOVES[part.move].name for part in found[:2]] == ["turn +7", "walk -12"]
    assert [part.move for part in found[2:]] == [NO_MOVE, STRIKE]


def test_the_visual_model_learns_from_nothing():
    torch.manual_seed(0)
    learner = VisionLearner(TorchNetwork(), np.random.default_rng(0), 3e-3)
    rows = [learner.learn(0.1) for _ in range(80)]
    for term in ("maps", "shaping", "foresight", "variance"):
        assert np.mean([row[term] for row in rows[-10:]]) < 0.75 * np.mean([row[term] for row in rows[:5]])


def test_fine_tuning_on_recordings_learns_from_them_and_keeps_the_perception(run, shipped, tmp_path):
    demos, out = tmp_path / "demos", tmp_path / "job"
    record(demos, episodes=3)
    job = ("--from", "shipped", "--demos", demos, "--out", out, "--steps", 3, "--set", "inventory=false")
    report = agentd_json("train", "survival", *job, "--threads", 1, "--no-gate")
    scores, tuned = report["scores"], Store().load("survival", report["published"])

    frames = [SurvivalWorld().reset(seed, Task("forest")).obs["pov"] for seed in range(5, 9)]
    was, now = (
        np.array([model.perceive(each).mask("trunk") for each in frames]) for model in (shipped, tuned)
    )
    assert abs(now - was).sum() < 0.5 * was.sum()
    first, *_, last = csv.DictReader((out / "metrics.csv").read_text().splitlines())
    for term in ("demo_shaping", "demo_policy", "demo_target"):
        assert float(last[term]) < 0.75 * float(first[term])
    for term in ("maps", "target", "range", "hazards"):
        assert float(last[term]) < 1.25 * float(first[term])
    assert 0 <= scores["unmapped_actions"] < 0.3
    assert scores["prediction_copy_ratio"] < 1 < scores["wrong_action_error_ratio"]
    assert scores["effective_rank"] > 10
    for seed in (5, 6):
        assert run("chop_trees.yaml", seed, {"logs": 2}, tuned).status == "success"
