import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from support.processes import Processes

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """Idle BLAS threads spin, which slows every small product many times over on a busy machine."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets its own models and logs."""
    folder = tmp_path / "home"
    monkeypatch.setenv("AGENTD_HOME", str(folder))
    return folder


@pytest.fixture
def processes(tmp_path):
    with closing(Processes(tmp_path)) as started:
        yield started


@pytest.fixture
def shared_data():
    folder = os.environ.get("AGENTD_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AGENTD_TEST_DATA does not name the folder of outside test files")
    return Path(folder)
