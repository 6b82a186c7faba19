import numpy as np
import pytest
from PIL import Image

from support.commands import agentd, agentd_json


@pytest.fixture
def wall(tmp_path):
    (tmp_path / "wall.yaml").write_text(
        "legend: {R: red_wool, X: 'oak_log[axis=x]', Y: 'oak_log[axis=y]'}\nlayers: [RRR, X.Y]"
    )
    return tmp_path / "wall.yaml"


def test_info_gives_the_size_and_the_material_list(wall):
    assert agentd_json("blueprint", "info", wall) == {
        "size": [3, 2, 1],
        "blocks": 5,
        "materials": {"red_wool": 3, "oak_log": 2},
        "states": {"red_wool": 3, "oak_log[axis=x]": 1, "oak_log[axis=y]": 1},
    }


def test_show_draws_the_blocks_in_their_colours(wall, tmp_path):
    assert "Saved wall.yaml.png" in agentd("blueprint", "show", wall, cwd=tmp_path).stdout
    red, green, _ = np.asarray(Image.open(tmp_path / "wall.yaml.png"), int).T
    assert (red > 2 * green).mean() > 0.05


def test_convert_saves_a_schem_and_overwrites_nothing(tmp_path):
    np.save(tmp_path / "plan.npy", [[[0, 1, 2, 2]]])
    arguments = ("blueprint", "convert", tmp_path / "plan.npy", tmp_path / "plan.schem")
    assert "give a palette" in agentd(*arguments, status=2).stderr
    agentd(*arguments, "--palette", "air", "dirt", "glass")
    assert agentd_json("blueprint", "info", tmp_path / "plan.schem")["materials"] == {"glass": 2, "dirt": 1}
    assert "exists already" in agentd(*arguments, status=2).stderr
