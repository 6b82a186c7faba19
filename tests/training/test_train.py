import csv
import json
import signal
from pathlib import Path

import pytest
from PIL import Image

from agentd.base.errors import AgentdError, InputError
from agentd.models.store import Store
from agentd.training.config import load_config
from agentd.training.runner import folder_for, train
from support.commands import agentd, agentd_json
from support.dials import TREE, WITH_DIAL, lines_in, publish_dial, started
from support.serving import wait_for

TRAIN = ("train", "dial", *WITH_DIAL, "--threads", "1")


def run_job(assignments=None, **options):
    config = load_config("dial", None, {"threads": 1, **options}, assignments)
    return train(config, folder_for(config), {})


def metrics_of(folder):
    with Path(folder, "metrics.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_job_publishes_its_model_with_metrics_and_a_plot():
    publish_dial(0.3)
    report = agentd_json(*TRAIN, "--from", "1", "--steps", 4, "--seed", 5, "--set", "gain=0.05")
    assert (report["published"], report["ending"]) == ("2", "out of budget")
    manifest = Store().read("dial", "2").manifest
    assert (manifest.parent, manifest.seed, manifest.job["config"]["settings"]["gain"]) == ("1", 5, 0.05)
    assert (manifest.scores["gate"]["candidate"], manifest.scores["gate"]["current"]) == pytest.approx(
        (0.5, 0.3)
    )
    assert manifest.job["config"]["gate"]["tree"] == "dial.yaml"
    assert [float(row["spent"]) for row in metrics_of(report["out"])] == [0, 0.25, 0.5, 0.75]
    with Image.open(Path(report["out"], "metrics.png")) as plot:
        assert plot.width > 400


def test_a_worse_candidate_is_kept_with_the_reason_unless_the_margin_lets_it_pass():
    publish_dial(0.5)
    refused = run_job(steps=4)
    assert (refused.version, refused.published, Store().current("dial")) == ("2", None, "1")
    assert "0.41 on 4 seeds of dial, against 0.5" in Store().read("dial", "2").manifest.refused
    assert run_job({"gate.margin": "0.1"}, steps=4).published == "3"
    assert run_job(steps=1, gate=False).published == "4"


def test_a_time_budget_ends_training():
    outcome = run_job({"sleep": "0.05", "gain": "0.0001"}, minutes=0.005, gate=False)
    job = Store().read("dial", outcome.version).manifest.job
    assert job["seconds"] >= 0.3
    assert job["steps"] <= 6


def test_a_diverged_job_fails_and_stores_nothing():
    assert "not finite" in agentd(*TRAIN, "--steps", 1, "--set", "crash=diverge", status=1).stderr
    assert Store().versions("dial") == []


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_the_same_command_carries_on_after_a_kill(home, stop):
    arguments = (*TRAIN, "--steps", 40, "--set", "gain=0.01", "--set", "sleep=0.04", "--no-gate")
    with started(*arguments) as process:
        wait_for(lambda: any(lines_in(path) > 6 for path in home.glob("jobs/*/metrics.jsonl")))
        process.send_signal(stop)
        assert process.wait() == (1 if stop == signal.SIGTERM else -stop)
    [folder] = home.glob("jobs/*")
    assert "carrying on" in agentd(*arguments).stderr
    assert [int(row["step"]) for row in metrics_of(folder)] == list(range(1, 41))
    assert Store().load("dial", "1") == pytest.approx(0.41)


def test_a_stop_during_the_gate_is_reported_and_costs_no_training(tmp_path):
    job = ("train", "dial", *WITH_DIAL, "--steps", 2, "--out", tmp_path / "job")
    gate = ("--set", "gate.set.sleep=0.2", "--set", "gate.seeds=0:500", "--json")

    def played():
        return sum(map(lines_in, tmp_path.glob("job/gate-*/episodes.jsonl")))

    for stop, threads in [(signal.SIGINT, 2), (signal.SIGTERM, 1)]:  # The second goes straight to the gate.
        before = played()
        with started(*job, *gate, "--threads", threads) as process:
            wait_for(lambda before=before: played() > before)
            process.send_signal(stop)
            assert "run the same command" in json.loads(process.communicate()[0])["error"]
            assert process.returncode == 1
    trained = metrics_of(tmp_path / "job")
    assert (agentd_json(*job, "--no-gate")["published"], metrics_of(tmp_path / "job")) == ("1", trained)


def test_a_job_from_before_a_new_setting_carries_on(home):
    config = load_config("dial", None, {"threads": 1, "steps": 4})
    with pytest.raises(AgentdError, match="stopped at step 2"):
        train(config, folder := folder_for(config), {}, lambda state: state.steps == 2)
    state = json.loads((folder / "job.json").read_text())
    del state["config"]["settings"]["cap"]
    (folder / "job.json").write_text(json.dumps(state))
    assert (run_job(steps=4).published, list(home.glob("jobs/*"))) == ("1", [folder])


def test_a_config_is_looked_for_on_disk_and_then_among_the_shipped_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(None, Path("best")).job == "builder"
    with pytest.raises(InputError, match=r"no such config 'bset.yaml'; did you mean 'best.yaml'"):
        load_config(None, Path("bset.yaml"))
    Path("best.yaml").write_text("job: dial")
    assert load_config(None, Path("best")).job == "dial"


def test_the_command_line_wins_over_a_config_saved_by_another_editor(tmp_path):
    file = tmp_path / "job.yaml"
    (tmp_path / "mine.yaml").write_text(TREE.read_text())
    text = "job: dial\nminutes: 3\nseed: 1\ngate: {tree: mine.yaml, seeds: 5:9}\n"
    text += "settings: {gain: 2e-1, cap: 7}\n"
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    config = load_config(None, file, {"seed": 2}, {"cap": "9", "lessons.1": "0.6", "gate.set.sleep": "1"})
    assert (config.minutes, config.seed, config.start) == (3, 2, "none")
    assert [config.settings[key] for key in ("gain", "cap", "lessons")] == [0.2, 9, [0.25, 0.6, 0.85]]
    gate = config.gate
    assert (gate.tree, gate.seeds, gate.set) == (str(tmp_path / "mine.yaml"), "5:9", {"sleep": 1})


@pytest.mark.parametrize(
    ("text", "assignments", "message"),
    [
        ("job: dial\nsettings:\n  gian: 1", {}, r"job.yaml:3:3: unknown key 'gian'; did you mean 'gain'"),
        ("job: dial\ngate:\n  margn: 1", {}, r"job.yaml:3:3: unknown key 'margn'; did you mean 'margin'"),
        ("job: dial\nminutes: -1", {}, r"job.yaml:2:10: minutes: expected a number \(above 0"),
        ("job: dail", {}, r"job.yaml:1:6: unknown kind of job 'dail'.*; did you mean 'dial'"),
        ("job: dial\ndemos: here", {}, "cannot learn from 'demos'"),
        ("job: dial\nversion: 2", {}, "job.yaml:2:10: version"),
        ("minutes: 1", {}, "name the kind of job"),
        ("job: dial", {"gian": "1"}, "--set gian: unknown key 'gian'; did you mean 'gain'"),
        ("job: dial", {"gain": "fast"}, "--set gain: gain: expected a number"),
        ("job: dial", {"gain.low": "1"}, "--set gain.low: 0.1 has no key 'low'"),
        ("job: dial\ngate: {tree: get_a_lg.yaml}", {}, "job.yaml:2:14: no such tree .*'get_a_log.yaml'"),
        ("job: dial", {"lessons.3": "1"}, "expected a position below 3"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_place(tmp_path, text, assignments, message):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(None, tmp_path / "job.yaml", {}, assignments)


def test_a_gate_that_cannot_be_played_is_refused_before_training(home):
    with pytest.raises(InputError, match="the gate cannot be played"):
        run_job({"gate.seeds": "many", "crash": "raise"})
    assert not list(home.glob("jobs/*"))


def test_a_job_whose_gate_failed_is_judged_again_without_more_training(home):
    with pytest.raises(InputError, match="did you mean 'level'"):
        run_job({"gate.measure": "lvel"})
    assert run_job().published == "1"
    [folder] = home.glob("jobs/*")
    assert len(metrics_of(folder)) == 9
