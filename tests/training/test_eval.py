import csv
import json

import psutil
import pytest

from agentd.models.store import Store
from agentd.training.demos.reader import Demos
from agentd.worlds.protocol import WorldError
from agentd.worlds.survival import ITEMS
from support.cluster import cluster
from support.commands import agentd, agentd_json
from support.dials import TREE, WITH_DIAL, RisingWorld, lines_in, publish_dial, started
from support.orchard import Orchard
from support.serving import free_endpoint, served, wait_for

EVAL = ("eval", "--tree", TREE, *WITH_DIAL)


def rows_of(folder):
    with (folder / "episodes.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_two_versions_play_the_same_seeds_spread_over_two_worlds(tmp_path):
    publish_dial(0.095)
    publish_dial(0.155)
    worlds = RisingWorld(step_s=0.05), RisingWorld(step_s=0.05)
    with served(worlds[0]) as one, served(worlds[1]) as two:
        options = ("--seeds", "0:20", "--world", one, "--world", two, "--out", tmp_path / "out")
        arguments = (*EVAL, *options, "--model", "dial@1", "--model", "dial@2")
        report = agentd_json(*arguments)
    assert (report["episodes"], report["successes"], report["failures"]) == (20, 10, {"reach: needed N": 10})
    [other] = report["compared"]
    rate = other["difference"]["success_rate"]
    assert (other["models"], other["successes"], rate["value"]) == ({"dial": "2"}, 16, 0.3)
    assert 0 < rate["low"] < 0.3 < rate["high"]
    assert sum(world.resets for world in worlds) == len(rows_of(tmp_path / "out")) == 40
    assert min(world.resets for world in worlds) > 0
    assert "Against dial@1 on 20 seeds: 6 gained, 0 lost" in agentd(*arguments).stdout


def test_after_a_kill_it_carries_on_with_the_versions_that_it_started_with(tmp_path):
    publish_dial(0.095)
    out = tmp_path / "out"
    arguments = (*EVAL, "--set", "sleep=0.1", "--seeds", "0:20", "--out", out)
    worlds = RisingWorld(), RisingWorld()
    with served(worlds[0]) as one, served(worlds[1]) as two:
        with started(*arguments, "--world", one, "--world", two) as process:
            wait_for(lambda: lines_in(out / "episodes.jsonl") >= 4)
            children = psutil.Process(process.pid).children()
        wait_for(lambda: not any(map(is_alive, children)))
        done, resets = lines_in(out / "episodes.jsonl"), worlds[0].resets
        publish_dial(0.9)
        report = agentd_json(*arguments, "--world", one)
        refusal = agentd(*arguments, "--world", one, "--model", "dial@2", status=2)
    assert children
    assert worlds[0].resets - resets == 20 - done
    assert (report["models"], report["successes"]) == ({"dial": "1"}, 10)
    assert [int(row["seed"]) for row in rows_of(out)] == list(range(20))
    assert "differs in its models" in refusal.stderr


@pytest.mark.parametrize("first", [1, None])
def test_rows_from_other_rules_of_a_world_are_not_added_to(tmp_path, first):
    (tree := tmp_path / "wait.yaml").write_text("task: harvest\ntree: {wait: 1}")
    for seeds, revision, status in (("0", first, 0), ("0:2", first, 0), ("0:3", 2, 2)):
        with served(Orchard(revision=revision)) as world:
            options = ("--world", world, "--seeds", seeds, "--out", tmp_path / "out")
            done = agentd("eval", "--tree", tree, *options, status=status)
    assert "other rules" in done.stderr and len(rows_of(tmp_path / "out")) == 2


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class FlakyWorld(RisingWorld):
    """Loses its second episode, and every one on seed 3."""

    def step(self, action):
        if self.resets == 2 or self._seed == 3:
            raise WorldError("lost", "the game crashed")
        return super().step(action)


def test_world_faults_are_counted_apart_and_their_seeds_played_again():
    publish_dial(0.5)
    with served(FlakyWorld()) as world:
        report = agentd_json(*EVAL, "--seeds", "0:6", "--world", world)
    assert (report["episodes"], report["successes"], report["failures"]) == (5, 5, {})
    assert report["world_faults"] == {"the game crashed": 4}


def test_without_any_world_that_answers_the_status_is_3():
    publish_dial(0.5)
    assert "no world is left" in agentd(*EVAL, "--world", free_endpoint(), status=3).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--model", "dial@7"), "no version '7'"),
        (("--model", "dial"), "NAME@VERSION"),
        (("--world", "no:where"), "not an endpoint"),
        (("--cluster", "nowhere"), "expected tcp://HOST:PORT"),
    ],
)
def test_bad_options_are_refused(options, message):
    publish_dial(0.5)
    assert message in agentd(*EVAL, *options, status=2).stderr


