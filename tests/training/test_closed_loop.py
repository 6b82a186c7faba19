"""Training jobs of the survival model, as users run them, against the simulator."""

from contextlib import closing
from pathlib import Path

import pytest

from agentd.models.store import SHIPPED, Store, publish
from agentd.models.survival.inventory import InventoryDynamics
from agentd.training.demos.reader import Demos
from agentd.worlds.survival import ITEMS
from support.commands import agentd, agentd_json
from support.processes import Processes, status_when

INVENTORY_ONLY = ("train", "survival", "--from", "current", "--set", "vision=false", "--threads", 1)
CRAFTS_THAT_WORK = """
task: {name: survival, inventory: {log: 3}}
tree:
  repeat: 3
  sequence: [{act: {craft: planks}}, {wait: 5}, {act: {craft: stick}}, {wait: 5}]
"""


@pytest.fixture(autouse=True)
def untrained_inventory_model(home):
    shipped = Store().read("survival", SHIPPED)
    tensors = {**shipped.tensors(), **InventoryDynamics.untrained().tensors()}
    publish("survival", tensors, settings=shipped.manifest.settings)


def test_a_failing_daemon_succeeds_once_another_process_has_trained(tmp_path):
    with closing(Processes(tmp_path)) as processes:
        options = ("--set", "task.inventory.log=3", "--set", "task.max_ticks=200", "--on-finish", "repeat")
        processes.daemon(Path("craft_pickaxe.yaml"), *options, "--rate", 100)
        client = processes.client()
        before = status_when(client, lambda status: status.result)
        gate = ("--set", "gate.seeds=0:3", "--set", "gate.set={task.inventory.log: 3, task.max_ticks: 200}")
        job = agentd_json(*INVENTORY_ONLY, "--set", "episodes=150", *gate, "--set", "gate.shipped=false")
        after = status_when(client, lambda status: status.result.status == "success")
    assert (before.result.status, before.models) == ("failure", {"survival": "1"})
    assert (job["published"], job["scores"]["gate"]["current"]) == ("2", 0)
    assert (after.pid, after.models) == (before.pid, {"survival": "2"})
    assert after.result.inventory["wooden_pickaxe"] == 1


def test_demonstrations_that_never_fail_a_craft_teach_that_planks_need_a_log(tmp_path):
    tree, demos = tmp_path / "crafts.yaml", tmp_path / "demos"
    tree.write_text(CRAFTS_THAT_WORK)
    agentd("eval", "--tree", tree, "--seeds", "0:4", "--record", demos, "--workers", 1)
    for chunk in Demos(demos).chunks():
        assert chunk.inventories[-1, [ITEMS.index("planks"), ITEMS.index("stick")]].tolist() == [6, 12]
    (demos / "MineRLObtainIronPickaxe-v0/v4_seed_2/recording.mp4").write_bytes(b"broken")

    job = agentd_json(*INVENTORY_ONLY, "--demos", demos, "--no-gate")
    dynamics = Store().load("survival", job["published"]).inventory
    names, state_of = dynamics.names, dynamics.names.state_of
    changes = dynamics.changes([state_of({"log": 1}, {}), state_of({}, {}), state_of({"planks": 4}, {})])
    planks = changes[:, names.commands.index(("craft", "planks")), names.items.index("planks")]
    assert planks.round().tolist() == [4, 0, 0]
    assert list(job["scores"]["skipped"]) == ["MineRLObtainIronPickaxe-v0/v4_seed_2"]
