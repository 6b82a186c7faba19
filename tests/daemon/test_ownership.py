"""A world has one owner at a time, and is free again once that owner has gone."""

import signal
from contextlib import closing

import msgpack
import pytest
import zmq

from agentd.trees.document import SHIPPED
from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.wire.client import RemoteWorld
from support.commands import AGENTD, agentd, agentd_json
from support.plain_building_world import PlainWorld, listening
from support.processes import status_when
from support.serving import wait_for

ATTACK = "tree: {act: {attack: 1, ticks: forever}}"
ONE_LOG = "tree: {act: {attack: 1}}"


@pytest.mark.parametrize("home_of_others", ["home", "another home"])
def test_others_are_refused_until_the_owner_has_died(processes, endpoint, world, tmp_path, home_of_others):
    owner = processes.daemon(
        ATTACK, "--world", endpoint, "--name", "ada", "--paused", "--on-finish", "repeat"
    )
    client = processes.client("ada")
    status_when(client)
    client.step(3)
    tree, env = processes.tree(ONE_LOG), {"AGENTD_HOME": str(tmp_path / home_of_others)}
    evaluation = AGENTD, "eval", "--tree", tree, "--seeds", "0:2", "--world", endpoint, "--json"
    daemon = AGENTD, "--tree", tree, "--world", endpoint, "--json"
    training = AGENTD, "train", "survival", "--world", endpoint, "--no-gate", "--json"
    # One at a time, since rivals that share a home would also be refused by each other's lock.
    for rival in ((*daemon, "--on-finish", "repeat"), (*daemon, "--fresh"), evaluation, training):
        error = processes.start(*rival, env=env).result(status=2)["error"]
        assert f"the daemon 'ada' (pid {owner.pid}" in error
    assert (client.step().inventory, world.resets) == ({"log": 4}, 1)
    owner.kill()
    owner.wait()
    assert processes.start(*evaluation, env=env).result() and world.resets == 3
    assert processes.daemon(tree, "--world", endpoint, env=env).result()["inventory"] == {"log": 1}


def test_a_daemon_that_has_picked_up_an_episode_owns_it_before_its_first_step(
    processes, endpoint, tmp_path, monkeypatch
):
    tree, client = processes.tree(ATTACK), processes.client()
    for how in (signal.SIGKILL, signal.SIGSTOP):
        daemon = processes.daemon(tree, "--world", endpoint, "--paused")
        status_when(client)
        daemon.send_signal(how)
        wait_for(lambda: how == signal.SIGSTOP or daemon.poll())  # noqa: B023
    monkeypatch.setenv("AGENTD_HOME", str(tmp_path / "another home"))
    with closing(RemoteWorld(endpoint)) as other:
        assert other.observe().tick == 0
        for request in (lambda: other.step({}), lambda: other.reset(0, Task("forest"))):
            with pytest.raises(WorldError, match="is being played by the daemon 'default'"):
                request()


def test_a_world_that_knows_nothing_of_owners_is_guarded_on_this_machine(processes):
    with listening(world := PlainWorld()) as endpoint:
        tree = processes.tree("task: {name: build, size: [2, 2, 2]}\ntree: {wait: forever}")
        processes.daemon(tree, "--world", endpoint, "--paused")
        status_when(processes.client())
        episode, spelt_otherwise = world.episode, endpoint.replace("127.0.0.1", "localhost")
        assert (
            "being played by" in processes.daemon(tree, "--world", spelt_otherwise).result(status=2)["error"]
        )
        assert world.episode == episode


def test_a_daemon_does_not_reset_an_episode_that_another_client_has_begun(processes):
    class Checking(PlainWorld):
        def answer(self, request):
            if request["op"] == "step" and request["episode"] != self.episode:
                return {"ok": False, "error": {"code": "lost", "message": "no such episode"}}
            return super().answer(request)

    with listening(world := Checking()) as endpoint:
        tree = "task: {name: build, size: [2, 2, 2]}\ntree: {wait: forever}"
        daemon = processes.daemon(tree, "--world", endpoint, "--rate", 100, "--on-finish", "repeat")
        status_when(processes.client())
        world.episode = "another client's"
        assert "another client has started" in daemon.result(status=2)["error"]
        assert world.episode == "another client's"


def test_a_client_that_gives_no_name_owns_its_episode_over_any_connection(endpoint):
    def ask(socket, **request):
        socket.send(msgpack.packb(request))
        reply = msgpack.unpackb(socket.recv())
        return reply["ok"] or reply["error"]["code"]

    with zmq.Context() as context, context.socket(zmq.REQ) as first, context.socket(zmq.REQ) as second:
        for socket in (first, second):
            socket.rcvtimeo, socket.linger = 30_000, 0
            socket.connect(endpoint)
        reset = {"op": "reset", "seed": 0, "task": {"name": "forest"}}
        assert ask(first, **reset, episode="a") is True
        assert ask(second, **reset, episode="b") == "conflict"
        assert ask(second, op="step", episode="a", tick=0, action={}) is True
        second.close()
        assert ask(first, **reset, episode="c") is True


def test_by_default_a_world_and_its_home_admit_only_their_user(processes, home):
    server = processes.start(AGENTD, "world", "sim")
    wait_for(lambda: "serving a world" in server.said)
    assert f"ipc://{home}/run/world-sim" in server.said
    result = agentd_json("--tree", SHIPPED / "build.yaml", "--set", "blueprint=hut.yaml", "--world", "sim")
    assert result["status"] == "success"
    for path in (home, home / "logs", home / "run", home / "run" / "world-sim"):
        assert path.stat().st_mode & 0o077 == 0
    assert (
        "world-smi"
        in agentd("--tree", "chop_trees.yaml", "--world", "smi", "--world-timeout", 0, status=3).stderr
    )