def test_a_death_is_put_down_to_the_leaf_that_was_running(tmp_path):
    tree = tmp_path / "fatal.yaml"
    tree.write_text("tree: [{wait: 2}, {act: {sneak: 1, ticks: 5}, name: Creep}]")
    with served(RisingWorld()) as world:
        report = agentd_json("eval", "--tree", tree, "--seeds", "0:2", "--world", world)
    assert (report["failures"], report["causes"]) == ({"died": 2}, {"died, during Creep": 2})


def test_a_reason_stays_text_in_the_table_and_in_the_csv_file(tmp_path):
    name = "=1+1\x1b[2J\nforged"
    (tmp_path / "tree.yaml").write_text(json.dumps({"name": name, "tree": {"name": name, "has": "dirt"}}))
    with served(RisingWorld()) as world:
        options = ("--seeds", 0, "--world", world, "--out", tmp_path / "out")
        said = agentd("eval", "--tree", tmp_path / "tree.yaml", *options).stdout
    assert (said.count(r"=1+1\x1b[2J\nforged"), "\x1b" in said, "\nforged" in said) == (2, False, False)
    assert rows_of(tmp_path / "out")[0]["reason"].startswith(r"'=1+1\x1b[2J\nforged")


@pytest.mark.parametrize("results", ["None", "[1]"])
def test_a_skill_that_replaces_its_results_does_not_break_an_evaluation(tmp_path, results):
    (tmp_path / "tree.yaml").write_text("tree: vandal")
    skill = f"@skill()\ndef vandal(agent):\n    agent.results = {results}\n    yield {{}}\n"
    (tmp_path / "plugin.py").write_text(f"from agentd.skills.registry import skill\n{skill}")
    with served(RisingWorld()) as world:
        arguments = ("eval", "--tree", "tree.yaml", "--plugin", "plugin.py", "--world", world, "--out", "out")
        assert agentd_json(*arguments, "--seeds", "0:1", cwd=tmp_path)["successes"] == 1
        assert agentd_json(*arguments, "--seeds", "0:2", cwd=tmp_path)["successes"] == 2


class OwnedWorld(RisingWorld):
    def reset(self, seed, task):
        raise WorldError("conflict", "a daemon owns this world")


@pytest.mark.parametrize(
    "arguments",
    [
        (*EVAL, "--workers", 2, "--world", "{}"),
        (
            "train",
            "dial",
            *WITH_DIAL,
            "--steps",
            1,
            "--threads",
            1,
            "--set",
            "gate.set={{}}",
            "--set",
            "gate.world={}",
        ),
    ],
    ids=["eval", "gate"],
)
def test_a_world_that_belongs_to_another_ends_the_command(arguments):
    publish_dial(0.5)
    with served(OwnedWorld()) as world:
        said = agentd(*(str(each).format(world) for each in arguments), status=2).stderr
    assert ("a daemon owns this world" in said, Store().versions("dial")) == (True, ["1"])


def test_episodes_can_be_recorded_as_demonstrations(tmp_path):
    tree = tmp_path / "attack.yaml"
    tree.write_text("tree: {act: {attack: 1, ticks: 5}}")
    with served(RisingWorld()) as world:
        agentd("eval", "--tree", tree, "--seeds", "3,4", "--world", world, "--record", tmp_path / "demos")
    chunks = list(Demos(tmp_path / "demos").chunks())
    assert [chunk.actions for chunk in chunks] == [[{"attack": 1}] * 5] * 2
    assert chunks[0].inventories[:, ITEMS.index("log")].tolist() == [0, 1, 2, 3, 4, 5]


def test_a_cluster_that_loses_a_worker_gives_the_same_results_as_local_cores(tmp_path):
    publish_dial(0.5)
    arguments = (*EVAL, "--set", "sleep=0.2", "--seeds", "0:16", "--json")
    local = json.loads(agentd(*arguments, "--out", tmp_path / "local").stdout)
    out = tmp_path / "remote"
    with (
        cluster(tmp_path) as (address, workers),
        started(*arguments, "--cluster", address, "--out", out) as run,
    ):
        wait_for(lambda: lines_in(out / "episodes.jsonl") >= 3, 200)
        workers[0].kill()
        assert lines_in(out / "episodes.jsonl") < 16
        remote = json.loads(run.communicate()[0])
    assert 0 < local["successes"] < 16
    assert remote | {"out": None} == local | {"out": None}
    assert rows_of(out) == rows_of(tmp_path / "local")
