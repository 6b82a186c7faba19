import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentd.models.provider import Models
from agentd.runtime.loop import Episode
from agentd.trees.checks import spec_from_data
from agentd.trees.outlook import outlook
from agentd.trees.spec import children_of
from support.tiny_world import TinyWorld
from support.trees import Driver, spec_of

JUMP, HIT = "{act: {jump: 1}}", "{act: {attack: 1}}"


@pytest.mark.parametrize(
    ("nodes", "actions", "ending"),
    [
        (f"[{JUMP}, {{wait: 2}}, {{set: {{a: 1}}}}, {HIT}]", "jump - - attack", "success"),
        (f"[stumble, {JUMP}]", "forward forward", "stumble: tripped"),
        (f"{{selector: [stumble, {JUMP}, {HIT}]}}", "forward forward jump", "success"),
        ("{selector: [{stumble: 1}, {wait: 1, if: {has: log}}]}", "forward", "stumble: tripped"),
        ("{selector: [{has: log}, {holding: log}]}", "", "holding: air, not log"),
        ("{act: {jump: true, ticks: 2}, repeat: 2}", "jump jump jump jump", "success"),
        ("{stumble: 1, repeat: 3}", "forward", "stumble: tripped"),
        ("{stumble: 1, retry: 3}", "forward forward forward", "stumble: tripped"),
        ("{fail: no, retry: 3}", "- -", "fail: no"),
        ("{act: {attack: 1}, until: {has: {log: 3}}}", "attack attack attack", "success"),
        ("{act: {attack: 1, ticks: 9}, until: [{has: log}, {on_tick: 2}]}", "attack attack", "success"),
        ("{stumble: 1, until: succeed}", "", "success"),
        ("{stumble: 1, until: {has: log}}", "forward", "stumble: tripped"),
        ("{wait: 9, while: {invert: {on_tick: 2}}}", "- -", "on_tick 2: succeeded, and is inverted"),
        ("{wait: 2, if: {on_tick: 0}}", "- -", "success"),
        ("{wait: 2, if: {on_tick: 1}}", "", "on_tick 1: false"),
        ("{wait: 2, timeout: 2}", "- -", "success"),
        (
            "{sequence: [{tidy: , name: Tidy up}], timeout: 2}",
            "left left",
            "Tidy up: timed out after 2 ticks",
        ),
        ("{tidy: , timeout: 1, retry: 2}", "left left", "tidy: timed out after 1 ticks"),
        ("{wait: 1, until: {has: log}, timeout: 3}", "- - -", "wait: timed out after 3 ticks"),
        (f"[{{stumble: 1, optional: true}}, {JUMP}]", "forward jump", "success"),
        ("{invert: {stumble: 1}}", "forward", "success"),
        (f"{{parallel: [{JUMP}, {{wait: 3}}]}}", "jump - -", "success"),
        ("[{parallel: [tidy, {wait: 2}], succeed_on: one}, wait]", "left left -", "success"),
        ("{parallel: [tidy, {has: log}]}", "", "has: only 0 of 1 log"),
        (
            "{memory: false, parallel: [tidy, {invert: {on_tick: 1}}]}",
            "left",
            "on_tick 1: succeeded, and is inverted",
        ),
        ("{memory: false, sequence: [{on_tick: 0}, tidy]}", "left", "on_tick 0: false"),
        ("{sequence: [{on_tick: 0}, {wait: 2}]}", "- -", "success"),
        ("{name: Open the door, fail: it is locked}", "", "Open the door: it is locked"),
    ],
)
def test_a_tree_acts_and_ends_as_written(drive, nodes, actions, ending):
    driver = drive(nodes)
    assert driver.finish() == actions
    assert ending == ("success" if driver.last.status == "success" else driver.last.reason)


def test_a_guard_preempts_and_the_plan_then_starts_again(drive):
    guard = "{name: Swim, act: {jump: 1, ticks: 2}, if: {on_tick: 1}}"
    driver = drive(f"{{until: {{on_tick: 5}}, memory: false, selector: [{guard}, tidy]}}")
    driver.tick()
    assert driver.tree.running() == ["until on_tick 5", "selector memory=false", "tidy"]
    assert driver.tick().action == {"jump": 1}
    assert ("tidy", "halted", "preempted by Swim") in driver.changes()
    assert driver.blackboard["tidied"] == 1
    assert driver.finish() == "left jump jump left left"
    assert ("tidy", "halted", "preempted by on_tick 5") in driver.changes()
    assert driver.tree.running() == []


