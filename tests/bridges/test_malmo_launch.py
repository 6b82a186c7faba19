"""The manual's shell lines for starting Malmo, on a repository that is laid out as Malmo's is."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from support.bridges import TESTS
from support.docs import DOCS, blocks
from support.minecraft.server import HELLO

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

LAUNCHER = shlex.join([sys.executable, str(TESTS / "support/minecraft/malmo_launcher.py")])


@pytest.fixture
def steps():
    [found] = [block for block in blocks("minecraft.md", "sh") if "launchClient.sh" in block]
    return found


@pytest.fixture
def shell(tmp_path):
    """Runs lines with a git that takes Malmo from a folder here, and can reach nothing else."""
    origin, config = tmp_path / "origin", tmp_path / "gitconfig"
    config.write_text(
        f'[url "{origin}"]\ninsteadOf = https://github.com/microsoft/malmo\n'
        "[user]\nname = test\nemail = test@example.invalid\n"
    )
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": str(config), "GIT_ALLOW_PROTOCOL": "file"}

    def shell(lines, cwd=tmp_path):
        return subprocess.run(["sh", "-ec", lines], cwd=cwd, env=variables, capture_output=True, text=True)

    files = {
        "Minecraft/launchClient.sh": f'#!/bin/sh\nexec {LAUNCHER} "$(dirname "$0")" "$@"\n',
        "Minecraft/src/main/resources/mcmod.info": "",
        "Schemas/Mission.xsd": '<schema version="0.36"/>',
    }
    for name, text in files.items():
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        (origin / name).write_text(text)
    history = """
    chmod +x Minecraft/launchClient.sh
    git init && git add . && git commit -m "The tag's schemas are a version behind" && git tag 0.37.0
    sed -i s/0.36/0.37/ Schemas/Mission.xsd
    git commit -am "The branch's are not" && git branch 0.37.0
    """
    shell(history, origin).check_returncode()
    return shell


def test_the_steps_start_a_game_that_the_manuals_bridge_can_greet(shell, steps):
    done = shell(steps)
    assert done.returncode == 0, done.stderr
    port = re.search(r"^agentd world malmo --port (\d+)", (DOCS / "minecraft.md").read_text(), re.MULTILINE)[
        1
    ]
    assert json.loads(done.stdout) == {"port": int(port), "hello": HELLO.decode()}


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("echo ", "# echo ", "no version.properties"),
        ("./launch", "git checkout tags/0.37.0 && ./launch", "schemas do not have the version"),
    ],
)
def test_it_does_not_start_without_the_version_or_from_the_tag(shell, steps, right, wrong, fault):
    assert fault in shell(steps.replace(right, wrong)).stderr
