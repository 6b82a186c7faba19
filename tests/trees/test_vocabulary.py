"""A tree's names are the world's, whether they are checked as the file loads or just before the reset."""

import msgspec
import pytest

from agentd.base.errors import InputError
from agentd.models.provider import Models
from agentd.runtime.daemon.prepared_tree import PreparedTree
from agentd.runtime.loop import play
from agentd.trees.checks import task_for
from agentd.trees.plugins import calls_of, load_plugin_source
from agentd.worlds.protocol import Capabilities, Task
from agentd.worlds.sim.tasks import HELLO
from support.commands import agentd, agentd_json
from support.serving import served
from support.tiny_world import TinyWorld
from support.trees import spec_of

ORCHARD = msgspec.convert(
    {
        "version": 1,
        "name": "orchard",
        "tasks": ["harvest", "stroll", "survival"],
        "observations": ["inventory"],
        "actions": ["forward", "shake", "eat"],
        "items": ["apple", "Pear"],
        "commands": {"eat": ["apple", "2"]},
        "by_task": {"stroll": {"actions": ["forward"], "items": ["flower"]}},
    },
    Capabilities,
)
BASKET = """
import msgspec
from agentd.skills.registry import Item, condition

class Basket(msgspec.Struct):
    fruit: list[Item]

@condition()
def packed(agent, basket: Basket):
    return True
"""


@pytest.mark.parametrize("known_at_load", [ORCHARD, None])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("task: harvst\ntree: wait", "did you mean 'harvest'"),
        ("task: {name: harvest, inventory: {aple: 1}}\ntree: wait", "did you mean 'apple'"),
        ("task: harvest\ntree: {has: aple}", r"yaml:2:\d+: has: .*did you mean 'apple'"),
        ("task: harvest\ntree: {act: {shaek: 1}}", "did you mean 'shake'"),
        ("task: harvest\ntree: {act: {row: 1}}", "expected one of: eat, forward, shake$"),
        ("task: harvest\ntree: {act: {eat: aple}}", "did you mean 'apple'"),
        ("task: harvest\ntree: {act: {jump: 1}}", "act needs jump"),
        ("task: harvest\ntree: {packed: {fruit: [apple, plum]}}", "unknown name 'plum'"),
        ("task: stroll\ntree: {has: apple}", "expected one of: flower"),
        ("task: survival\ntree: {has: log}", "unknown name 'log'"),
    ],
)
def test_a_name_that_the_task_lacks_is_refused(tmp_path, known_at_load, text, words):
    load_plugin_source("basket.py", BASKET)
    with pytest.raises(InputError, match=words):
        task_for(spec_of(tmp_path, text, world=known_at_load), ORCHARD)


@pytest.mark.parametrize("known_at_load", [ORCHARD, None])
def test_another_letter_case_comes_out_as_the_world_spells_it(tmp_path, known_at_load):
    text = "task: {name: HARVEST, inventory: {Apple: 1}}\n"
    text += "tree: [{has: pear}, {act: {eat: APPLE, forward: yes}}]"
    spec = spec_of(tmp_path, text, world=known_at_load)
    assert task_for(spec, ORCHARD) == Task("harvest", inventory={"apple": 1})
    has, act = calls_of(spec, ORCHARD.for_task("harvest")).values()
    assert (has.arguments["items"], act.arguments["keys"]) == ("Pear", {"eat": "apple", "forward": True})


@pytest.mark.parametrize("known_at_load", [ORCHARD, None])
def test_a_choice_may_look_like_a_number(tmp_path, known_at_load):
    spec = spec_of(tmp_path, "task: harvest\ntree: {act: {eat: 2}}", world=known_at_load)
    assert calls_of(spec, ORCHARD.for_task("harvest"))[0].arguments["keys"] == {"eat": "2"}


def test_a_wrong_build_verb_is_refused(tmp_path):
    with pytest.raises(InputError, match="did you mean 'place'"):
        spec_of(tmp_path, "task: build\ntree: {act: {build: plce}}")


@pytest.mark.parametrize(("commands", "sent"), [({"craft": ["planks"]}, []), ({}, [{"craft": "plank"}])])
def test_a_choice_is_held_to_a_list_only_if_the_world_gave_one(tmp_path, commands, sent):
    world = TinyWorld()
    world.hello = lambda: msgspec.structs.replace(TinyWorld().hello(), commands=commands)
    result = play(spec_of(tmp_path, "tree: {act: {other: {craft: plank}}}"), world, 0, Models())
    assert world.applied == sent and ("did you mean 'planks'" in result.reason) == (not sent)


@pytest.mark.parametrize(
    ("world", "text", "current", "fits"),
    [
        (ORCHARD, "task: harvest\ntree: {act: {forward: 1}}", "stroll", True),
        (ORCHARD, "task: harvest\ntree: {act: {shake: 1}}", "stroll", False),
        (ORCHARD, "task: harvest\ntree: {has: apple}", "stroll", False),
        (HELLO, "tree: {has: log}", "homestead", True),
        (HELLO, "task: homestead\ntree: {act: {build: left}}", "survival", False),
        (HELLO, "task: build\ntree: {act: {build: left}}", "homestead", False),
    ],
)
def test_a_tree_takes_over_an_episode_whose_task_has_what_it_needs(tmp_path, world, text, current, fits):
    spec = spec_of(tmp_path, text, world=world)
    assert (PreparedTree(spec, {}, world, spec.task).misfit(world, Task(current)) is None) == fits


@pytest.mark.parametrize(
    ("text", "words"),
    [("task: harvest\ntree: {has: apple}", "add --world"), ("task: build\ntree: chop", "chop needs")],
)
def test_without_a_world_check_only_warns_of_what_another_may_have(tmp_path, text, words):
    (tmp_path / "t.yaml").write_text(text)
    assert words in agentd_json("check", tmp_path / "t.yaml")["warnings"][0]["message"]


def test_check_asks_a_world_and_leaves_it_alone(tmp_path):
    (tmp_path / "t.yaml").write_text("tree: {act: {build: left}}")
    with served(world := TinyWorld()) as endpoint:
        assert "act needs build" in agentd("check", tmp_path / "t.yaml", "--world", endpoint, status=2).stderr
        assert agentd_json("check", "craft_pickaxe.yaml", "--world", endpoint)["ok"] and world.resets == 0
