"""A world that was written from the protocol's page alone is played, checked, logged, verified and viewed."""

import json
import shutil
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from support.commands import agentd, agentd_json
from support.processes import status_when

PLUGIN = """
from agentd.skills.registry import skill

@skill(needs=("bite", "reel"))
def strike(agent):
    while not agent.obs["bite"]:
        yield {}
    yield {"reel": 1}
"""
SUPPER = "{task: angling, tree: [{act: {bait: fly}}, strike, {act: {cook: eel}}, {has: supper}]}"
TYPOS = """
task: angling
tree:
  - has: perhc
  - act: {rel: 1}
  - act: {bait: wrom}
"""


class Pond:
    def __init__(self, processes, name, **hello):
        self.endpoint = f"ipc://{processes.folder}/{name}"
        command = (sys.executable, "-m", "support.page_world", self.endpoint, json.dumps(hello))
        self._process = processes.start(*command)
        assert self._process.stdout.readline() == "ready\n", self._process.said

    def resets(self):
        """Ends the world, and gives the task of each reset that it has had."""
        self._process.kill()
        return [line.split()[1] for line in self._process.stdout]


@pytest.fixture
def pond(processes):
    return Pond(processes, "pond")


@pytest.fixture
def played(processes, pond, tmp_path):
    """The result of catching an eel and cooking it."""
    (plugin := tmp_path / "strike.py").write_text(PLUGIN)
    return processes.daemon(SUPPER, "--plugin", plugin, "--world", pond.endpoint).result()


def test_it_is_played_and_logged_in_its_own_words(played, pond, tmp_path):
    assert played["inventory"] == {"worm": 5, "fly": 1, "supper": 1}
    assert pond.resets() == ["angling"]

    agentd("replay", "export", played["log"], tmp_path / "log.jsonl")
    records = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    steps = [record for record in records if record["topic"].endswith("step")]
    actions = [step["action"] for step in steps if step.get("action")]
    assert actions == [{"bait": "fly"}, {"reel": 1}, {"cook": "eel"}]
    [bitten] = [step for step in steps if step["observations"]["bite"]]
    assert bitten["action"] == {"reel": 1}
    assert bitten["observations"]["ripples"] == [bitten["tick"] % 4, 1]


def test_each_task_has_its_own_keys(processes, pond):
    wrong = processes.tree("{task: rowing, tree: {has: perch}}")
    said = agentd("check", wrong, "--world", pond.endpoint, status=2).stderr
    assert "needs inventory, which the world 'pond' lacks in the task 'rowing'" in said

    rowing = "{task: rowing, tree: {act: {row: 1, ticks: forever}}}"
    result = processes.daemon(rowing, "--world", pond.endpoint).result(1)
    assert (result["reason"], result["ticks"]) == ("far bank", 20)


@pytest.mark.parametrize("command", [["check"], ["run", "--tree"], ["eval", "--seeds", "0", "--tree"]])
def test_typos_are_refused_before_any_reset(processes, pond, command):
    said = agentd(*command, processes.tree(TYPOS), "--world", pond.endpoint, status=2).stderr
    for meant in ("perch", "reel", "worm"):
        assert f"did you mean '{meant}'?" in said
    assert pond.resets() == []


def test_a_mistyped_task_is_not_loaded(processes, pond):
    processes.daemon("{task: angling, tree: {wait: forever}}", "--world", pond.endpoint, "--paused")
    status_when(processes.client())
    typo = processes.tree("{task: rowign, tree: {wait: 1}}")
    assert "did you mean 'rowing'?" in agentd("ctl", "load", typo, "--reset", status=2).stderr
    assert pond.resets() == ["angling"]


def test_its_log_is_verified_only_under_the_same_revision(processes, played, pond):
    same = agentd_json("replay", "verify", played["log"], "--world", pond.endpoint)
    assert (same["outcome"], same["ticks"]) == ("same", played["ticks"])

    revised = Pond(processes, "revised", revision=2)
    other = agentd_json("replay", "verify", played["log"], "--world", revised.endpoint, status=4)
    assert other["revisions"] == {"logged": 1, "replayed": 2}
    assert revised.resets() == []


@pytest.mark.skipif(not shutil.which("chromium"), reason="Debian's chromium is not installed")
def test_the_viewer_shows_its_frame_items_and_observations(played, tmp_path):
    agentd("replay", "view", played["log"], tmp_path / "pond.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{(tmp_path / 'pond.html').as_uri()}#{played['reached']['eel'] - 1}")
        expect(page.locator("#frame")).to_have_js_property("naturalHeight", 96)
        expect(page.locator("#frame")).to_have_js_property("naturalWidth", 128)
        assert "reel" in page.inner_text("#action")
        assert page.inner_text("#inventory").split() == ["5", "worm", "1", "fly"]
        assert page.inner_text("#observations").split()[:2] == ["bite", "yes"]
