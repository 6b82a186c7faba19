import subprocess
import sys
from contextlib import closing
from pathlib import Path

from agentd.models.store import Store
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from support.dials import PLUGIN, publish_dial
from support.processes import Processes, status_when
from support.serving import free_endpoint

ROOT = Path(__file__).parents[2]
EXAMPLE, EXAMPLE_TREE = ROOT / "examples/own_model.py", ROOT / "examples/own_model.yaml"


def test_the_documented_example_trains_a_policy_and_swaps_it_into_a_running_daemon(tmp_path):
    texts = [EXAMPLE.read_text(), EXAMPLE_TREE.read_text()]
    assert "".join(texts).count("\n") < 60
    assert all(text in (ROOT / "docs/models.md").read_text() for text in texts)
    subprocess.run([sys.executable, EXAMPLE, "0"], check=True)
    with closing(Processes(tmp_path)) as processes:
        processes.daemon(EXAMPLE_TREE, "--plugin", EXAMPLE, "--on-finish", "repeat", "--rate", 50)
        client = processes.client()
        before = status_when(client, lambda status: status.result)
        subprocess.run([sys.executable, EXAMPLE, "60"], check=True)
        after = status_when(client, lambda status: status.result.status == "success")
    assert (before.result.status, before.models) == ("failure", {"crafter": "1"})
    assert (after.pid, after.models) == (before.pid, {"crafter": "2"})


def test_a_swap_and_a_refusal_show_in_status_events_and_the_log(tmp_path, home):
    publish_dial(1)
    with closing(Processes(tmp_path)) as processes:
        processes.world(world := free_endpoint())
        daemon = processes.daemon(
            "tree: {reach: , repeat: forever}", "--plugin", PLUGIN, "--world", world, "--rate", 50
        )
        client = processes.client()
        status_when(client)
        events = processes.client().events()
        next(events)

        damaged = Store().path("dial", publish_dial(2, make_current=False)) / "weights.safetensors"
        damaged.write_bytes(damaged.read_bytes()[:-1])
        (home / "models/dial/current.json").write_text('{"format": 1, "history": ["1", "2"]}')
        refused = status_when(client, lambda status: status.refused_models)
        publish_dial(3)
        swapped = status_when(client, lambda status: status.models == {"dial": "3"})
        swap = next(event for event in events if event.get("kind") == "model_swap")
        events.close()
        client.stop()
        daemon.wait()
    assert (refused.models, refused.state) == ({"dial": "1"}, "running")
    assert "truncated" in refused.refused_models["dial"]
    assert (swapped.episodes, swapped.refused_models) == (1, {})
    assert swap["facts"] == {"name": "dial", "version": "3", "previous": "1"}
    notes = [note.kind for note in Log(Path(swapped.log)).of_kind(records.Note) if note.kind != "command"]
    assert notes == ["model_refused", "model_swap"]
