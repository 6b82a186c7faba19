"""Evaluations, gates and demonstrations in a world that has none of MineRL's names or measures."""

import numpy as np
import pytest

from agentd.base.errors import InputError
from agentd.models.store import Store
from agentd.training.config import load_config
from agentd.training.demos.reader import Demos
from agentd.training.runner import folder_for, train
from support.commands import agentd, agentd_json
from support.dials import publish_dial
from support.orchard import Orchard
from support.serving import served

BREWING = """
task: harvest
tree: [{act: {brew: cider, shake: 2}, until: {has: {cider: 3}}}]
"""


@pytest.fixture
def orchard():
    frame = np.zeros((96, 128, 3), np.uint8)
    frame[:, 96:] = 255
    world = Orchard(observed=lambda tick: {"pov": frame})
    with served(world) as world.endpoint:
        yield world


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "tree.yaml"


def test_a_tree_is_evaluated_and_recorded_with_the_worlds_own_items_keys_and_frame(orchard, tree, tmp_path):
    tree.write_text(BREWING)
    options = ("--world", orchard.endpoint, "--seeds", "0:2", "--record", tmp_path / "demos")
    report = agentd_json("eval", "--tree", tree, *options)
    assert (report["successes"], report["mean_inventory"]) == (2, {"cider": 3, "pear": 6})
    chunk, _ = Demos(tmp_path / "demos", ["cider", "pear"], (96, 128)).chunks()
    assert chunk.actions == [{"brew": "cider", "shake": 2}] * 3
    assert chunk.inventories.tolist() == [[count, 2 * count] for count in range(4)]
    assert (chunk.frames[0, -1, :, 0] > 127).tolist() == [False] * 96 + [True] * 32
    assert next(Demos(tmp_path / "demos").chunks()).frames.shape == (4, 64, 64, 3)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("{cider: 3}", "{cidr: 3}", "did you mean 'cider'"),
        ("shake", "shak", "did you mean 'shake'"),
        ("harvest", "harvst", "did you mean 'harvest'"),
        ("harvest", "doze", "--record needs frames, and 'orchard' has none in the task 'doze'"),
    ],
)
def test_an_evaluation_refuses_before_any_reset(orchard, tree, tmp_path, right, wrong, message):
    tree.write_text(BREWING.replace(right, wrong))
    options = ("--world", orchard.endpoint, "--workers", 2, "--record", tmp_path / "demos")
    assert message in agentd("eval", "--tree", tree, *options, status=2).stderr
    assert orchard.resets == 0


def job_with_gate(tree, **gate):
    assignments = {f"gate.{key}": str(value) for key, value in {"tree": tree, **gate}.items()}
    config = load_config("dial", None, {"threads": 1, "steps": 9}, assignments)
    return train(config, folder_for(config), {})


@pytest.mark.parametrize(("measure", "mean"), [("pear", 3), ("cider", 0)])
def test_a_gate_measures_any_item_that_its_world_declares(orchard, tree, measure, mean):
    tree.write_text("task: harvest\ntree: [reach, {act: {shake: 1, ticks: 3}}]")
    publish_dial(0.99)
    scores = job_with_gate(tree, world=orchard.endpoint, measure=measure).scores["gate"]
    assert (scores["candidate"], scores["current"]) == (mean, mean)


def test_a_typo_in_a_gates_tree_is_refused_before_training(orchard, tree, home):
    tree.write_text("task: harvest\ntree: [reach, {has: cidr}]")
    with pytest.raises(InputError, match=r"gate cannot be played: .*tree.yaml:2:.*did you mean 'cider'"):
        job_with_gate(tree, world=orchard.endpoint)
    tree.write_text("tree: [reach, {has: plank}]")
    with pytest.raises(InputError, match=r"gate cannot be played: .*tree.yaml:1:.*did you mean 'planks'"):
        job_with_gate(tree)
    assert (orchard.resets, list(home.glob("jobs/*")), Store().versions("dial")) == (0, [], [])
