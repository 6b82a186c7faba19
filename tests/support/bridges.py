"""Runs the real bridge commands, and the stand-in as a process that can be killed."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

from agentd.base.errors import InputError
from agentd.worlds.bridges import environment
from agentd.worlds.protocol import WorldError
from support.commands import AGENTD
from support.serving import ReportingClient, free_endpoint

TESTS = Path(__file__).parents[1]
STAND_IN = [sys.executable, "-m", "support.minecraft"]

# Malmo's schema is the one that minerl carries, but for the `metadata` that minerl's items need.
VALIDATE = """
import sys
from lxml import etree
schema, mission = etree.parse(sys.argv[1]), etree.fromstring(sys.stdin.read())
if mission.find(".//{*}DiscreteMovementCommands") is not None:
    for attribute in schema.findall(".//{*}attribute[@name='metadata']"):
        attribute.getparent().remove(attribute)
etree.XMLSchema(schema).assertValid(mission)
"""


def bridge_interpreter():
    """Only the first run on a machine has to install it."""
    try:
        environment.create()
    except InputError as error:
        if "needs Python 3.11" in str(error):
            pytest.skip("the bridges' clients need Python 3.11, and there is no python3.11 on PATH")
        raise
    return environment.interpreter()


def assert_valid(python, mission):
    schema = next(python.parents[1].glob("lib/*/site-packages/minerl/Malmo/Schemas/Mission.xsd"))
    subprocess.run([python, "-c", VALIDATE, schema], input=ElementTree.tostring(mission), check=True)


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
    return closing(ReportingClient(endpoint, patience_s=60, **options))


def refusal(call, *arguments):
    with pytest.raises(WorldError) as caught:
        call(*arguments)
    return caught.value


def start_game(port):
    variables = os.environ | {"PYTHONPATH": str(TESTS)}
    process = subprocess.Popen([*STAND_IN, "-port", str(port)], env=variables, stdout=subprocess.PIPE)
    with process.stdout:
        assert any(b"DORMANT" in line for line in process.stdout)
    return process
