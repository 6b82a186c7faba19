"""The store and the folders that release 0.1.0 wrote, with a plugin that was written for it."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from agentd.models.store import Store
from support.commands import agentd_json

RELEASED = Path(__file__).parents[1] / "released" / "training"
PLUGIN = ("--plugin", "plugin.py")
TRAIN = ("train", "dial", *PLUGIN, "--threads", 1, "--steps", 4)


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def level_of(version):
    return Store().read("dial", version).tensors()["level"].item()


def column(path, name):
    with path.open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def test_the_store_lists_every_field_of_its_manifests_and_rolls_back_past_the_refused_version():
    listed = agentd_json("model", "list", "dial")
    assert [(entry["version"], entry["current"]) for entry in listed] == [
        ("1", False),
        ("2", False),
        ("3", True),
    ]
    for entry in listed:
        manifest = json.loads(
            (RELEASED / "home/models/dial" / entry["version"] / "manifest.json").read_text()
        )
        assert {key: entry[key] for key in manifest} == manifest
    assert agentd_json("model", "rollback", "dial")["version"] == "1"
    assert level_of(agentd_json("model", "publish", "finished/candidate", *PLUGIN)["version"]) == level_of(
        "1"
    )


def test_a_killed_job_is_found_and_carries_on_from_its_checkpoint(home):
    [folder] = home.glob("jobs/*")
    before = column(folder / "metrics.csv", "seconds")
    report = agentd_json(*TRAIN, "--from", 3, "--set", "gain=0.05")
    assert (report["out"], report["published"]) == (str(folder), "4")
    assert column(folder / "metrics.csv", "seconds")[:-1] == before
    assert level_of("4") == pytest.approx(0.81)


def test_a_finished_job_reports_its_result_and_can_start_afresh():
    report = agentd_json(*TRAIN, "--out", "finished")
    stored = json.loads((RELEASED / "finished/job.json").read_text())["outcome"]
    assert (report["version"], report["scores"]) == ("1", stored["scores"])
    assert agentd_json(*TRAIN, "--out", "finished", "--fresh")["version"] == "4"


def test_an_evaluation_keeps_its_rows_and_plays_only_the_new_seed():
    tree = ("--tree", "dial.yaml", "--set", "task.name=build", "--model", "dial@1", "--model", "dial@3")
    report = agentd_json("eval", *tree, *PLUGIN, "--seeds", "0:4", "--workers", 1, "--out", "evaluation")
    assert (report["episodes"], report["successes"], report["compared"][0]["successes"]) == (4, 0, 4)
    before, after = ((root / "evaluation/episodes.jsonl").read_text() for root in (RELEASED, Path()))
    assert (after.startswith(before), after.count("\n")) == (True, 8)


def test_a_killed_sweep_carries_on_to_its_winner():
    before = column(Path("sweep/runs/slow/metrics.csv"), "seconds")
    options = ("--keep", 1, "--set", "sleep=0.3", "--workers", 2, "--out", "sweep")
    report = agentd_json("sweep", "configs", *PLUGIN, *options)
    assert [(one["config"], one["rounds"]) for one in report["ranking"]] == [("slow", 3), ("quick", 3)]
    assert column(Path("sweep/runs/slow/metrics.csv"), "seconds")[:2] == before
    assert level_of(report["published"]) == pytest.approx(1.01)
