"""Runs the real bridge commands, and the stand-in as a process that can be killed."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from agentd.worlds.protocol import WorldError
from agentd.worlds.wire.client import RemoteWorld
from support.commands import AGENTD
from support.serving import free_endpoint

TESTS = Path(__file__).parents[1]
STAND_IN = [sys.executable, "-m", "support.minecraft"]


def free_port():
    return int(free_endpoint().rpartition(":")[2])


@contextmanager
def bridge(client, *options, **popen_options):
    """Gives the endpoint of `agentd world CLIENT`, once it answers."""
    endpoint = free_endpoint()
    command = [AGENTD, "world", client, "--bind", endpoint, *map(str, options)]
    with subprocess.Popen(command, **popen_options) as process:
        try:
            with connected(endpoint) as world:
                world.hello()
            yield endpoint
        finally:
            process.terminate()
    assert process.returncode == 0


def connected(endpoint, **options):
    return closing(RemoteWorld(endpoint, patience_s=60, **options))


def refusal(call, *arguments):
    with pytest.raises(WorldError) as caught:
        call(*arguments)
    return caught.value


def start_game(port):
    environment = os.environ | {"PYTHONPATH": str(TESTS)}
    process = subprocess.Popen([*STAND_IN, "-port", str(port)], env=environment, stdout=subprocess.PIPE)
    with process.stdout:
        assert any(b"DORMANT" in line for line in process.stdout)
    return process
