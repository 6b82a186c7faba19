import json
import re
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentd.base.errors import InputError
from agentd.base.located import LocatedError
from agentd.trees import document
from agentd.trees.checks import models_needed, spec_from_data, task_for
from agentd.trees.grammar import RESERVED
from agentd.trees.loader import load_tree
from agentd.trees.outline import outline
from agentd.worlds.protocol import Task
from support.tiny_world import TinyWorld
from support.trees import Driver, spec_of

PLAN = """
name: Plan
params: {logs: 3, item: log, limit: null, start: {}}
task: {name: forest, max_ticks: $limit, inventory: $start}
tree:
  - name: Get $logs ${item}s for $$1
    act: {attack: 1}
    timeout: $limit
    until: {has: {$item: $logs}}
"""


def rows(spec):
    return [str(row) for row in outline(spec.nodes)]


def test_parameters_take_their_defaults(load):
    spec = load(PLAN)
    assert rows(spec) == ["sequence", "  Get 3 logs for $1: act attack=1 [until has log=3]"]
    assert (spec.name, spec.task) == ("Plan", Task("forest", inventory={}))


def test_settings_reach_the_nodes_and_the_task(load):
    spec = load(PLAN, logs="8", item="dirt", limit=50, **{"start.log": "2", "task.options.look": "7"})
    assert rows(spec)[1] == "  Get 8 dirts for $1: act attack=1 [until has dirt=8] [timeout 50]"
    assert spec.task == Task("forest", 50, {"log": 2}, options={"look": 7})
    assert load(PLAN, task="survival", limit="9").task == Task("survival", 9, {})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"log": "3"}, "--set log: tree.yaml has no parameter 'log'; did you mean 'logs'?"),
        ({"logs": "many"}, "--set logs: log: expected a whole number (at least 0), got 'many'"),
        ({"start": "{lgo: 1}"}, "--set start: inventory: unknown name 'lgo'; did you mean 'log'?"),
        ({"start": "{log: 1"}, "--set start: bad YAML"),
        ({"task.max_tick": "5"}, "--set task.max_tick: unknown key 'max_tick'; did you mean 'max_ticks'?"),
        ({"logs.x": "5"}, "--set logs.x: 3 has no key 'x'"),
    ],
)
def test_a_wrong_setting_is_blamed_on_its_option(load, params, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(PLAN, **params)


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("tree:\n  - wait\n  - wiat: 3", "3:5", "unknown node 'wiat'; did you mean 'wait'?"),
        ("tree:\n  - Wait", "2:5", "did you mean 'wait'?"),
        ("tree:\n  sequnce: [wait]\n  memory: false", "2:3", "did you mean 'sequence'?"),
        ("tree:\n  wait: {tick: 3}", "2:10", "wait has no parameter 'tick'; did you mean 'ticks'?"),
        ("tree:\n  wait: soon", "2:9", "expected a whole number (at least 0) or forever, got 'soon'"),
        ("tree:\n  wait:\n  ticks: 3", "3:3", "indent it under 'wait:'"),
        ("tree:\n  wait: 1\n  retri: 3", "3:3", "did you mean 'retry'?"),
        ("tree:\n  wait: 1\n  act: {jump: 1}", "3:3", "second node beside 'wait'"),
        ("tree:\n  wait: 1\n  wait: 2", "3:3", "duplicate key 'wait'"),
        ("tree:\n  retry: 3", "2:3", "needs a node beside it"),
        ("tree:\n  wait: 1\n  timeout: 0", "3:12", "timeout: expected a whole number (at least 1)"),
        ("tree:\n  wait: 1\n  until:", "3:3", "'until' has no value"),
        ("tree:\n  has: {logs: 3}", "2:9", "unknown name 'logs'; did you mean 'log'?"),
        ("tree:\n  has: wooden pickaxe", "2:8", "did you mean 'wooden_pickaxe'?"),
        ("tree:\n  - has", "2:5", "has needs a value for 'items'"),
        ("tree:\n  act: {foward: 1}", "2:9", "did you mean 'forward'?"),
        ("tree:\n  act: {jump: 1, tick: 3}", "2:18", "did you mean 'ticks'?"),
        ("tree:\n  act: {craft: plank}", "2:16", "did you mean 'planks'?"),
        ("tree:\n  succeed: 3", "2:12", "takes no parameters"),
        ("tree:\n  sequence: wait", "2:13", "takes a list of nodes"),
        ("tree:\n  sequence: []", "2:13", "takes a list of nodes"),
        ("tree:\n  parallel:\n    - tidy\n    - [wait, stumble]", "4:14", "both act under one parallel"),
        ("tree:\n  wait: 1\n  if: [succeed, tidy]", "3:17", "'tidy' is not one"),
        ("params: {logs: 1}\ntree: {wait: $log}", "2:14", "unknown parameter '$log'; did you mean 'logs'?"),
        ("params: {site: required}\ntree: wait", "1:16", "add --set site=VALUE"),
        ("task: forrest\ntree: wait", "1:7", "did you mean 'forest'?"),
        ("models: {survivor: 2}\ntree: wait", "1:10", "did you mean 'survival'?"),
        ("version: 2\ntree: wait", "1:10", "reads version 1"),
        ("root: wait", "1:1", "unknown key 'root'"),
        ("- wait", "1:1", "put the nodes under 'tree:'"),
        ("", "1:1", "put the nodes under 'tree:'"),
        ("tree:\n  subtree: nowhere.yaml", "2:12", "no such tree 'nowhere.yaml'"),
        ("tree:\n  subtree: tree.yaml", "2:12", "circle (tree.yaml -> tree.yaml)"),
        ("tree:\n  switch: dqm\n  cases: {dqn: wait}", "2:11", "did you mean 'dqn'?"),
        ("tree:\n  switch: a\n  cases: {a: wait, b: wiat}", "3:23", "unknown node 'wiat'"),
        pytest.param("tree: " + "[" * 99 + "wait" + "]" * 99, "1:72", "more than 64 nodes deep", id="deep"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_a_way_out(load, tmp_path, text, place, words):
    with pytest.raises(LocatedError) as caught:
        load(text)
    [(found, message)] = caught.value.problems
    assert str(found) == f"{tmp_path / 'tree.yaml'}:{place}"
    assert words in message


def test_all_mistakes_are_reported_at_once(load):
    text = "task: {max_ticks: no}\ntree:\n- wiat\n- has: lgo\n  retry: x\n- wait: $n\n- sequnce:\n  - wait\n"
    with pytest.raises(LocatedError) as caught:
        load(text)
    assert [place.line for place, _ in caught.value.problems] == [1, 3, 4, 5, 6, 7]


def test_subtrees_have_their_own_parameters_folder_and_pins(load, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/rest.yaml").write_text(
        "params: {n: 1}\nmodels: {builder: 4, survival: 1}\ntree: {wait: $n}"
    )
    (tmp_path / "parts/day.yaml").write_text("params: {n: required}\ntree: [{subtree: rest, with: {n: $n}}]")
    spec = load(
        "params: {n: 9}\nmodels: {survival: 2}\n"
        "tree: [{subtree: parts/day.yaml, with: {n: 2}, retry: 2}, {subtree: parts/rest.yaml, name: Nap}]"
    )
    assert rows(spec) == ["sequence", "  day: sequence [retry 2]", "    rest: wait 2", "  Nap: wait 1"]
    assert spec.pins == {"builder": "4", "survival": "2"}
    assert spec.nodes[-1].source == (str(tmp_path / "parts/rest.yaml"), 3, 8)


def test_a_file_on_disk_comes_before_a_shipped_one(load, tmp_path, monkeypatch):
    shipped = tmp_path / "shipped"
    shipped.mkdir()
    (shipped / "wood.yaml").write_text("tree: {wait: 1}")
    monkeypatch.setattr(document, "SHIPPED", shipped)
    monkeypatch.chdir(tmp_path)
    assert rows(load("tree: {subtree: wood.yaml}")) == ["wood: wait 1"]
    with pytest.raises(InputError, match=r"did you mean 'wood\.yaml'"):
        load_tree("wod.yaml")
    (tmp_path / "wood.yaml").write_text("tree: {wait: 2}")
    assert rows(load_tree("wood.yaml")) == ["wait 2"]


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("[{subtree: NEXT}, {subtree: NEXT}, {subtree: NEXT}]", "more than 50,000 nodes"),
        ("{subtree: NEXT, with: {x: [$x, $x, $x, $x]}}", "grows past 1,000,000 values"),
        ("{subtree: NEXT, with: {x: $x$x$x$x}}", "grows past 10,000 characters"),
        ("{subtree: NEXT, with: {x: " + "[" * 100 + "$x" + "]" * 100 + "}}", "nested"),
    ],
)
def test_subtrees_cannot_multiply_without_end(tmp_path, nodes, words):
    for level in range(30):
        (tmp_path / f"{level}.yaml").write_text(
            f"params: {{x: a}}\ntree: {nodes.replace('NEXT', f'{level + 1}.yaml')}"
        )
    (tmp_path / "30.yaml").write_text("params: {x: a}\ntree: {set: {x: $x}}")
    with pytest.raises(LocatedError, match=words):
        load_tree(tmp_path / "0.yaml")