@pytest.mark.parametrize(
    ("first", "diary"),
    [
        ("{job: urgent, if: {on_tick: 1}}", "close routine, start urgent, close urgent"),
        ("{watch: urgent, if: {on_tick: 1}}", "close routine, start urgent, close urgent"),
        ("[{on_tick: 1}, {jot: noted}]", "close routine, noted"),
    ],
)
def test_a_halted_skill_closes_before_its_successor_starts(drive, first, diary):
    driver = drive(f"{{memory: false, selector: [{first}, {{job: {{label: routine, ticks: 9}}}}]}}")
    driver.finish()
    assert ", ".join(driver.blackboard["diary"]) == f"start routine, {diary}"


@pytest.mark.parametrize(
    "nodes",
    [
        "sequence: [{top_up: 0}, JOB]",
        "sequence: [{set: {a: 1}, if: {on_tick: 2}, optional: true}, JOB]",
        "selector: [{stumble: 0}, JOB]",
    ],
)
def test_a_skill_that_keeps_ending_at_once_disturbs_nothing(drive, nodes):
    driver = drive("{memory: false, " + nodes.replace("JOB", "{job: {ticks: 4}}") + "}")
    assert driver.finish() == "forward forward forward forward"
    assert driver.blackboard["diary"] == ["start job", "close job"]


def test_a_skill_that_made_way_for_nothing_starts_again_and_its_sequence_keeps_its_place(drive):
    driver = drive("{memory: false, selector: [{stumble: 0, if: {on_tick: 3}}, [{job: a}, {job: b}]]}")
    driver.finish()
    assert ", ".join(driver.blackboard["diary"]) == "start a, close a, start b, close b, start b, close b"


def test_a_tick_on_which_nothing_changes_reports_nothing(drive):
    driver = drive("{memory: false, selector: [[succeed, {has: log}], {wait: 9}]}")
    assert driver.tick().changes
    assert driver.tick().changes == []


def test_an_end_and_a_restart_on_one_tick_are_both_reported(drive):
    driver = drive("{stumble: 1, retry: forever}")
    driver.tick()
    driver.tick()
    assert driver.changes() == [("stumble 1", "failure", "stumble: tripped"), ("stumble 1", "running", "")]


def test_a_loop_that_takes_no_time_lets_the_world_move(drive):
    driver = drive("{sequence: [{succeed: , repeat: forever}], repeat: forever, timeout: 3}")
    assert driver.finish() == "- - -"


@pytest.mark.parametrize("after", [0, 2])
def test_a_skill_that_raises_fails_its_node_with_a_traceback(drive, after):
    driver = drive(f"{{selector: [{{explode: {after}}}, {JUMP}]}}")
    [error] = [error for _ in range(after + 1) for error in driver.tick().errors]
    assert error["error"] == "explode: raised ValueError: boom"
    assert 'raise ValueError("boom")' in error["traceback"]
    assert driver.last.action == {"jump": 1}


def test_closing_a_tree_lets_its_skill_clean_up_once(drive):
    driver = drive("[succeed, tidy]")
    driver.tick()
    assert driver.tree.close("bye") == [(2, "halted", "bye"), (0, "halted", "bye")]
    assert driver.tree.close() == []
    assert driver.blackboard == {"tidied": 1}


@pytest.mark.parametrize(
    ("test", "holds"),
    [
        ("mode", True),
        ("zero", False),
        ("absent", False),
        ("{key: mode, equals: dig}", True),
        ("{key: zero, equals: 0}", True),
        ("{key: depth, at_least: 3, at_most: 5}", True),
        ("{key: depth, at_least: 5}", False),
        ("{key: mode, at_most: 5}", False),
    ],
)
def test_blackboard_conditions(drive, test, holds):
    driver = drive(f"[{{set: {{mode: dig, depth: 4, zero: 0}}}}, {{blackboard: {test}}}]")
    assert driver.tick().status == ("success" if holds else "failure")


def test_a_raw_action_is_sent_as_the_protocol_spells_it(drive):
    action = drive("{act: {forward: yes, camera: [1, -2.5], craft: Planks}}").tick().action
    assert json.dumps(action, sort_keys=True) == '{"camera": [1.0, -2.5], "craft": "planks", "forward": 1}'


def test_random_actions_vary_and_repeat_from_run_to_run(drive):
    first, second = drive("{random_actions: 40}"), drive("{random_actions: 40}")
    first.finish()
    second.finish()
    assert first.world.applied == second.world.applied
    assert {action["attack"] for action in first.world.applied} == {0, 1}


