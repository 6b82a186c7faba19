"""The shipped trees, through the real command, the real clients and the stand-in."""

import os
import socket
import subprocess

import numpy as np
import pytest

from agentd.worlds.blueprints import load_blueprint
from agentd.worlds.blueprints.fit import old_item
from agentd.worlds.building.generators import floor_plan
from support.bridges import TESTS, bridge
from support.commands import AGENTD, agentd, agentd_json
from support.serving import wait_for

EXAMPLES = sorted((TESTS.parent / "trees" / "shipped" / "blueprints").glob("*.yaml"))


@pytest.fixture(scope="module")
def minerl(game):
    with bridge("minerl", "--port", game.port) as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def malmo(game):
    with bridge("malmo", "--port", game.port) as endpoint:
        yield endpoint


def build(endpoint, blueprint, *settings, status=0):
    options = [part for setting in (f"blueprint={blueprint}", *settings) for part in ("--set", setting)]
    return agentd_json("--tree", "build.yaml", "--world", endpoint, *options, status=status)


def standing(game):
    """What the game itself holds, moved to the origin."""
    corner = np.min(list(game.mission.blocks), axis=0)
    return {tuple((cell - corner).tolist()): name for cell, (name, _) in game.mission.blocks.items()}


def wanted(blueprint):
    cells = np.argwhere(blueprint.grid)
    names = [old_item(blueprint.palette[number]).block.name for number in blueprint.grid[tuple(cells.T)]]
    return dict(zip(map(tuple, (cells - cells.min(axis=0)).tolist()), names, strict=True))


def test_malmo_finishes_a_four_layer_floor_plan(game, malmo, tmp_path):
    np.save(tmp_path / "plan.npy", floor_plan(np.random.default_rng(1), (16, 8, 16), 4))
    result = build(malmo, tmp_path / "plan.npy")
    assert result["status"] == "success"
    assert standing(game) == wanted(load_blueprint(tmp_path / "plan.npy"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_malmo_builds_each_shipped_example_exactly(game, malmo, example):
    blueprint = load_blueprint(example)
    assert build(malmo, example.name)["details"]["exact"] == blueprint.blocks
    assert standing(game) == wanted(blueprint)


def test_what_malmo_cannot_place_or_verify_is_counted_apart(game, malmo, tmp_path):
    legend = "{S: stone, R: red_wool, L: 'oak_log[axis=x]', D: oak_door, W: water, A: sand, C: gray_concrete}"
    (tmp_path / "mixed.yaml").write_text(f"legend: {legend}\nlayers: [SRLDWC., ......A]")
    details = build(malmo, tmp_path / "mixed.yaml", "substitute={gray_concrete: clay}")["details"]
    assert (details["exact"], details["approximate"], details["left_out"]) == (2, 2, 3)
    assert sorted(standing(game).values()) == ["clay", "log", "stone", "wool"]


def test_a_tree_that_needs_what_the_world_lacks_never_starts(game, minerl, malmo, tmp_path):
    missions = len(game.missions)
    (tmp_path / "planks.yaml").write_text("task: {name: forest}\ntree: {act: {craft: planks}}")
    for endpoint, tree, reason in [
        (minerl, ("build_floor_plan.yaml",), "has no task 'build'"),
        (minerl, (tmp_path / "planks.yaml",), "needs craft"),
        (malmo, (tmp_path / "planks.yaml",), "has no task 'forest'"),
    ]:
        assert reason in agentd("--tree", *tree, "--world", endpoint, status=2).stderr
    assert len(game.missions) == missions


@pytest.mark.parametrize(
    ("tree", "item", "count"),
    [
        ("chop_trees.yaml", "log", 64),
        ("craft_pickaxe.yaml", "wooden_pickaxe", 1),
        ("iron_pickaxe.yaml", "iron_pickaxe", 1),
    ],
)
def test_minerl_plays_the_survival_trees_to_success(game, minerl, tree, item, count):
    result = agentd_json("--tree", tree, "--world", minerl, "--seed", 2)
    assert result["status"] == "success" and result["inventory"][item] >= count
    assert result["ticks"] == len(game.mission.steps)


def test_the_daemon_answers_and_feeds_its_watchdog_during_a_long_reset(game, minerl, tmp_path):
    (tmp_path / "wait.yaml").write_text("task: {name: forest}\ntree: {wait: 3}")
    reset = game.fail(b"<Peek", hang=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        variables = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "1500000"}
        command = [AGENTD, "--tree", tmp_path / "wait.yaml", "--world", minerl]
        with subprocess.Popen(command, env=os.environ | variables) as daemon:
            try:
                assert reset.struck.wait(60)
                assert agentd_json("ctl", "status")["state"] == "reconnecting"
                systemd.settimeout(60)
                for _ in range(12):
                    wait_for(lambda: systemd.recv(999) == b"WATCHDOG=1")
            finally:
                reset.released.set()
    assert daemon.returncode == 0
