"""Against the real game, which `make test` leaves out: run `make test-luanti`."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.wire.client import RemoteWorld
from benchmarks.luanti import packages
from benchmarks.luanti.measure import Outcome, figures
from benchmarks.luanti.world import LuantiWorld
from support.serving import wait_for

ROOT = Path(__file__).parents[2]
RIG = (sys.executable, "-m", "benchmarks.luanti")
BESIDE_PINES = 1002
NEAR_TREES = (BESIDE_PINES, 1001, 1000)


@pytest.fixture(scope="module", autouse=True)
def installed():
    packages.install()


@pytest.fixture(scope="module")
def world():
    """The tests share one game, since a start takes seconds. None of them leaves the spot."""
    with closing(LuantiWorld()) as world:
        world.reset(BESIDE_PINES, Task("survival", inventory={"log": 3}))
        yield world


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def rig(*arguments, status=0, **options):
    done = subprocess.run([*RIG, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def wrapped(degrees):
    return (degrees + 180) % 360 - 180


def face(world, pitch, yaw):
    now = world.observe().debug
    return world.step({"camera": [pitch - now["pitch"], wrapped(yaw - now["yaw"])]})


def test_the_game_moves_50_ms_a_step_and_never_between_steps(world):
    states = [world.observe()]
    for tick in range(20):
        time.sleep(0.3 * (tick == 3))  # In the air.
        states.append(world.step({"jump": int(tick < 2)}))
    assert np.diff([state.debug["seconds"] for state in states]) == pytest.approx(0.05, abs=1e-4)
    heights = np.array([state.debug["position"][1] for state in states])
    assert 1 < heights.max() - heights[0] < 1.4 and heights[-1] == pytest.approx(heights[0], abs=0.01)
    assert abs(np.diff(heights)).max() < 0.35
    assert set(states[-1].obs) == {"pov", "inventory", "equipped"}


def misfit(before, after, pitch, yaw, field_of_view):
    """How far `after` is from `before` seen by a camera that has turned down and right from level."""
    focal, (down, right) = 32 / np.tan(np.radians(field_of_view / 2)), np.mgrid[:64, :64] - 31.5
    ray = (focal + 1j * down) * np.exp(1j * np.radians(pitch))
    flat = (ray.real + 1j * right) * np.exp(1j * np.radians(yaw))
    rows, columns = (np.floor(32 + focal * side / flat.real).astype(int) for side in (ray.imag, flat.imag))
    shared = (flat.real > 0) & (abs(rows - 31.5) < 32) & (abs(columns - 31.5) < 32)
    return abs(before[rows[shared], columns[shared]].astype(int) - after[shared]).mean()


@pytest.mark.parametrize(("pitch", "yaw"), [(0, 30), (30, 0)])
def test_a_turn_shows_at_once_with_the_protocols_signs_and_the_declared_field_of_view(world, pitch, yaw):
    before, after = face(world, 0, 0), world.step({"camera": [pitch, yaw]})
    assert (after.debug["pitch"], wrapped(after.debug["yaw"])) == pytest.approx((pitch, yaw), abs=0.05)
    declared = world.hello().field_of_view
    others = [
        (0, 0, declared),
        (-pitch, -yaw, declared),
        (pitch, yaw, declared - 10),
        (pitch, yaw, declared + 10),
    ]
    best, *rest = (
        misfit(before.obs["pov"], after.obs["pov"], *turn) for turn in [(pitch, yaw, declared), *others]
    )
    assert best < min(rest)


def test_a_pickaxe_takes_the_games_recipes_and_a_table_in_view(world):
    for item in ("planks", "planks", "planks", "stick", "crafting_table"):
        world.step({"craft": item})
    ready = {"planks": 7, "stick": 4}
    assert world.step({"nearbyCraft": "wooden_pickaxe"}).obs["inventory"] == ready | {"crafting_table": 1}
    face(world, 40, 180)
    assert world.step({"place": "crafting_table"}).obs["inventory"] == ready
    face(world, 40, 0)
    assert world.step({"nearbyCraft": "wooden_pickaxe"}).obs["inventory"] == ready
    face(world, 40, 180)
    assert world.step({"nearbyCraft": "wooden_pickaxe"}).obs["inventory"] == {
        "planks": 4,
        "stick": 2,
        "wooden_pickaxe": 1,
    }
    assert world.step({"equip": "wooden_pickaxe"}).obs["equipped"] == "wooden_pickaxe"


def test_what_the_game_lacks_is_neither_declared_nor_taken(world):
    offered, tick = world.hello().for_task("survival"), world.observe().tick
    assert not {"nearbySmelt", "sprint", "furnace"} & {*offered.actions, *offered.items}
    for action in ({"nearbySmelt": "coal"}, {"sprint": 1}, {"nearbyCraft": "furnace"}, {"camera": [0, 181]}):
        with pytest.raises(WorldError):
            world.step(action)
    for inventory in ({"furnace": 1}, {"iron_axe": 33}):
        with pytest.raises(WorldError, match=r"task\.inventory"):
            world.reset(0, Task("survival", inventory=inventory))
    assert world.observe().tick == tick


def test_the_agent_chops_trunks_and_makes_a_pickaxe(scratch, tmp_path):
    # No two runs are quite the same, so a rare miss gets another seed.
    reports = (rig("--task", "pickaxe", "--seeds", seed, "--log").stdout for seed in NEAR_TREES)
    assert any("with a log within 24 blocks: 1 of 1" in report for report in reports)
    assert not list(scratch.iterdir())
    assert re.search(r"attack ticks:.* [\d,]{2,} on log", rig("diagnose").stdout)
    rig("sheet", "latest", tmp_path / "sheet.png")
    assert (tmp_path / "sheet.png").stat().st_size > 50_000


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_served_game_keeps_to_loopback_and_leaves_nothing_behind(processes, scratch, ending):
    server = processes.start(*RIG, "serve", cwd=ROOT, process_group=0)
    wait_for(lambda: "serving a world" in server.said)
    with closing(RemoteWorld("luanti")) as remote:
        # The seed is the shared game's, so both would want the same port.
        assert remote.reset(BESIDE_PINES, Task("survival", max_ticks=1)).obs["pov"].shape == (64, 64, 3)
        assert remote.step({}).reason == "time limit"
    started = psutil.Process(server.pid).children(recursive=True)
    assert {"Xvfb", "minetest"} <= {process.name() for process in started} and list(scratch.iterdir())
    assert {each.laddr.ip for process in started for each in process.net_connections()} == {"127.0.0.1"}
    (os.killpg if ending == signal.SIGINT else os.kill)(server.pid, ending)
    wait_for(lambda: not list(scratch.iterdir()) and all(map(has_ended, started)), 20)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_missing_package_is_named(tmp_path):
    (tmp_path / "dpkg-query").symlink_to("/bin/false")
    said = rig("install", status=2, env={"PATH": str(tmp_path)}).stderr
    assert "missing: minetest, xvfb" in said and "apt-get install" in said


def test_the_figures_count_pickaxes_held_and_split_at_24_blocks():
    spawns = [(24.0, {"wooden_pickaxe": 300}), (3.0, {"log": 9}), (24.1, {"wooden_pickaxe": 900}), (None, {})]
    played = [Outcome(0, "", nearest, reached, 0, 0, "the tree succeeded") for nearest, reached in spawns]
    assert [line.partition(": ")[2] for line in figures("pickaxe", played)] == [
        "2 of 4, in a median of 600 ticks",
        "1 of 2, in a median of 300 ticks",
        "1 of 2, in a median of 900 ticks",
    ]
