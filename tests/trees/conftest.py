import pytest

from agentd.trees.plugins import load_plugins
from support.trees import PLUGIN, Driver, spec_of

load_plugins([PLUGIN])


@pytest.fixture
def load(tmp_path):
    return lambda text, **params: spec_of(tmp_path, text, params)


@pytest.fixture
def drive(load):
    return lambda nodes: Driver(load(f"tree: {nodes}"))
