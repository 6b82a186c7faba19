"""Building goes by what a world declares, and the builder's model by the names that it was trained with."""

import msgspec
import numpy as np
import pytest

from agentd.base.errors import InputError
from agentd.models.builder.model import BuilderModel
from agentd.models.store import publish
from agentd.training.builder.settings import Settings
from agentd.training.builder.trainer import BuilderTrainer
from agentd.training.job import Context
from agentd.trees.checks import task_for
from agentd.trees.loader import load_tree
from agentd.worlds.building.kernels import batch
from agentd.worlds.building.kernels.batch import Senses
from agentd.worlds.building.world import BuildingWorld
from agentd.worlds.sim.tasks import HELLO
from support.building import NAMES, blocks_of, saved, tree
from support.commands import agentd_json
from support.plain_building_world import PlainWorld, listening

HOMESTEAD = HELLO.for_task("homestead")
WALKING = {"pov", "camera", "forward", "jump"}
CLAIMING = WALKING | {"grid", "pose", "claims", "yaw", "build", "corner", "size", "name"}


def homestead(**declared):
    return msgspec.structs.replace(HOMESTEAD, **declared)


def one_node(tmp_path, node):
    (tmp_path / "tree.yaml").write_text(f"task: {{name: homestead}}\ntree: {node}")
    return load_tree(tmp_path / "tree.yaml")


@pytest.mark.parametrize(
    ("node", "keys"),
    [
        ("{survey: hut.yaml}", {"grid", "pose"}),
        ("built", {"grid", "pose"}),
        ("build_with_dqn", {"grid", "pose", "build", "block"}),
        ("build_with_planner", {"grid", "pose", "build", "block"}),
        ("level_site", {"grid", "pose", "build", "block", "pitch"}),
        ("clear_site", {"grid", "pose", "build", "block", "pitch"}),
        ("{ready_to_build: hut.yaml}", {"inventory", "claims"}),
        ("clear_of_builds", {"claims", "yaw"}),
        ("move_on", WALKING),
        ("{claim_site: hut.yaml}", CLAIMING),
        ("leave_build", CLAIMING | {"left", "right", "attack"}),
    ],
)
def test_a_world_is_refused_for_just_the_keys_that_a_node_uses(tmp_path, node, keys):
    spec, refused = one_node(tmp_path, node), set()
    for key in {*HOMESTEAD.observations, *HOMESTEAD.actions}:
        try:
            task_for(spec, homestead(task_lacks={"homestead": [key]}))
        except InputError as refusal:
            assert f"needs {key}," in str(refusal)
            refused.add(key)
    assert refused == keys


@pytest.mark.parametrize(
    ("node", "verb"),
    [
        ("level_site", "break"),
        ("clear_site", "pillar"),
        ("{claim_site: hut.yaml}", "scout"),
        ("leave_build", "step_back"),
    ],
)
def test_a_world_without_a_verb_that_a_node_sends_is_refused(tmp_path, node, verb):
    world = homestead(build_verbs=[each for each in HOMESTEAD.build_verbs if each != verb])
    with pytest.raises(InputError, match=f"lacks the build verbs {verb} "):
        task_for(one_node(tmp_path, node), world)


def test_a_building_task_may_have_any_name(tmp_path):
    cells, world = np.ones((2, 1, 2), int), PlainWorld(task="masonry")
    with listening(world) as endpoint:
        settings = ["--set", f"blueprint={saved(cells, tmp_path)}", "--set", "task.name=masonry"]
        result = agentd_json("--tree", "build.yaml", "--world", endpoint, *settings)
    assert (result["status"], world.blocks) == ("success", blocks_of(cells, NAMES))


def test_the_building_world_declares_the_simulators_revision():
    assert BuildingWorld().hello().revision == HELLO.for_task("build").revision is not None


def test_a_blueprint_is_made_of_the_items_that_the_world_declares(tmp_path):
    names = ("air", "bricks", "oak_planks")
    spec = tree("gather_and_build.yaml", blueprint=str(saved([[[1, 2]]], tmp_path, names)))
    task_for(spec, homestead(items=["log", "bricks", "planks"]))
    task_for(spec, homestead(items=["log", "bricks", "oak_planks"]))
    with pytest.raises(InputError, match="bricks, which is no item here"):
        task_for(spec, HOMESTEAD)
    with pytest.raises(InputError, match="oak_planks, which is no item here"):
        task_for(spec, homestead(items=["log", "bricks"]))


@pytest.fixture(scope="module")
def trained():
    result = BuilderTrainer(Settings(senses=Senses(block_types=2, attack=True)), Context()).result()
    return {key: tensor.numpy() for key, tensor in result.tensors.items()}, result.settings


def values_of(tensors, settings):
    model = BuilderModel(tensors, settings)
    return model.values(np.random.default_rng(0).integers(2, size=model.senses.size, dtype=np.uint8))


def test_a_model_that_was_trained_in_another_order_gives_the_same_values(trained):
    tensors, settings = trained
    names = settings["names"]
    assert list(names["verbs"]) == ["forward", "left", "right", "place_1", "place_2", "break"]
    by_bin = tensors["stacks.coarse.0.weight"].reshape(160, -1, len(names["map"]))
    rolled = tensors | {
        "convolutions.0.weight": np.roll(tensors["convolutions.0.weight"], 1, axis=1),
        "stacks.coarse.0.weight": np.roll(by_bin, 1, axis=2).reshape(160, -1),
        "stacks.advantage.1.weight": np.roll(tensors["stacks.advantage.1.weight"], 1, axis=0),
        "stacks.advantage.1.bias": np.roll(tensors["stacks.advantage.1.bias"], 1),
    }
    rolled_names = {kind: np.roll(each, 1).tolist() for kind, each in names.items()}
    assert np.allclose(values_of(rolled, settings | {"names": rolled_names}), values_of(*trained), atol=1e-6)


def test_a_manifest_without_names_means_the_released_order_whatever_todays_is(trained, monkeypatch):
    tensors, settings = trained
    unnamed, before = settings | {"names": None}, values_of(*trained)
    assert np.array_equal(values_of(tensors, unnamed), before)
    monkeypatch.setattr(batch, "NAMES", msgspec.structs.replace(batch.NAMES, verbs=batch.NAMES.verbs[::-1]))
    assert np.array_equal(values_of(tensors, unnamed), before[[5, 3, 4, 2, 1, 0]])


def test_a_model_with_a_verb_that_agentd_lacks_is_refused(trained):
    tensors, settings = trained
    names = settings["names"] | {"verbs": ["fly", *settings["names"]["verbs"][1:]]}
    with pytest.raises(InputError, match=r"trained with fly, left.*agentd has forward, left"):
        publish("builder", tensors, settings=settings | {"names": names})
