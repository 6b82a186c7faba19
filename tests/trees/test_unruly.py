"""Plugins that hang, exit or hand over odd values."""

import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentd.base.errors import InputError
from agentd.base.plain import plain_data
from agentd.models.provider import Models
from agentd.runtime.events import Noted, Ticked
from agentd.runtime.loop import Episode, play
from agentd.trees import watchdog
from agentd.trees.plugins import load_plugins
from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.sim.world import Simulator
from support.commands import agentd_json
from support.tiny_world import TinyWorld

PLUGIN = Path(__file__).parents[1] / "support" / "unruly_plugin.py"
load_plugins([PLUGIN])
TOO_LONG = "took more than 0.2 s over one tick"


@pytest.fixture
def run(load):
    return lambda nodes, *observers: play(load(f"tree: {nodes}"), TinyWorld(), 0, Models(), observers)


@pytest.fixture
def episode(load):
    def begin(nodes, *observers):
        spec, world = load(f"tree: {nodes}"), TinyWorld()
        return Episode(spec, world, world.hello(), world.reset(0, spec.task), Models(), observers)

    return begin


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("AGENTD_LEAF_LIMIT", "0.2")
    monkeypatch.setattr(watchdog, "LOOK_EVERY_S", 0.02)


@pytest.mark.parametrize(
    "deed", ["spin", "catch_exception", "catch_all", "catch_all_asleep", "spin_twice", "sleep", "block"]
)
def test_a_stuck_skill_ends_the_episode_whatever_the_tree_would_retry(run, impatient, deed):
    events = []
    result = run(f"{{unruly: {deed}, retry: forever}}", events.append)
    assert (result.status, result.reason, result.ticks) == ("failure", f"unruly: {TOO_LONG}", 1)
    [note] = [event for event in events if isinstance(event, Noted)]
    assert "unruly_plugin.py" in note.facts["traceback"]


@pytest.mark.parametrize(
    ("nodes", "culprit"),
    [
        ("{wait: 1, if: {unruly_test: spin}, optional: true}", "unruly_test"),
        ("{unruly_cleanup: spin, timeout: 1, retry: forever}", "unruly_cleanup"),
        ("{unruly_follower: spin}", "a skill's follow callback"),
    ],
)
def test_other_stuck_code_does_too_and_on_any_thread(run, impatient, nodes, culprit):
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(run, nodes).result().reason == f"{culprit}: {TOO_LONG}"


def test_an_interruption_closes_the_skills_beside_it(episode, impatient):
    playing = episode("[{parallel: [tidy, {unruly_test: spin}]}]")
    playing.tick()
    assert (playing.result.status, playing.agent.blackboard) == ("failure", {"tidied": 1})


def test_a_stuck_cleanup_does_not_hold_up_the_next_tree(episode, load, impatient):
    events = []
    playing = episode("{unruly_cleanup: spin}", events.append)
    playing.tick()
    playing.load(load("tree: succeed"))
    playing.tick()
    assert playing.result.status == "success"
    assert [each.facts["error"] for each in events if isinstance(each, Noted)] == [
        f"unruly_cleanup: {TOO_LONG}"
    ]


def test_another_thread_sees_who_is_deciding_and_interrupts(episode):
    playing = episode("{name: Ponder, unruly: spin}")
    playing.interrupt("too early")
    playing.tick()
    assert (playing.deciding, playing.result) == (None, None)

    def stop():
        while playing.deciding != "Ponder":
            time.sleep(0.01)
        playing.interrupt("stopped")

    threading.Thread(target=stop, daemon=True).start()
    playing.tick()
    assert (playing.deciding, playing.result.reason) == (None, "Ponder: stopped")


def test_an_interruption_never_lands_outside_the_call(monkeypatch):
    monkeypatch.setattr(watchdog, "LOOK_EVERY_S", 0.0002)
    guard, interrupted = watchdog.Watchdog(), 0
    guard.request = "now"
    guard.start()
    for number in range(1000):
        try:
            guard.run("nap", lambda: time.sleep(number % 10 / 10_000))  # noqa: B023
        except watchdog.Interrupted as error:
            interrupted += 1
            assert str(error) == "now"
    guard.close()
    assert interrupted


def test_a_bad_limit_is_refused(run, monkeypatch):
    monkeypatch.setenv("AGENTD_LEAF_LIMIT", "soon")
    with pytest.raises(InputError, match="AGENTD_LEAF_LIMIT=soon"):
        run("succeed")


@pytest.mark.parametrize(
    ("deed", "error"),
    [("exit", "SystemExit: 0"), ("cancel", "CancelledError"), ("fake_ctrl_c", "KeyboardInterrupt")],
)
def test_a_leaf_that_would_end_the_process_fails_its_node(run, deed, error):
    assert run(f"{{unruly: {deed}}}").reason == f"unruly: raised {error}"
    assert run(f"{{unruly_test: {deed}}}").reason == f"unruly_test: raised {error}"
    assert run(f"{{unruly_follower: {deed}}}").reason == f"a skill's follow callback: raised {error}"
    assert run(f"{{unruly_cleanup: {deed}, timeout: 1, optional: true}}").status == "success"
    with pytest.raises(InputError, match=f"tree.yaml:1:8: unruly_prepare: its prepare raised {error}"):
        run(f"{{unruly_prepare: {deed}}}")