def test_a_tree_of_thousands_of_nodes_runs(load):
    spec = load("tree:\n" + "- {act: {jump: 1}, if: succeed}\n" * 1700)
    assert len(spec.nodes) > 5000
    assert Driver(spec).finish(limit=2000).count("jump") == 1700


def test_a_named_file_travels_inside_the_tree(load, tmp_path):
    (tmp_path / "note.txt").write_text("survival is hard")
    text = "params: {way: read}\ntree: {switch: $way, cases: {read: {recite: note.txt}, skip: wait}}"
    data, skipping = load(text).to_data(), load(text, way="Skip")
    (tmp_path / "note.txt").unlink()
    spec = spec_from_data(msgspec.msgpack.decode(msgspec.msgpack.encode(data)))
    assert (models_needed(spec), models_needed(skipping), skipping.files) == (["survival"], [], {})
    assert task_for(spec, TinyWorld().hello()).max_ticks == 3
    driver = Driver(spec)
    driver.tick()
    assert driver.blackboard["recited"] == ["survival", "is", "hard"]


@pytest.mark.parametrize(
    ("text", "lacks", "words"),
    [
        ("task: build\ntree: wait", {}, "has no task 'build'"),
        ("tree: {act: {build: left}}", {}, r"tree\.yaml:1:8: act needs build"),
        ("task: forest\ntree: {act: {craft: stick}}", {"forest": ["craft"]}, "act needs craft"),
    ],
)
def test_a_world_that_lacks_something_is_refused(load, text, lacks, words):
    world = msgspec.structs.replace(TinyWorld().hello(), task_lacks=lacks)
    with pytest.raises(InputError, match=words):
        task_for(load(text), world)


