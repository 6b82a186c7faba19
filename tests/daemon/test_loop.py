"""`play`, in this process."""

from contextlib import closing

import pytest

from agentd.models.provider import Models
from agentd.runtime.daemon.pace import Pace
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Ticked, TreeLoaded
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.protocol import WorldError
from agentd.worlds.wire.client import RemoteWorld

CHOP = "task: {max_ticks: 2}\ntree: {until: {has: {log: 2}}, act: {attack: 1}}"


def test_the_tree_sees_the_last_observation_and_observers_see_every_tick(processes, world):
    events = []
    result = play(load_tree(processes.tree(CHOP)), world, 4, Models(), [events.append])
    assert (result.status, result.seed, result.ticks, result.reached) == ("success", 4, 2, {"log": 1})
    assert list(map(type, events)) == [EpisodeStarted, TreeLoaded, Ticked, Ticked, Ticked, EpisodeEnded]
    assert [event.action for event in events[2:5]] == [{"attack": 1}, {"attack": 1}, None]


def test_a_socket_makes_no_difference(processes, world, endpoint):
    spec = load_tree(processes.tree(CHOP))
    with closing(RemoteWorld(endpoint)) as remote:
        assert play(spec, remote, 4, Models()) == play(spec, world, 4, Models())


@pytest.mark.parametrize(("code", "is_fault"), [("lost", True), ("stale", True), ("unsupported", False)])
def test_a_refused_step_is_the_worlds_fault_unless_the_action_is_wrong(processes, world, code, is_fault):
    def refuse(action):
        raise WorldError(code, "no")

    world.step = refuse
    spec = load_tree(processes.tree("tree: {wait: forever}"))
    result = play(spec, world, 0, Models())
    assert (result.status, result.world_fault) == ("failure", is_fault)


def test_the_rate_holds_despite_late_ticks_and_brings_no_burst_after_a_gap():
    pace, now = Pace(rate=20, paused=False), 0.0
    for _ in range(101):
        now += max(pace.wait_s(now), 0) + 0.004
        pace.ticked(now)
    assert now == pytest.approx(5, abs=0.01)
    pace.ticked(100)
    assert pace.wait_s(100) == pytest.approx(0.05)
