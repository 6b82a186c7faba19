import csv
import json
from pathlib import Path

import pytest

from agentd.models.store import Store
from agentd.training.sweep import laggards
from support.cluster import cluster
from support.commands import agentd, agentd_json
from support.dials import WITH_DIAL, lines_in, started
from support.serving import wait_for


def configs(folder, job="dial", **settings):
    folder.mkdir()
    for name, values in settings.items():
        (folder / f"{name}.yaml").write_text(json.dumps({"job": job, "settings": values}))
    return folder


def places(report):
    return [(one["config"], one["status"], one["rounds"]) for one in report["ranking"]]


def test_a_sweep_weeds_ranks_survives_crashes_and_publishes_its_winner(tmp_path):
    folder = configs(
        tmp_path / "configs",
        best={"gain": 0.34},
        good={"gain": 0.3},
        behind={"gain": 0.25},
        fails={"gain": 0.01, "cap": 3},
        raises={"crash": "raise"},
        dies={"crash": "die"},
        diverges={"crash": "diverge", "cap": 1},
        misspelt={"gian": 1},
    )
    report = agentd_json("sweep", folder, *WITH_DIAL, "--workers", 2)
    assert places(report)[:4] == [
        ("best", "finished", 3),
        ("good", "fell behind", 2),
        ("behind", "fell behind", 1),
        ("fails", "failed", 1),
    ]
    reasons = {one["config"]: one["reason"] for one in report["ranking"][4:]}
    assert reasons["raises"] == "ZeroDivisionError: a bad config"
    assert reasons["dies"] == "its worker process died"
    assert "not finite" in reasons["diverges"]
    assert "did you mean 'gain'" in reasons["misspelt"]
    assert Store().load("dial", report["published"]) == pytest.approx(1.03)
    out = Path(report["out"])
    with (out / "ranking.csv").open(newline="") as file:
        assert [row["config"] for row in csv.DictReader(file)] == [name for name, *_ in places(report)]
    assert {path.name for path in out.glob("*.png")} == {"metrics.png", "ranking.png"}


def test_a_sweep_without_lessons_carries_on_after_a_kill(tmp_path, home):
    slow = {"lessons": [], "sleep": 0.05}
    folder = configs(tmp_path / "configs", "plain_dial", a=slow | {"gain": 0.01}, b=slow | {"gain": 0.02})
    arguments = ("sweep", folder, *WITH_DIAL, "--steps", 20, "--rounds", 2, "--keep", 1, "--workers", 1)
    with started(*arguments):
        wait_for(lambda: any(lines_in(path) > 12 for path in home.glob("sweeps/*/runs/a/metrics.jsonl")))
    done = agentd(*arguments, "--no-publish", "--json")
    report = json.loads(done.stdout)
    assert "carrying on" in done.stderr
    assert places(report) == [("b", "out of budget", 2), ("a", "out of budget", 2)]
    assert [one["score"] for one in report["ranking"]] == pytest.approx([0.41, 0.21])
    assert Store().versions("dial") == []


def test_a_sweep_runs_on_a_cluster(tmp_path):
    folder = configs(tmp_path / "configs", a={"gain": 0.3}, b={"gain": 0.34}, c={"crash": "raise"})
    with cluster(tmp_path) as (address, _):
        report = agentd_json("sweep", folder, *WITH_DIAL, "--keep", 1, "--cluster", address)
    assert places(report) == [("b", "finished", 3), ("a", "finished", 3), ("c", "crashed", 1)]
    assert lines_in(Path(report["out"], "runs/b/metrics.csv")) == 4
    assert Store().load("dial", report["published"]) == pytest.approx(1.03)


def test_only_a_clear_loser_falls_behind():
    scores = {"leader": [1, 1, 1, 0] * 5, "unlucky": [0, 1, 0, 1] * 4 + [1] * 4, "hopeless": [0] * 20}
    assert laggards(scores, keep=0.1) == ["hopeless"]
    assert laggards(scores, keep=1) == []
