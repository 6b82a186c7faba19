"""Worlds and daemons that die, hang and come back."""

import signal
from contextlib import closing

from agentd.worlds.protocol import Task
from agentd.worlds.wire.client import RemoteWorld
from support.chaos import run_trial
from support.commands import agentd_json
from support.processes import status_when
from support.serving import free_endpoint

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


def test_a_second_driver_is_followed_when_ahead_and_stops_the_daemon_on_a_conflict(processes, endpoint):
    daemon = processes.daemon(ATTACK, "--world", endpoint, "--paused", "--on-finish", "repeat")
    client = processes.client()
    status_when(client)
    with closing(RemoteWorld(endpoint)) as other:
        other.observe()
        other.step({})
        other.step({})
        assert client.step(2).inventory == {"log": 1}
        other.observe()
        other.step({"jump": 1})
    client.resume()
    result = daemon.result(status=1)
    assert "second client" in result["reason"] and result["world_fault"]
