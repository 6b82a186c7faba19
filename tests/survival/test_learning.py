import numpy as np
import pytest
import torch

from agentd.models.survival.moves import MOVES, STRIKE
from agentd.training.survival.demo_moves import stretches
from agentd.training.survival.examples import NO_MOVE
from agentd.training.survival.kernels.teacher import MOVE_TABLE, NO_LOG, moves_to_log
from agentd.training.survival.torch_network import TorchNetwork
from agentd.training.survival.vision import VisionLearner
from support.commands import agentd, agentd_json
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
    found = list(stretches(actions, np.zeros(len(actions))))
    assert [(part.start, part.end) for part in found] == [(0, 2), (2, 9), (9, 12), (12, 72)]
    assert [MOVES[part.move].name for part in found[:2]] == ["turn +7", "walk -12"]
    assert [part.move for part in found[2:]] == [NO_MOVE, STRIKE]


def test_the_visual_model_learns_from_nothing():
    torch.manual_seed(0)
    learner = VisionLearner(TorchNetwork(), np.random.default_rng(0), 3e-3)
    rows = [learner.learn(0.1) for _ in range(80)]
    for term in ("maps", "shaping", "foresight", "variance"):
        assert np.mean([row[term] for row in rows[-10:]]) < 0.75 * np.mean([row[term] for row in rows[:5]])


def test_fine_tuning_on_recordings_reports_and_keeps_the_perception(tmp_path):
    demos = tmp_path / "demos"
    agentd(
        "eval",
        "--tree",
        "chop_trees.yaml",
        "--set",
        "logs=4",
        "--seeds",
        "0:2",
        "--workers",
        1,
        "--record",
        demos,
    )
    job = ("--from", "shipped", "--demos", demos, "--steps", 1, "--set", "learning_rate=1e-4", "--threads", 1)
    scores = agentd_json("train", "survival", *job, "--no-gate")["scores"]
    assert 0 <= scores["unmapped_actions"] < 0.3
    assert scores["prediction_copy_ratio"] < 1 < scores["wrong_action_error_ratio"]
    assert scores["effective_rank"] > 10
    assert (
        agentd_json("eval", "--tree", "chop_trees.yaml", "--set", "logs=2", "--seeds", "5:7")["successes"]
        == 2
    )
