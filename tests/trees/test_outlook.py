"""What `check` says of trees that cannot finish."""

import json

import pytest
from structlog.testing import capture_logs

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.trees.document import SHIPPED
from agentd.trees.loader import load_tree
from agentd.trees.outlook import outlook
from support.commands import agentd
from support.tiny_world import TinyWorld
from support.trees import PLUGIN

RESTARTS = "{memory: false, sequence: [{job: a}, {job: b}]}"


@pytest.mark.parametrize(
    ("nodes", "can_succeed", "says"),
    [
        (RESTARTS, False, "'job b' is halted after one tick"),
        ("{memory: false, sequence: [[succeed, wait], {has: log}, chop]}", False, "'chop' is halted"),
        ("{memory: false, selector: [[wait, fail], {wait: 2}]}", False, "'wait 2' is halted"),
        ("[{wait: forever}, succeed]", False, "'succeed' is never reached: 'wait forever' never ends"),
        ("[{chop: , repeat: forever}, succeed]", False, "'chop' repeats for ever"),
        ("[random_actions, succeed]", False, "never ends"),
        ("[{parallel: [chop, {wait: forever}]}, succeed]", False, "never ends"),
        ("[{fail: , retry: forever}, succeed]", False, "tried again for ever"),
        ("[{wait: 9, timeout: 3}, succeed]", False, "needs 9 ticks, and its timeout is 3"),
        ("{selector: [{wait: forever}, succeed]}", False, "never reached"),
        ("{until: {has: log}, sequence: [{wait: forever}, chop]}", True, "never reached"),
    ],
)
def test_a_dead_step_is_found(load, nodes, can_succeed, says):
    found = outlook(load(f"tree: {nodes}"))
    [(place, message)] = found.dead_steps
    assert (found.can_succeed, place.line) == (can_succeed, 1) and says in message


@pytest.mark.parametrize(
    "nodes",
    [
        "{memory: false, sequence: [{has: log}, {set: {a: 1}}, {job: a}]}",
        "{memory: false, sequence: [{job: a}, {has: log}]}",
        "{memory: false, sequence: [{equip: iron_axe}, {craft: stick}, search, chop]}",
        "{memory: false, sequence: [{top_up: 2}, {job: a}]}",
        "{memory: false, sequence: [{job: {ticks: 0}}, {wait: 0}, {job: b}]}",
        "{memory: false, sequence: [{job: a, until: {has: log}}, {job: b}]}",
        "{memory: false, sequence: [{job: a, if: {has: log}, optional: true}, {job: b}]}",
        "{memory: false, selector: [{job: a, if: {has: log}}, {wait: forever}]}",
        "[{job: a}, {chop: , repeat: forever}]",
        "[{wait: forever, timeout: 5, optional: true}, succeed]",
        "[{wait: forever, until: {has: log}}, succeed]",
        "[{chop: , repeat: forever, optional: true}, succeed]",
        "[{parallel: [chop, {wait: forever}], succeed_on: one}, succeed]",
        "{selector: [{chop: , repeat: forever}, succeed]}",
        "[{chop: , retry: forever}, fail, succeed]",
    ],
)
def test_a_sound_tree_raises_no_alarm(load, nodes):
    assert outlook(load(f"tree: {nodes}")).dead_steps == []


@pytest.mark.parametrize("name", ["iron_pickaxe", "gather_and_build", "chop_trees", "build_floor_plan"])
def test_the_shipped_trees_can_succeed(name):
    assert outlook(load_tree(SHIPPED / f"{name}.yaml")) == (True, "", [])


def test_check_refuses_a_tree_that_cannot_finish_and_run_warns(load, tmp_path):
    spec = load(f"task: {{max_ticks: 5}}\ntree: {RESTARTS}")
    done = agentd("check", tmp_path / "tree.yaml", "--plugin", PLUGIN, "--json", status=2)
    [error] = json.loads(done.stdout)["errors"]
    assert error["line"] == 2 and error["message"].startswith("the tree cannot finish: 'job b'")
    with capture_logs() as lines:
        assert play(spec, TinyWorld(), 0, Models()).reason == "out of time"
    assert "memory: false" in lines[0]["reason"]


def test_check_accepts_a_tree_that_is_meant_to_run_for_ever(load, tmp_path):
    load("tree: {wait: 3, repeat: forever}")
    said = agentd("check", tmp_path / "tree.yaml").stdout
    assert "is sound" in said and "'wait 3' repeats for ever" in said
