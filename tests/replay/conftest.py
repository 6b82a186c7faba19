import pytest

from agentd.trees.plugins import load_plugins
from support.trees import PLUGIN, record, spec_of

load_plugins([PLUGIN])


@pytest.fixture
def logged(tmp_path):
    """Plays the text of a tree, and gives the path of the log."""
    return lambda text, **options: record(spec_of(tmp_path, text), **options)
