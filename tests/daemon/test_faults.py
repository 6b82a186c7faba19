"""Worlds and daemons that die, hang and come back."""

import signal
from contextlib import closing

from agentd.trees.loader import load_tree
from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.wire.client import RemoteWorld
from support.chaos import Meddler, run_trial
from support.commands import agentd_json
from support.processes import status_when
from support.serving import free_endpoint, wait_for

ATTACK = "tree: {act: {attack: 1, ticks: forever}}"


def test_two_of_each_seeded_fault(processes, home):
    faults, logs = run_trial(processes, home, faults=24, seed=1)
    assert faults.total() == 24 and logs == 9


def test_commands_are_answered_while_the_world_is_frozen_or_gone(processes):
    endpoint = free_endpoint()
    daemon = processes.daemon(ATTACK, "--world", endpoint, "--on-finish", "wait", "--rate", 100)
    client = processes.client()
    assert status_when(client, bool).state == "reconnecting"
    world = processes.world(endpoint, step_timeout_s=0.2)
    status_when(client, lambda status: status.tick)
    world.send_signal(signal.SIGSTOP)
    frozen = status_when(client, lambda status: status.state == "reconnecting")
    assert client.step(5).steps_left == 5
    world.send_signal(signal.SIGCONT)
    status = status_when(client, lambda status: status.state == "paused" and not status.steps_left)
    assert status.episodes == 1 and status.inventory["log"] == status.tick >= frozen.tick + 5
    world.kill()
    assert client.step().fault
    client.stop()
    assert daemon.result()["ticks"] == status.tick


def test_a_killed_daemon_picks_up_its_own_episode_and_no_other(processes, endpoint, world):
    tree, client = processes.tree(ATTACK), processes.client()

    def restarted(*arguments):
        daemon = processes.daemon(tree, "--world", endpoint, "--paused", *arguments)
        tick = status_when(client).tick
        log = client.step(3).log
        daemon.kill()
        daemon.wait()
        return tick, log

    assert restarted()[0] == 0
    tick, log = restarted()
    assert (tick, world.resets) == (3, 1)
    assert not agentd_json("replay", "show", log)["complete"]
    assert restarted("--fresh")[0] == restarted("--seed", 1)[0] == 0
    with closing(RemoteWorld(endpoint)) as other:
        other.reset(1, Task("survival"))
        other.step({})
    assert restarted("--seed", 1)[0] == 0


def test_a_driver_that_the_world_lets_in_is_followed_when_ahead_and_stops_the_daemon_on_a_conflict(
    processes, endpoint, tmp_path, monkeypatch
):
    proxy = f"ipc://{tmp_path}/proxy"  # Behind one, the world cannot tell who is still connected.
    with closing(Meddler(proxy, endpoint, None)), closing(RemoteWorld(proxy)) as other:
        daemon = processes.daemon(ATTACK, "--world", proxy, "--paused", "--on-finish", "repeat")
        client = processes.client()
        status_when(client)
        monkeypatch.setenv("AGENTD_HOME", str(tmp_path / "another home"))
        other.observe()
        other.step({})
        other.step({})
        assert client.step(2).inventory == {"log": 1}
        other.observe()
        other.step({"jump": 1})
        client.resume()
        result = daemon.result(status=1)
    assert "second client" in result["reason"] and result["world_fault"]


def test_a_world_that_starts_no_episode_is_at_fault_until_the_timeout(processes, endpoint, world):
    def no_game(*_):
        raise WorldError("lost", "no game listens")

    reset, world.reset = world.reset, no_game
    impatient = processes.daemon(ATTACK, "--world", endpoint, "--on-finish", "wait", "--world-timeout", 0.3)
    assert "starts no episode: no game listens" in impatient.result(status=3)["error"]
    assert impatient.said.count("world fault") == 1

    processes.daemon(ATTACK, "--world", endpoint, "--paused")
    client = processes.client()
    assert status_when(client, lambda status: status.fault).state == "reconnecting"
    world.reset = reset
    assert not status_when(client).fault


def test_a_tree_that_fails_at_once_is_repeated_ever_more_slowly(processes, endpoint):
    processes.daemon("tree: fail", "--world", endpoint, "--on-finish", "repeat")
    client = processes.client()
    status = status_when(client, lambda status: "keep ending at once" in (status.busy or ""))
    assert status.episodes <= 10
    client.load(load_tree(processes.tree(ATTACK)))
    assert status_when(client, lambda status: status.inventory).seed == client.status().episodes - 1


def test_after_a_loss_the_timeout_also_covers_a_world_that_says_it_is_busy(processes, endpoint, world):
    def lose(_):
        world.reset = lambda *_: wait_for(lambda: daemon.poll())
        raise WorldError("lost", "the game has gone")

    world.step = lose
    daemon = processes.daemon(ATTACK, "--world", endpoint, "--world-timeout", 0.5)
    assert "the game has gone" in daemon.result(status=3)["error"]
