import json
import os
import subprocess
import sys

import jsonschema
import pytest

from agentd.base.errors import InputError
from agentd.base.yamlfile import parse_yaml, read_yaml
from agentd.trees.catalog import tree_schema
from agentd.trees.document import SHIPPED
from agentd.trees.plugins import leaves, load_plugin_source
from agentd.worlds.sim.tasks import HELLO
from support.commands import agentd, agentd_json
from support.trees import PLUGIN

HEADER = "from agentd.skills.registry import skill\n"


def test_check_prints_the_tree_and_keeps_escape_codes_out_of_the_terminal(tmp_path):
    (tmp_path / "t.yaml").write_text('params: {n: 1}\ntree: {name: "\\e[31mRed", stumble: $n, retry: 2}')
    said = agentd("check", "t.yaml", "--plugin", PLUGIN, "--set", "n=5", cwd=tmp_path).stdout
    assert said.startswith("\\x1b[31mRed: stumble 5 [retry 2]\n")


def test_check_gives_each_error_with_its_place(tmp_path):
    (tmp_path / "t.yaml").write_text("tree:\n- stumble\n- has: lgo\n")
    done = agentd("check", "t.yaml", "--json", status=2, cwd=tmp_path)
    errors = json.loads(done.stdout)["errors"]
    assert [(error["file"], error["line"], error["column"]) for error in errors] == [
        ("t.yaml", 2, 3),
        ("t.yaml", 3, 8),
    ]
    assert "t.yaml:3:8: has: unknown name 'lgo'; did you mean 'log'?" in done.stderr
    assert "Traceback" not in done.stderr


def test_checking_a_shipped_tree_imports_nothing_heavy():
    code = (
        "import sys; from agentd.cli.trees import check; check('craft_pickaxe.yaml');"
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_nodes_lists_plugins_from_files_and_entry_points(tmp_path):
    (tmp_path / "dance.py").write_text(
        HEADER + "@skill()\ndef dance(agent, steps: int):\n  'Spin.'\n  yield {}"
    )
    (tmp_path / "dance-1.dist-info").mkdir()
    (tmp_path / "dance-1.dist-info/METADATA").write_text("Name: dance\nVersion: 1\n")
    (tmp_path / "dance-1.dist-info/entry_points.txt").write_text("[agentd.plugins]\ndance = dance\n")
    listed = agentd_json("nodes", "--plugin", PLUGIN, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    nodes = {node["name"]: node for node in listed}
    assert {"sequence", "retry", "has", "stumble"} <= nodes.keys()
    steps = {"name": "steps", "type": "a whole number", "required": True, "default": None}
    assert nodes["dance"] == {"name": "dance", "kind": "skill", "help": "Spin.", "parameters": [steps]}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def broken(:\n", r"mine\.py:2:12: the plugin failed: SyntaxError"),
        ("@skill()\ndef fine(agent): pass\nimport nowhere", r"mine\.py:4:1: .*No module named 'nowhere'"),
        ("import sys; sys.exit(0)", r"mine\.py:2:13: the plugin failed: SystemExit: 0"),
        ("@skill()\ndef wait(agent): pass", "already has a node 'wait'"),
        ("@skill()\ndef retry(agent): pass", "a word of the tree format"),
        ("@skill()\ndef odd(agent, **more): pass", "then named parameters"),
        ("@skill()\ndef odd(agent, x: 'Missing'): pass", "'Missing' is not defined"),
        ("@skill\ndef odd(agent): pass", r"write @skill\(\)"),
    ],
)
def test_a_broken_plugin_is_named_and_leaves_nothing_behind(source, words):
    before = dict(leaves())
    with pytest.raises(InputError, match=words):
        load_plugin_source("mine.py", HEADER + source)
    assert leaves() == before


def test_an_edited_plugin_replaces_its_nodes_in_a_worker_that_lives_on(drive):
    for key in ("jump", "attack", "jump"):
        load_plugin_source("edited.py", f"{HEADER}@skill()\ndef edited(agent): yield {{'{key}': 1}}")
        assert drive("edited").tick().action == {key: 1}


@pytest.fixture(scope="module")
def schema():
    jsonschema.Draft7Validator.check_schema(tree_schema(HELLO))
    return jsonschema.Draft7Validator(tree_schema(HELLO))


def test_the_schema_accepts_every_shipped_tree(schema):
    trees = [path for path in SHIPPED.rglob("*.yaml") if "blueprints" not in path.parts]
    assert trees
    for path in trees:
        schema.validate(read_yaml(path).plain())


@pytest.mark.parametrize(
    ("nodes", "valid"),
    [
        ("[wait, {wait: $n}, {has: {$item: 3}}, {has: log, name: Ready}]", True),
        ("{act: {forward: 1, camera: [0, 5], ticks: 3}, retry: forever, until: {invert: {has: log}}}", True),
        ("{memory: false, selector: [{subtree: a.yaml, with: {n: 1}}, {tidy: , timeout: 5}]}", True),
        ("wiat", False),
        ("has", False),
        ("{has: {lgo: 1}}", False),
        ("{act: {foward: 1}}", False),
        ("{wait: 1, retry: 0}", False),
        ("{wait: 1, succeed: }", False),
    ],
)
def test_the_schema_tells_right_from_wrong(schema, nodes, valid):
    assert schema.is_valid(parse_yaml(f"tree: {nodes}", "f").plain()) == valid
