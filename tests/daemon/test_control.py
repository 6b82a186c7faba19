"""Steering a daemon with the client, with `agentd ctl`, and with raw messages."""

import json
import signal
import stat
import subprocess
import sys

import msgpack
import numpy as np
import pytest
import zmq

from agentd.base.errors import InputError, UnreachableError
from agentd.net.keys import KeyFolder
from agentd.runtime.control.messages import MAX_MESSAGE_BYTES
from agentd.trees.loader import load_tree
from support.commands import AGENTD, agentd, agentd_json
from support.processes import status_when
from support.serving import free_endpoint, wait_for

WALK = (
    "name: walk\ntree: {name: Plan, sequence: [{act: {forward: 1, ticks: 5}}, {name: Rest, wait: forever}]}"
)
CHOP = "name: chop\ntree: {until: {blackboard: enough}, act: {attack: 1}}"


@pytest.fixture
def start(processes, endpoint):
    def start(tree, *arguments):
        daemon = processes.daemon(tree, "--world", endpoint, *arguments)
        client = processes.client()
        status_when(client)
        return daemon, client

    return start


def test_pause_and_step_keep_the_skills_place(start, world):
    daemon, client = start(WALK, "--paused")
    assert (client.status().state, client.status().tick, world.applied) == ("paused", 0, [])
    assert client.step(3).tick == 3
    status = client.step(4)
    assert (status.state, status.tick, status.running) == ("paused", 7, ["Plan", "Rest"])
    assert world.applied == [{"forward": 1}] * 5 + [{}] * 2
    assert client.set_rate(200).rate == 200
    assert client.resume().state == "running"
    status_when(client, lambda status: status.tick > 10)
    assert client.stop().tree == "walk"
    assert daemon.result()["reason"] == "stopped"


def test_ctl(start, processes):
    daemon, _ = start(WALK, "--paused")
    assert agentd_json("ctl", "--name", "default", "step", 2)["tick"] == 2
    assert agentd_json("ctl", "load", processes.tree(CHOP), "--name", "default")["tree"] == "chop"
    assert "3 log" in agentd("ctl", "step", 3).stdout
    agentd("ctl", "set", "far", -3.5)
    assert agentd_json("ctl", "get", "far")["value"] == -3.5
    assert "did you mean 'far'" in agentd("ctl", "get", "fat", status=2).stderr
    assert "did you mean 'pause'" in agentd("ctl", "--json", "paws", status=2).stderr
    assert "--reset" in agentd("ctl", "--name", "other", "load", "--help").stdout
    assert "names in use: default" in agentd("ctl", "--name", "other", "status", status=3).stderr
    agentd("ctl", "set", "enough=true")
    agentd("ctl", "resume")
    result = daemon.result()
    assert (result["status"], result["ticks"], result["inventory"]) == ("success", 5, {"log": 3})


def test_ctl_imports_nothing_slow():
    code = "import sys, agentd.cli.ctl; assert not {'numpy', 'rich', 'structlog', 'yaml'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_bad_tree_is_refused_and_sighup_reloads_in_the_same_episode(start, processes, world):
    path = processes.tree(WALK)
    daemon, client = start(path, "--paused")
    client.step(2)
    for text in ("tree: {act: {build: place}}", "models: {survival: 99}\ntree: wait"):
        with pytest.raises(InputError):
            client.load(load_tree(processes.tree(text)))
    path.write_text("tree: [unclosed")
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: "bad YAML" in daemon.said)
    assert client.step().tree == "walk" and world.applied[-1] == {"forward": 1}
    path.write_text(CHOP)
    daemon.send_signal(signal.SIGHUP)
    status_when(client, lambda status: status.tree == "chop")
    assert (client.step().tick, world.resets, world.applied[-1]) == (4, 1, {"attack": 1})


def test_after_the_tree_has_ended_another_goes_on_from_there(start, processes, world):
    _, client = start("tree: [{set: {kept: 1}}, {act: {attack: 1, ticks: 2}}]", "--on-finish", "wait")
    assert status_when(client, lambda status: status.state == "waiting").result.status == "success"
    with pytest.raises(InputError, match="nothing to step"):
        client.step()
    client.load(load_tree(processes.tree("tree: [{blackboard: kept}, {act: {attack: 1}}]")))
    status = status_when(client, lambda status: status.state == "waiting" and status.episodes == 2)
    assert (status.result.status, status.inventory, world.resets) == ("success", {"log": 3}, 1)
    client.reset(seed=9)
    status = status_when(client, lambda status: status.state == "waiting" and status.episodes == 3)
    assert (status.result.status, status.seed, world.resets, client.blackboard()) == ("failure", 9, 2, {})


