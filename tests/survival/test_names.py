"""The model goes by the names that it was trained with, whatever the world's and the code's tables are."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

from agentd.models.store import Store
from agentd.models.survival.model import SurvivalModel, names_in, settings_for
from agentd.models.survival.names import MOVES, RELEASED, rearranged
from agentd.skills.survival.chop import choose_move
from agentd.training.job import Context
from agentd.training.survival import trainer
from agentd.training.survival.torch_model import TorchNetwork
from agentd.trees.plugins import leaves
from agentd.worlds import sim
from agentd.worlds.protocol import Task
from agentd.worlds.sim.items import ITEMS, RECIPES, Recipe
from agentd.worlds.sim.survival_world import SurvivalWorld

LAYERS = ("base", "net", "worlds", "models", "skills", "trees", "runtime", "training", "cli")
# In each file: the line before which the tables are changed, and the change.
EDITS = {
    "worlds/survival.py": ("ACTIONS =", "ITEMS, KEYS = ('diamond', *ITEMS[::-1]), KEYS[::-1]"),
    "worlds/sim/items.py": ("STATIONS =", "RECIPES = dict(reversed(RECIPES.items()))"),
    "worlds/sim/blocks.py": ("ID =", "BLOCKS = (BLOCKS[0], *BLOCKS[:0:-1])"),
    "models/survival/names.py": (
        "MAPS =",
        "MASKS = ('diamond', *MASKS[::-1])",
        "RANGE_AT =",
        "TARGETS, FLAGS, HAZARDS = (*TARGETS[::-1], 'diamond'), FLAGS[::-1], HAZARDS[::-1]",
        "STRIKE =",
        "MOVES = (Move('wait'), *MOVES[::-1])",
    ),
}


def with_diamonds():
    recipes = {"diamond_pickaxe": Recipe("nearbyCraft", {"diamond": 3, "stick": 2}), **RECIPES}
    return SurvivalWorld(dict(reversed(recipes.items())), ("diamond_pickaxe", "diamond", *ITEMS[::-1]))


@pytest.fixture(scope="module")
def tensors():
    return Store().read("survival", "shipped").tensors()


@pytest.fixture(scope="module")
def frame():
    return SurvivalWorld().reset(0, Task("forest")).obs["pov"]


@pytest.fixture
def make_diamond_pickaxe(run, tmp_path):
    tree = tmp_path / "diamond.yaml"
    tree.write_text("task: {inventory: {log: 3, diamond: 3}}\ntree: {craft: diamond_pickaxe}")
    return lambda model: run(tree, 0, model=model, world=with_diamonds())


def test_the_released_weights_play_the_same_in_a_world_with_more_items_in_another_order(run):
    usual = run("craft_pickaxe.yaml", 1, {"task.inventory.dirt": 2})
    other = run("craft_pickaxe.yaml", 1, {"task.inventory.diamond": 2}, world=with_diamonds())
    assert (other.status, other.inventory["diamond"], other.ticks) == ("success", 2, usual.ticks)


def test_the_released_weights_play_the_same_once_the_sources_tables_are_edited(run, tmp_path):
    source, copy = Path(sim.__file__).parents[2], tmp_path / "agentd"
    for layer in LAYERS:
        shutil.copytree(source / layer, copy / layer, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "__init__.py").touch()
    for file, edits in EDITS.items():
        text = (copy / file).read_text()
        for before, change in zip(edits[::2], edits[1::2], strict=True):
            assert text.count(f"\n{before}") == 1
            text = text.replace(f"\n{before}", f"\n{change}\n{before}")
        (copy / file).write_text(text)
    program = """
from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.sim.world import Simulator
import json
result = play(load_tree("stone_pickaxe.yaml", {"task.inventory.diamond": 1}), Simulator(), 1, Models())
print(json.dumps([result.status, result.ticks, result.inventory]))
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=tmp_path)
    usual = run("stone_pickaxe.yaml", 1, {"task.inventory.torch": 1})
    assert usual.inventory.pop("torch") == usual.inventory["stone_pickaxe"] == 1
    assert json.loads(printed) == ["success", usual.ticks, usual.inventory | {"diamond": 1}]


def test_a_model_says_which_item_it_lacks(make_diamond_pickaxe, shipped):
    result = make_diamond_pickaxe(shipped)
    assert result.reason == "craft: the survival model in use was not trained with diamond_pickaxe"


def test_an_item_that_the_model_lacks_is_no_obstacle_if_it_is_held(run, tmp_path):
    tree = tmp_path / "held.yaml"
    tree.write_text("task: {inventory: {log: 1, diamond: 1}}\ntree: {craft: {diamond: 1, stick: 4}}")
    assert run(tree, 0, world=with_diamonds()).inventory["stick"] == 4


