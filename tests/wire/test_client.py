"""The client, against our server and against worlds that misbehave."""

import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import msgpack
import numpy as np
import pytest
import zmq

from agentd.base.errors import InputError, UnreachableError
from agentd.net.keys import KeyFolder
from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.wire import server
from agentd.worlds.wire.client import RemoteWorld
from support.serving import ReportingClient, free_endpoint, served
from support.tiny_world import TinyWorld

FOREST = Task("forest")
FRAME = {"dtype": "uint8", "shape": [64, 64, 3], "data": bytes(64 * 64 * 3)}


@contextmanager
def scripted(step_replies):
    """A REP world whose answers to steps are given: bytes as they are, maps as changes to a good reply."""
    endpoint, stopping = free_endpoint(), threading.Event()

    def reply_to(request):
        good = {"ok": True, "seq": request["seq"], "obs": {"pov": FRAME}, "done": False}
        if request["op"] == "hello":
            return {**good, "version": 1, "name": "scripted", "tasks": [], "observations": [], "actions": []}
        if request["op"] == "reset":
            return {**good, "episode": request["episode"], "seed": 0, "task": request["task"], "tick": 0}
        change = step_replies.pop(0)
        return change if isinstance(change, bytes) else {**good, "tick": request["tick"] + 1, **change}

    def answer():
        with zmq.Context() as context, context.socket(zmq.REP) as socket:
            socket.linger = 0
            socket.bind(endpoint)
            while not stopping.is_set():
                if socket.poll(20):
                    reply = reply_to(msgpack.unpackb(socket.recv()))
                    socket.send(reply if isinstance(reply, bytes) else msgpack.packb(reply))

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    try:
        yield endpoint
    finally:
        stopping.set()
        thread.join()


def test_a_remote_world_gives_what_the_same_world_gives_in_process():
    local = TinyWorld()
    with served(TinyWorld()) as endpoint, closing(RemoteWorld(endpoint)) as remote:
        assert remote.hello() == local.hello()
        pairs = [(remote.reset(3, FOREST), local.reset(3, FOREST))]
        for action in ({"attack": np.int64(1)}, {"camera": np.float32([0, 5])}, {"sneak": 1}):
            pairs.append((remote.step(action), local.step(action)))
        pairs.append((remote.observe(), local.observe()))
    for ours, theirs in pairs:
        assert np.array_equal(ours.obs.pop("pov"), theirs.obs.pop("pov"))
        assert ours == theirs


@pytest.mark.parametrize(
    "nonsense",
    [
        b"\xc1 not msgpack",
        {"tick": 99},
        {"seq": None},
        {"obs": {}},
        {"obs": {"pov": {**FRAME, "data": b"short"}}},
        {"obs": {"pov": {**FRAME, "shape": [32, 128, 3]}}},
        {"obs": {"pov": FRAME, "inventory": {"log": "many"}}},
        {"ok": False},
    ],
)
def test_nonsense_is_a_fault_and_the_step_is_sent_again(nonsense):
    delays = []
    with (
        scripted([nonsense, {"reward": 1}]) as endpoint,
        closing(ReportingClient(endpoint, waiting=delays.append)) as world,
    ):
        world.reset(0, FOREST)
        assert world.step({}).reward == 1
    assert any(delay and "nonsense" in delay.reason for delay in delays)


def test_busy_is_waited_out_and_is_no_fault(monkeypatch):
    monkeypatch.setattr(server, "BUSY_AFTER_S", 0.05)
    delays, slow = [], TinyWorld(reset_s=1)
    with served(slow) as endpoint, closing(ReportingClient(endpoint, waiting=delays.append)) as world:
        assert world.reset(0, FOREST).tick == 0
    assert {delay.kind for delay in delays if delay} == {"busy"}
    assert slow.resets == 1


def test_a_restarted_world_has_lost_the_episode():
    endpoint = free_endpoint()
    with closing(RemoteWorld(endpoint)) as world:
        with served(TinyWorld(), endpoint):
            world.reset(0, FOREST)
        with served(TinyWorld(), endpoint), pytest.raises(WorldError) as refusal:
            world.step({})
    assert refusal.value.code == "lost"


def test_an_absent_world_is_unreachable():
    with (
        closing(RemoteWorld(free_endpoint(), patience_s=0)) as world,
        pytest.raises(UnreachableError, match="nothing listens"),
    ):
        world.hello()


def test_only_clients_on_the_list_reach_a_world_with_keys(tmp_path):
    keys = KeyFolder(tmp_path / "keys")
    friend, stranger = keys.add_client("friend"), keys.add_client("stranger")
    (keys.path / "allowed" / "stranger.key").unlink()
    with served(TinyWorld(), keys=keys.path) as endpoint, closing(RemoteWorld(endpoint, friend)) as world:
        assert world.hello().name == "tiny"
        for folder in (stranger, None):
            with (
                closing(RemoteWorld(endpoint, folder, patience_s=0.2)) as world,
                pytest.raises(UnreachableError),
            ):
                world.hello()


@pytest.mark.parametrize(
    "endpoint", ["5555", "tcp://localhost", "tcp://127.0.0.1:99999", "ipc://", "ipc://@a"]
)
def test_bad_endpoints_are_named(endpoint):
    with pytest.raises(InputError, match="is not an endpoint"):
        RemoteWorld(endpoint)


def test_the_wire_imports_nothing_that_the_bridges_environment_lacks():
    code = (
        "import sys, agentd.worlds.wire.client, agentd.worlds.wire.server\n"
        "assert not {'torch', 'numba', 'gymnasium', 'py_trees'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