@pytest.mark.parametrize(
    ("node", "change", "words"),
    [
        (1, {"type": "wiat"}, "unknown node 'wiat'"),
        (1, {"params": {"ticks": -1}}, "at least 0"),
        (1, {"depth": 5}, "no parent"),
        (0, {"type": "invert"}, "cannot have 2 children"),
        (1, {"type": "recite", "params": {"note": "note.txt"}}, "does not carry it"),
        (1, {"name": 3}, "not a resolved tree"),
    ],
)
def test_a_resolved_tree_from_elsewhere_is_checked_again(load, tmp_path, monkeypatch, node, change, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "note.txt").write_text("never read")
    data = load("tree: [wait, wait]").to_data()
    data["nodes"][node] |= change
    with pytest.raises(InputError, match=words):
        spec_from_data(data)


WORDS = st.sampled_from(
    [*sorted(RESERVED), "wait", "has", "act", "set", "log", "ticks", "$x", "forever", "", "\0"]
)
SCRAPS = st.recursive(
    WORDS | st.integers(-1, 3) | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)


@given(
    SCRAPS,
    st.dictionaries(st.sampled_from(["task", "models", "params", "name", "version"]), SCRAPS, max_size=1),
)
def test_any_file_gives_a_tree_that_ticks_or_a_located_error(tmp_path_factory, nodes, top):
    with suppress(LocatedError):
        spec = spec_of(tmp_path_factory.getbasetemp(), json.dumps({"params": {"x": 2}, "tree": nodes} | top))
        assert Driver(spec).tick().errors == []
