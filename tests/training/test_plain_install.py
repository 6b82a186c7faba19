"""What works, and what is said, where the extras are not installed."""

import importlib.metadata
import os
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from agentd.training import EXTRAS
from support.cluster import cluster
from support.commands import agentd, agentd_json
from support.dials import WITH_DIAL
from support.serving import free_endpoint

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


def brought_by(requirements):
    """The distributions that pip would install for these."""
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield canonicalize_name(requirement.name)
            yield from brought_by(importlib.metadata.requires(requirement.name) or ())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """An environment in which no library can be imported that a plain install lacks."""
    installed = {"agentd", *brought_by(PROJECT["dependencies"])}
    libraries = importlib.metadata.packages_distributions().items()
    absent = [name for name, owners in libraries if installed.isdisjoint(map(canonicalize_name, owners))]
    folder = tmp_path_factory.mktemp("plain")
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({absent}))")
    assert {"torch", "matplotlib", "distributed", "pytest"} <= set(absent)
    return {"PYTHONPATH": str(folder)}


def test_playing_evaluating_and_replaying_need_no_extra(plain, tmp_path):
    options = {"env": os.environ | plain, "cwd": tmp_path}
    tree = ("--tree", "craft_pickaxe.yaml", "--set", "task.inventory.log=3")
    played = agentd_json(*tree, "--seed", 1, **options)
    assert played["inventory"]["wooden_pickaxe"] == 1
    agentd("replay", "export", played["log"], "film.mp4", **options)
    building = ("--tree", "build_floor_plan.yaml", "--seeds", 1)
    assert agentd_json("eval", *building, **options)["successes"] == 1


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (("train", "survival"), "train"),
        (("sweep", "collabuilder"), "train"),
        (("eval", "--tree", "get_a_log.yaml", "--cluster"), "cluster"),
    ],
)
def test_a_command_names_the_extra_that_it_lacks(plain, arguments, extra):
    arguments += (free_endpoint(),) if extra == "cluster" else ()
    error = agentd_json(*arguments, status=2, env=os.environ | plain)["error"]
    assert error.endswith(f"pip install 'agentd[{extra}]'")
    assert set(EXTRAS[extra]) == {Requirement(each).name for each in PROJECT["optional-dependencies"][extra]}


def test_a_worker_without_the_extra_stops_a_sweep_and_no_config_is_blamed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None")
    (configs := tmp_path / "configs").mkdir()
    (configs / "a.yaml").write_text("{job: dial, settings: {gain: 0.9}}")
    with cluster(tmp_path, PYTHONPATH=str(tmp_path)) as (address, _):
        said = agentd("sweep", configs, *WITH_DIAL, "--cluster", address, status=2).stderr
    assert "a sweep's worker needs the extra 'train'" in said
    assert agentd_json("sweep", configs, *WITH_DIAL, "--workers", 1)["published"] == "1"
