"""The logs and the index in `released/logs` were written by release 0.1.0. Never write them again."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from agentd.runtime.replay.export import export
from agentd.runtime.replay.index import find_log, list_logs, read_index
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.report import as_text, report
from agentd.runtime.replay.verify import explain, verify
from agentd.worlds.blueprints import load_blueprint
from agentd.worlds.sim.world import Simulator
from support.commands import agentd_json

EPISODES = {
    "survival": ("Chop a little", "success", 10),
    "building": ("Build a wall", "success", 11),
    "station": ("Craft looking down", "success", 7),
    "goal": ("Reach the goal", "failure", 3),
    "killed": ("Walk until killed", "incomplete", 5),
}


@pytest.fixture
def logs(home):
    shutil.copytree(Path(__file__).parents[1] / "released/logs", home / "logs")
    return dict(zip(EPISODES, map(Log, sorted(home.glob("logs/ada/*.mcap"))), strict=True))


def test_they_are_listed_and_a_new_daemon_goes_on_with_their_index(logs, logged):
    listing = agentd_json("replay", "list")
    assert [(each["tree"], each["status"], each["ticks"]) for each in listing["latest"]] == [
        *EPISODES.values()
    ]
    assert [each["log"] for each in listing["latest"]] == [str(log.path) for log in logs.values()]
    assert (listing["successes"], listing["failures"], listing["ticks"]) == (3, {"goal reached": 1}, 36)
    assert find_log("latest") == logs["killed"].path
    newest = logged("tree: wait", name="ada")
    assert [each.log for each in list_logs("ada", 9).latest] == [*(log.path for log in logs.values()), newest]
    assert [entry.status for entry in read_index(newest.parent)][-2:] == ["incomplete", "success"]


@pytest.mark.parametrize("name", EPISODES)
def test_each_is_read_shown_and_exported_whole(logs, tmp_path, name):
    log, (tree, status, ticks) = logs[name], EPISODES[name]
    assert next(as_text(*report(log))).startswith(f"{tree}: {status} after {ticks} ticks")
    assert {record.tick for record in log.read(1, 3)} == {1, 2, 3}
    assert not log.episode.has_observations
    scene = log.scene_at(2)
    assert (scene.now.step.tick, scene.tree.tree.name, scene.result) == (2, tree, None)
    for kind in ("jsonl", "gif", "mp4", "png"):
        export(log, tmp_path / f"out.{kind}", kind, 0, ticks)
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [line["tick"] for line in lines if line["topic"] == "step"] == list(range(ticks + 1))
    assert len(list(log.read())) == len(lines)
    assert len(Image.open(tmp_path / "out.png").crop((0, 0, 384, 384)).getcolors(2**16)) > 5


def test_the_decision_and_the_blueprint_are_there(logs, tmp_path):
    chopping, _ = report(logs["survival"], 0)
    assert (chopping.models, chopping.inventory) == ({"survival": "shipped"}, {"iron_axe": 1})
    assert "candidates" in chopping.decision.facts
    assert report(logs["building"], 0)[0].site == {"placed": 0, "missing": 6, "wrong": 0}
    export(logs["building"], tmp_path / "wall.schem", "schem", 0, 11)
    assert load_blueprint(tmp_path / "wall.schem").materials == {"bricks": 6}


def test_verify_tells_those_that_play_the_same_from_those_of_other_rules(logs):
    simulator = Simulator()
    verdicts = {name: verify(log, simulator) for name, log in logs.items()}
    assert {name: (each.outcome, each.ticks, each.first_difference) for name, each in verdicts.items()} == {
        "survival": ("same", 10, None),
        "building": ("same", 11, None),
        "station": ("other_rules", 4, 4),
        "goal": ("other_rules", 3, 3),
        "killed": ("same", 5, None),
    }
    why, *where = explain(verdicts["station"])
    assert why.startswith("the log was written under other rules: it has no revision")
    assert where == ["tick 4 is where they first part", "  reward: logged 8.0, replayed 0.0"]
    assert agentd_json("replay", "verify", logs["goal"].path, status=4)["same"] is False
