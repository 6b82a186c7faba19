"""Files of release 0.1.0. Its `convert` wrote the .schem files, and as_released.json is what it read."""

import json
from pathlib import Path

import pytest

from agentd.worlds.blueprints import load_blueprint

FOLDER = Path(__file__).parents[1] / "released" / "blueprints"


@pytest.mark.parametrize("file", ["hut.yaml", "hut.schem", "porch.yaml", "porch.schem"])
def test_a_released_blueprint_opens_whole(file):
    expected = json.loads((FOLDER / "as_released.json").read_text())[Path(file).stem]
    blueprint = load_blueprint(FOLDER / file)
    assert {"palette": list(blueprint.palette), "grid": blueprint.grid.tolist()} == expected
