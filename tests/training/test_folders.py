"""Jobs, evaluations and sweeps that come back to their folders."""

import json
import shutil

import pytest

from agentd.base.errors import AgentdError, InputError
from agentd.models.store import Store
from agentd.training.config import load_config
from agentd.training.demos.reader import Demos
from agentd.training.folders import RECEIPTS
from agentd.training.runner import JOB_FOLDER, train
from agentd.training.sweep import Sweep, folder_for, load_sweep
from agentd.training.workers import open_workers
from support.commands import agentd, agentd_json
from support.dials import TREE, WITH_DIAL, RisingWorld, publish_dial
from support.serving import served


def run_job(folder, stop_at=None, fresh=False, **options):
    config = load_config("dial", None, {"threads": 1, "steps": 6, **options})
    return train(config, folder, {}, lambda state: state.steps == stop_at, fresh=fresh)


def interrupted(folder, step):
    with pytest.raises(AgentdError, match="stopped at step"):
        run_job(folder, step)
    return folder


def run_sweep(configs, folder, fresh=False, **options):
    with open_workers(1) as workers:
        return Sweep(
            configs=load_sweep(configs, {}, {}), folder=folder, workers=workers, plugins={}, **options
        ).run(fresh)


def add_files(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return lambda: [(folder / name).read_text() for name in names] == ["mine"] * len(names)


@pytest.fixture
def configs(tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/a.yaml").write_text("{job: dial, settings: {gain: 0.3}}")
    return tmp_path / "configs"


def test_files_added_to_a_job_outlast_its_checkpoints_and_a_fresh_start(tmp_path):
    job = interrupted(tmp_path / "job", 2)
    shutil.copytree(job / "checkpoint-2", job / "checkpoint-best")
    (job / "checkpoint-link").symlink_to(job / "checkpoint-best")
    intact = add_files(job, "checkpoint-2/notes.txt", "checkpoint-4/dial.npz", "candidate/README")
    interrupted(job, 4)
    assert Store().load("dial", run_job(job).version) == pytest.approx(0.61)
    intact_too = add_files(next(job.glob("gate-*")), "notes.txt")
    run_job(job, fresh=True)
    assert intact() and intact_too()
    left = {str(path.relative_to(job)) for path in job.glob("checkpoint-*/*")}
    assert left == {
        "checkpoint-2/notes.txt",
        *(f"checkpoint-{name}/dial.npz" for name in (4, "best", "link")),
    }


def test_fresh_trains_a_finished_job_again_and_without_it_nothing_is_said_to_be_published(tmp_path):
    publish_dial(0.1)
    arguments = ("train", "dial", *WITH_DIAL, "--threads", 1, "--out", tmp_path / "job")
    assert run_job(tmp_path / "job").published == "2"
    Store().rollback("dial")
    again = run_job(tmp_path / "job")
    assert (again.published, Store().current("dial"), "already finished" in again.reason) == (None, "1", True)
    afresh = agentd_json(*arguments, "--steps", 3, "--fresh")
    assert (afresh["published"], afresh["steps"]) == ("3", 3)
    assert Store().load("dial", "3") == pytest.approx(0.31)


def test_a_fresh_start_that_cannot_begin_keeps_the_earlier_job(tmp_path):
    job = interrupted(tmp_path / "job", 2)
    with pytest.raises(InputError, match="no model named"):
        run_job(job, fresh=True, **{"from": "9"})
    assert (job / "checkpoint-2/dial.npz").exists()


def test_fresh_sweeps_again(tmp_path, configs):
    out = tmp_path / "sweep"
    run_sweep(configs, out)
    intact = add_files(out, "runs/a/notes.txt", "runs/a/checkpoint-best/x", "runs/mine/job.json")
    (configs / "a.yaml").write_text("{job: dial, settings: {gain: 0.5}}")
    with pytest.raises(InputError, match="other configs"):
        run_sweep(configs, out)
    assert Store().load("dial", run_sweep(configs, out, fresh=True).outcome.published) == pytest.approx(1.01)
    assert intact()


def test_two_commands_cannot_share_a_folder(tmp_path):
    with JOB_FOLDER.claim(tmp_path / "job"), pytest.raises(InputError, match="in use"):
        run_job(tmp_path / "job")


def as_first_released(folder):
    """Without receipts and the fields that came later."""
    for receipts in list(folder.rglob(RECEIPTS)):
        shutil.rmtree(receipts)
    for path in folder.rglob("job.json"):
        state = json.loads(path.read_text())
        del state["checkpoint"], state["config"]["gate"]["shipped"]
        path.write_text(json.dumps(state))


def test_a_job_and_a_sweep_without_receipts_carry_on(tmp_path, configs):
    as_first_released(job := interrupted(tmp_path / "job", 2))
    assert Store().load("dial", run_job(job).version) == pytest.approx(0.61)

    out = folder_for(load_sweep(configs, {}, {}))
    with pytest.raises(ZeroDivisionError):
        run_sweep(configs, out, progress=lambda number, *_: 1 / (number - 2))
    as_first_released(out)
    assert folder_for(load_sweep(configs, {}, {})) == out
    assert Store().load("dial", run_sweep(configs, out).outcome.published) == pytest.approx(0.91)


def test_an_evaluation_says_that_it_keeps_to_an_older_version_and_records_when_asked_later(tmp_path):
    publish_dial(0.5)
    world, out, demos = RisingWorld(), tmp_path / "out", tmp_path / "demos"
    with served(world) as endpoint:
        arguments = ("eval", "--tree", TREE, *WITH_DIAL, "--seeds", "0:3", "--world", endpoint, "--out", out)
        assert agentd_json(*arguments)["current_now"] == {}
        as_first_released(out)
        publish_dial(0.9)
        later = agentd(*arguments, "--record", demos, "--json")
        agentd(*arguments, "--record", demos)
    report = json.loads(later.stdout)
    assert (report["models"], report["current_now"], report["episodes"]) == ({"dial": "1"}, {"dial": "2"}, 3)
    assert "dial@2 is current now" in later.stderr
    assert (len(Demos(demos).trajectories), world.resets) == (3, 6)
    assert (out / "episodes.csv").read_text().count("\n") == 4


def test_recordings_of_two_trees_on_one_seed_are_both_kept_and_a_repeat_adds_none(tmp_path):
    with served(RisingWorld()) as world:
        for key in ("attack", "forward", "attack"):
            (tmp_path / "tree.yaml").write_text(f"tree: {{act: {{{key}: 1, ticks: 2}}}}")
            options = ("--seeds", 3, "--world", world, "--record", tmp_path / "demos")
            agentd("eval", "--tree", tmp_path / "tree.yaml", *options)
    assert [chunk.actions[0] for chunk in Demos(tmp_path / "demos").chunks()] == [
        {"attack": 1},
        {"forward": 1},
    ]


def test_a_blank_line_among_the_rows_is_harmless_and_a_users_own_line_is_named(tmp_path):
    publish_dial(0.5)
    with served(RisingWorld()) as endpoint:
        arguments = ("eval", "--tree", TREE, *WITH_DIAL, "--world", endpoint, "--out", tmp_path / "out")
        agentd(*arguments, "--seeds", "0:2")
        (rows := tmp_path / "out" / "episodes.jsonl").write_text(rows.read_text() + "\n")
        assert agentd_json(*arguments, "--seeds", "0:3")["episodes"] == 3
        rows.write_text(rows.read_text() + '{"my":"note"}')
        assert "episodes.jsonl:4:" in agentd(*arguments, "--seeds", "0:3", status=2).stderr