def test_the_event_stream_and_watch(start, processes):
    daemon, client = start(WALK, "--paused")
    watch = processes.start(AGENTD, "ctl", "watch")
    events = processes.client().events("tree_loaded", "ticked", "noted")
    assert [node["name"] for node in next(events)["nodes"]][::2] == ["Plan", "Rest"]
    client.step(6)
    events = (event for event in events if event["type"] != "tree_loaded")  # Sent again as `watch` joins.
    noted, ticked = next(events), next(events)
    assert (noted["kind"], noted["facts"]) == ("command", {"op": "step", "ticks": 6})
    assert (ticked["tick"], ticked["action"]) == (0, {"forward": 1})
    assert any(line.startswith(">   Rest") for line in watch.stdout)
    client.stop()
    watch.communicate(timeout=60)
    assert watch.returncode == daemon.wait(60) == 0
    assert [event["tick"] for event in events if event["type"] == "ticked"] == [1, 2, 3, 4, 5, 6]


def test_a_subscriber_that_never_reads_does_not_hold_the_daemon(start):
    _, client = start(CHOP, "--paused", "--no-log")
    with zmq.Context() as context, context.socket(zmq.SUB) as idler:
        idler.rcvhwm, idler.linger = 1, 0
        idler.subscribe("")
        idler.connect(client.status().events)
        assert idler.poll(60_000)
        assert client.step(6000).tick == 6000


def test_malformed_and_oversized_messages_change_nothing(start, home, tmp_path):
    _, client = start(WALK, "--paused")
    deep = json.loads("[" * 100 + "]" * 100)
    refused = [
        (b"\xc1", "bad_request"),
        (b"\x91" * 100_000, "bad_request"),
        ({"op": "eval"}, "bad_request"),
        ({"op": "step", "ticks": -1}, "bad_request"),
        ({"op": "rate", "rate": np.nan}, "bad_request"),
        ({"op": "status", "version": 2}, "unsupported"),
        ({"op": "load", "tree": str(tmp_path / "tree0.yaml")}, "bad_request"),
        ({"op": "load", "tree": {"nodes": 3}}, "refused"),
        ({"op": "set", "key": "k", "value": msgpack.ExtType(1, b"")}, "refused"),
        ({"op": "set", "key": "k", "value": deep}, "refused"),
        ({"op": "set", "key": "k", "value": "x" * 100_000}, "refused"),
    ]
    with zmq.Context() as context, context.socket(zmq.REQ) as raw:
        raw.rcvtimeo, raw.linger = 60_000, 0
        raw.connect(f"ipc://{home}/run/default.control")
        for message, code in refused:
            raw.send(message if isinstance(message, bytes) else msgpack.packb(message))
            assert msgpack.unpackb(raw.recv())["error"]["code"] == code
        with raw.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
            raw.send(bytes(MAX_MESSAGE_BYTES + 1))
            assert monitor.poll(60_000)
            raw.disable_monitor()
    assert (client.status().tick, client.blackboard(), client.step().tick) == (0, {}, 1)


def test_daemons_side_by_side_keep_their_own_sockets(start, processes, tmp_path, monkeypatch):
    home = tmp_path / ("deep" * 30)  # Too long a path for a socket.
    monkeypatch.setenv("AGENTD_HOME", str(home))
    first, client = start(WALK, "--paused")
    elsewhere = ["--world", free_endpoint(), "--on-finish", "wait"]
    second = processes.daemon(CHOP, *elsewhere)
    assert status_when(processes.client("default-2"), bool).pid == second.pid
    precious = tmp_path / "notes.txt"
    precious.write_text("mine")
    for clash in (
        ["--name", "default"],
        *(["--control", f"ipc://{p}"] for p in (home / "run/default.control", precious)),
    ):
        processes.daemon(CHOP, *elsewhere, *clash).result(status=2)
    assert processes.client().status().pid == client.status().pid == first.pid
    assert precious.read_text() == "mine"
    assert stat.S_IMODE((home / "run").stat().st_mode) == 0o700
    assert next(client.events("status"))["status"]["pid"] == first.pid


def test_tcp_control_admits_only_listed_keys(processes, endpoint, tmp_path, home):
    assert list(agentd_json("keys")["clients"]) == ["local"]
    assert stat.S_IMODE((home / "keys/server.key_secret").stat().st_mode) == 0o600
    control = free_endpoint()
    processes.daemon(WALK, "--world", endpoint, "--paused", "--control", control)
    client = processes.client(control=control)
    status_when(client)
    laptop = agentd_json("keys", "add", "laptop")["folder"]
    assert agentd_json("ctl", "--control", control, "--keys", laptop, "step")["tick"] == 1
    assert next(client.events("status"))["status"]["tick"] == 1

    stranger = KeyFolder(tmp_path / "stranger")
    stranger.create()
    (stranger.path / "server.key").write_bytes((home / "keys/server.key").read_bytes())
    agentd("keys", "remove", "local")
    for keys in (stranger.path, None):
        with pytest.raises(UnreachableError, match="does not accept this key"):
            processes.client(control=control, keys=keys, timeout_s=0.5).step()
    with zmq.Context() as context, context.socket(zmq.REQ) as raw, context.socket(zmq.SUB) as listener:
        raw.linger = listener.linger = 0
        raw.connect(control)
        raw.send(msgpack.packb({"op": "step"}))
        listener.subscribe("")
        listener.connect(client.status().events)
        assert not raw.poll(500) and not listener.poll(0)
    assert client.status().tick == 1
