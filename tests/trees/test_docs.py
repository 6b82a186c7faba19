import re
import shlex
import subprocess

from agentd.trees.catalog import catalog
from agentd.trees.plugins import leaves
from support.commands import AGENTD
from support.docs import DOCS, blocks


def test_the_tutorial_runs_as_written(tmp_path):
    for text in blocks("tutorial.md", "yaml|python"):
        (tmp_path / text.split()[1]).write_text(text)
    sessions = "".join(blocks("tutorial.md", "console")).split("$ agentd ")[1:]
    assert len(sessions) >= 8
    for session in sessions:
        command, *promised = session.splitlines()
        done = subprocess.run([AGENTD, *shlex.split(command)], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == (2 if "typos" in command else "Failure" in session), done.stderr
        for line in promised:
            assert line.removesuffix(" ...") in done.stdout + done.stderr
    assert (tmp_path / "axe.html").stat().st_size > 10_000


def test_the_reference_names_every_node_and_its_examples_load(load):
    reference = (DOCS / "trees.md").read_text()
    plugged_in = {
        name for name, leaf in leaves().items() if not leaf.function.__module__.startswith("agentd.skills.")
    }
    documented = set(re.findall(r"^\| `(\w+)`", reference, re.MULTILINE))
    assert {node.name for node in catalog()} - plugged_in - documented == set()
    for text in blocks("trees.md", "yaml"):
        assert load(text).nodes