CONDITIONS = st.sampled_from(["succeed", {"has": "log"}, {"on_tick": 3}, {"invert": {"on_tick": 2}}])
LEAVES = st.sampled_from(
    [{"tidy": None}, {"stumble": 1}, {"wait": 2}, {"explode": 1}, {"act": {"attack": 1}}]
)
COUNTS = dict.fromkeys(("repeat", "retry", "timeout"), st.integers(1, 3))
MODIFIERS = st.fixed_dictionaries({}, optional=COUNTS | dict.fromkeys(("until", "while", "if"), CONDITIONS))


def composites(nodes):
    kinds, lists = (
        st.sampled_from(["sequence", "selector"]),
        st.lists(nodes | CONDITIONS, min_size=1, max_size=3),
    )
    serial = st.builds(
        lambda kind, children, memory: {kind: children, "memory": memory}, kinds, lists, st.booleans()
    )
    raced = nodes.map(lambda node: {"parallel": [node, {"wait": 3}], "succeed_on": "one"})
    return st.builds(dict.__or__, serial | raced | nodes.map(lambda node: {"invert": node}), MODIFIERS)


@given(st.recursive(LEAVES, composites, max_leaves=12))
def test_any_tree_reports_a_true_and_whole_story(tmp_path_factory, nodes):
    spec = spec_of(tmp_path_factory.getbasetemp(), json.dumps({"tree": nodes}))
    assert spec_from_data(json.loads(json.dumps(spec.to_data()))) == spec
    driver, told = Driver(spec), {}
    parents = {child: number for number, children in enumerate(children_of(spec.nodes)) for child in children}
    for _ in range(12):
        tick = driver.tick()
        assert all(reason for _, status, reason in tick.changes if status in ("failure", "halted"))
        told |= {number: status for number, status, _ in tick.changes}
        running = {number for number, status in told.items() if status == "running"}
        assert running == {
            node.number for node in driver.tree.root.iterate() if node.status.name == "RUNNING"
        }
        assert all(parents[number] in running for number in running - {0})
        actors = [number for number in running if spec.nodes[number].type in ("tidy", "stumble", "act")]
        assert len(actors) == bool(tick.action)
        assert tick.reason or tick.status == "running"


JOBS = st.builds(
    lambda ticks, fails: {"job": {"ticks": ticks, "fails": fails}}, st.integers(1, 3), st.booleans()
)
GUARDED_JOBS = st.builds(lambda job, tick: job | {"if": {"on_tick": tick}}, JOBS, st.integers(0, 4))


def preempted(nodes):
    return st.builds(
        lambda urgent, tick, routine: {"memory": False, "selector": [[{"on_tick": tick}, urgent], routine]},
        nodes,
        st.integers(1, 3),
        nodes,
    )


JOB_TREES = st.recursive(
    JOBS | GUARDED_JOBS, lambda nodes: composites(nodes) | preempted(nodes), max_leaves=10
)


@settings(max_examples=150)
@given(JOB_TREES, JOB_TREES, st.integers(1, 8))
def test_in_any_tree_one_skill_is_open_at_a_time_and_each_closes_once(
    tmp_path_factory, first, second, load_at
):
    first, second = (
        spec_of(tmp_path_factory.getbasetemp(), json.dumps({"tree": each})) for each in (first, second)
    )
    world = TinyWorld()
    episode = Episode(first, world, world.hello(), world.reset(0, first.task), Models())
    while not episode.result:
        episode.tick()
        if not episode.result and episode.state.tick == load_at:
            episode.load(second)
        if not episode.result and episode.state.tick == 12:
            episode.end("failure", "stopped")
    diary = episode.agent.blackboard.get("diary", [])
    assert diary == ["start job", "close job"] * (len(diary) // 2)


ENDLESS = st.sampled_from(
    [{"wait": "forever"}, {"wait": 1, "repeat": "forever"}, {"fail": "no"}, {"top_up": 2}]
)


@settings(max_examples=150)
@given(st.recursive(LEAVES | JOBS | ENDLESS, composites, max_leaves=8))
def test_no_tree_succeeds_that_is_said_to_be_unable_to(tmp_path_factory, nodes):
    spec = spec_of(tmp_path_factory.getbasetemp(), json.dumps({"tree": nodes}))
    driver = Driver(spec)
    assert outlook(spec).can_succeed or all(driver.tick().status != "success" for _ in range(30))