def test_outputs_are_read_by_the_manifests_names(shipped, tensors, frame):
    tables = ("masks", "flags", "hazards", "moves")
    backwards = RELEASED.changed(**{table: getattr(RELEASED, table)[::-1] for table in tables})
    other = SurvivalModel(tensors, settings_for(backwards))
    was, now = shipped.perceive(frame), other.perceive(frame)
    same = np.testing.assert_allclose
    same(now.mask("trunk"), was.mask("crafting_table"), atol=1e-5)
    same(now.depth, was.depth, rtol=1e-4)
    same(now.hazards["wall"], was.hazards["step"], atol=1e-5)
    same(now.flags["furnace"], was.flags["swimming"], atol=1e-5)
    latents, first, last = was.latent[None], np.array([0]), np.array([len(MOVES) - 1])
    same(other.network.propose(latents)[0], shipped.network.propose(latents)[0, ::-1], atol=1e-4)
    same(other.imagine(latents, first)[0], shipped.imagine(latents, last)[0], atol=1e-4)


def test_a_model_neither_sees_nor_chooses_what_it_was_not_trained_with(
    run, shipped, tensors, frame, tmp_path
):
    best = MOVES[choose_move(shipped, shipped.perceive(frame))[0]].name
    moves = tuple(move for move in RELEASED.moves if move != best)
    fewer = RELEASED.changed(masks=("trunk", "water"), moves=moves)
    model = SurvivalModel(rearranged(tensors, RELEASED, fewer, {}), settings_for(fewer))
    percept = model.perceive(frame)
    assert percept.mask("leaves").max() == 0 < shipped.perceive(frame).mask("leaves").max()
    assert MOVES[choose_move(model, percept)[0]].name != best
    (tree := tmp_path / "mine.yaml").write_text("tree: {mine: coal}")
    assert run(tree, 0, model=model).reason == "mine: the survival model in use was not trained with coal"


@pytest.mark.parametrize(
    ("names", "says"),
    [
        ({"items": ["log"]}, r"inventory.effects has the shape \(19, 20\), but its names need 3"),
        ({"masks": ["trunk"] * 6}, "masks have a name twice"),
        ({"items": "log"}, r"got `str` - at `\$.items`"),
    ],
)
def test_names_that_do_not_fit_the_weights_are_refused(tensors, names, says):
    with pytest.raises((ValueError, msgspec.ValidationError), match=says):
        SurvivalModel(tensors, {"names": names})


def test_training_starts_from_an_earlier_version_by_name(tensors):
    fewer = RELEASED.changed(moves=RELEASED.moves[:0:-1])
    network = TorchNetwork()
    fresh = network.tensors()["layers.policy_out.weight"].copy()
    network.load(rearranged(tensors, RELEASED, fewer, {}), fewer)
    loaded = network.tensors()["layers.policy_out.weight"]
    assert (loaded[0] == fresh[0]).all() and (loaded[1:] == tensors["layers.policy_out.weight"][1:]).all()


@pytest.fixture
def job_in(monkeypatch):
    def job_in(world, episodes):
        monkeypatch.setattr(trainer, "SurvivalWorld", lambda: world)
        torch.manual_seed(0)
        start = Store().read("survival", "shipped")
        return trainer.SurvivalTrainer(
            trainer.Settings(vision=False, episodes=episodes), Context(start=start)
        )

    return job_in


def finished(job):
    while job.advance(0).state == "training":
        pass
    trained = job.result()
    return SurvivalModel(trained.tensors, json.loads(json.dumps(trained.settings)))


def test_fine_tuning_learns_a_new_item_and_keeps_what_it_knew(job_in, make_diamond_pickaxe, run, shipped):
    model = finished(job_in(with_diamonds(), episodes=100))
    assert model.trained_with.items == (*RELEASED.items, "diamond", "diamond_pickaxe")
    assert make_diamond_pickaxe(model).inventory["diamond_pickaxe"] == 1
    assert (model.inventory.renamed(RELEASED).effects == shipped.inventory.effects).all()
    held = {"log": 2, "cobblestone": 8, "iron_ore": 3, "coal": 1}
    assert run("iron_pickaxe.yaml", 0, {"task.inventory": held}, model).status == "success"


@pytest.mark.parametrize("is_released", [False, True])
def test_a_checkpoint_is_read_by_its_own_names(job_in, tmp_path, is_released):
    began_in, resumed_in = (SurvivalWorld(), with_diamonds())[:: 1 if is_released else -1]
    first = job_in(began_in, episodes=20)
    first.advance(0)
    first.save(tmp_path)
    if is_released:
        state = torch.load(tmp_path / "trainer.pt")
        del state["model"]
        torch.save(state, tmp_path / "trainer.pt")
    second = job_in(resumed_in, episodes=20)
    second.restore(tmp_path)
    assert finished(second).trained_with == names_in(first.result().settings)


def test_self_play_adds_no_nodes():
    assert [name for name, leaf in leaves().items() if "agentd.training" in leaf.function.__module__] == []
