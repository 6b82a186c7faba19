"""What tests of the store, evaluation and jobs share."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from agentd.models.store import publish
from agentd.trees.plugins import load_plugins
from support.commands import AGENTD
from support.tiny_world import TinyWorld

PLUGIN = Path(__file__).with_name("dial_plugin.py")
TREE = Path(__file__).with_name("dial.yaml")
WITH_DIAL = ("--plugin", PLUGIN)

load_plugins([PLUGIN])


def publish_dial(level, **facts):
    return publish("dial", {"level": np.array([level])}, **facts)


class RisingWorld(TinyWorld):
    """On seed N, the `reach` skill needs a dial above N / 100."""

    def observe(self):
        state = super().observe()
        state.obs["pov"][:] = 0
        state.obs["pov"][0, 0, 0] = state.seed % 100
        return state


@contextmanager
def started(*arguments):
    """An `agentd` command that is killed with SIGKILL when the block ends."""
    with subprocess.Popen([AGENTD, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def lines_in(path):
    return path.read_text().count("\n") if path.exists() else 0