@pytest.mark.parametrize(
    ("deed", "number", "handler", "error"),
    [
        ("ctrl_c", signal.SIGINT, signal.default_int_handler, KeyboardInterrupt),
        ("sigterm", signal.SIGTERM, lambda *_: exit(3), SystemExit),
    ],
)
def test_a_real_signal_passes_through_a_skill(run, deed, number, handler, error):
    earlier = signal.signal(number, handler)
    try:
        with pytest.raises(error):
            run(f"{{unruly: {deed}, optional: true}}")
    finally:
        signal.signal(number, earlier)


def test_results_and_events_are_plain_data(run):
    events = []
    result = run("odd_results", events.append)
    assert result.reason == "odd_results: half\\ud800"
    assert next(event for event in events if isinstance(event, Ticked)).decision == result.details
    assert result.details.pop("object").startswith("<object")
    assert result.details == {
        "numpy": [0, 1],
        "nan": None,
        "keys": {"[1, 2]": 3, "None": 4},
        "loop": ["..."],
        "half\\ud800": "half\\udc00",
        "huge": str(2**70),
    }
    assert msgspec.json.encode([event.changes for event in events if isinstance(event, Ticked)])


ATOMS = st.one_of(st.none(), st.integers(), st.floats(), st.text(st.characters()), st.binary(), st.dates())


@given(
    st.recursive(ATOMS, lambda inner: st.tuples(inner, inner) | st.dictionaries(ATOMS, inner), max_leaves=8)
)
def test_plain_data_survives_both_formats(value):
    data = plain_data(value)
    assert (
        data == json.loads(msgspec.json.encode(data)) == msgspec.msgpack.decode(msgspec.msgpack.encode(data))
    )


def test_a_world_with_another_owner_is_refused(load):
    def refuse(seed, task):
        raise WorldError("conflict", "ada is playing here")

    world = TinyWorld()
    world.reset = refuse
    with pytest.raises(InputError, match=r"^ada is playing here$"):
        play(load("tree: succeed"), world, 0, Models())


@pytest.fixture(scope="module")
def simulator():
    return Simulator()


@pytest.mark.parametrize(
    ("task", "action", "says"),
    [
        ("survival", {"foward": 1}, "no action key 'foward'; did you mean 'forward'?"),
        ("survival", {3: 1}, "no action key '3'; expected one of: attack"),
        ("survival", {"craft": "plank"}, "cannot craft 'plank'; did you mean 'planks'?"),
        ("survival", "{'jump': object()}", "a value of type object cannot be sent"),
        ("build", {"build": "place", "blok": "dirt"}, "did you mean 'block'?"),
        ("build", {"build": "plcae"}, "did you mean 'place'?"),
    ],
)
def test_a_wrong_action_ends_the_episode_and_names_its_node(load, simulator, task, action, says):
    node = {"name": "Walk", "sends": str(action), "retry": "forever"}
    result = play(load(json.dumps({"task": task, "tree": node})), simulator, 0, Models())
    assert (result.status, result.ticks, result.world_fault) == ("failure", 0, False)
    assert result.reason.startswith("Walk: ") and says in result.reason


def test_the_simulator_refuses_a_misspelt_key_from_any_client(simulator):
    simulator.reset(0, Task("build"))
    with pytest.raises(WorldError, match="did you mean 'build'"):
        simulator.step({"biuld": "place"})


def test_a_worlds_own_keys_are_sent(load):
    world = TinyWorld()
    declared = msgspec.structs.replace(world.hello(), actions=["chat", "build"])
    world.hello, world.step = lambda: declared, lambda action: world.applied.append(action) or world.observe()
    spec = load("tree: [{act: {other: {chat: hi}}}, {act: {build: place, block: dirt}}]")
    assert play(spec, world, 0, Models()).status == "success"
    assert world.applied == [{"chat": "hi"}, {"build": "place", "block": "dirt"}]
    with pytest.raises(InputError, match="did you mean 'chat'"):
        play(load("tree: {act: {other: {chatt: hi}}}"), world, 0, Models())


def test_a_tree_that_fails_as_the_world_ends_keeps_its_reason(run):
    assert run("[{act: {sneak: 1}}, {has: log}]").reason == "died; has: only 0 of 1 log"
    assert run("[{act: {sneak: 1}}, wait]").reason == "died"


def test_eval_goes_on_after_a_stuck_skill_and_agrees_with_run(tmp_path):
    tree = tmp_path / "tree.yaml"
    head = "task: {name: build, size: [4, 4, 4]}\ntree: [{odd_results: , optional: true}, {unruly: %s}]"
    options = "--tree", tree, "--plugin", PLUGIN
    tree.write_text(head % "exit")
    result = agentd_json(*options, status=1)
    assert (result["reason"], result["details"]["nan"]) == ("unruly: raised SystemExit: 0", None)
    tree.write_text(head % "sleep")
    limit = os.environ | {"AGENTD_LEAF_LIMIT": "1"}
    report = agentd_json("eval", *options, "--seeds", "0:3", "--workers", 2, env=limit)
    assert report["failures"] == {"unruly: took more than 1 s over one tick": 3}
