import numpy as np
import pytest
import torch
from PIL import Image

from agentd.models.store import Store
from agentd.training.survival.torch_model import TorchNetwork
from support.commands import agentd, agentd_json
from support.stage import Stage


@pytest.fixture(scope="module")
def frames():
    """A tree ahead, on the left and on the right, and then none."""
    stage = Stage()
    for x, y, z in np.ndindex(5, 2, 5):
        stage[x - 2, y + 3, z] = "oak_leaves"
    for y in range(4):
        stage[0, y, 2] = "oak_log"
    return np.array([stage.step(camera=[0, turn]).obs["pov"] for turn in (0, 40, -80, -140)])


def test_numpy_computes_what_torch_does(shipped, frames):
    network, tensors = TorchNetwork().eval(), Store().read("survival", "shipped").tensors()
    network.load_state_dict({name: torch.tensor(tensors[name]) for name in network.state_dict()})
    with torch.no_grad():
        maps, scene, latents = network(torch.from_numpy(frames[:1]))
        following = network.wiring.predict(latents, torch.eye(19)[3:4])
    percept = shipped.perceive(frames[0])
    ours = (
        percept.maps,
        percept.scene,
        percept.latent,
        shipped.imagine(percept.latent[None], np.array([3]))[0][0],
    )
    for mine, theirs in zip(ours, (maps, scene, latents, following), strict=True):
        np.testing.assert_allclose(mine, theirs[0], atol=2e-3)


def test_see_reads_frames_and_draws_them(frames, tmp_path):
    np.savez(tmp_path / "frames.npz", frames=frames)
    rows = agentd_json("see", tmp_path / "frames.npz", "--out", tmp_path / "seen.png")
    assert [row["aimed"] for row in rows] == [True, False, False, False]
    assert [row["trunk_column"] for row in rows] == [
        *(pytest.approx(at, abs=3) for at in (31.5, 18, 45)),
        None,
    ]
    assert Image.open(tmp_path / "seen.png").size == (384, 384)


def test_see_takes_a_screenshot_of_any_size(frames, tmp_path):
    wide = Image.new("RGBA", (640, 384), "black")
    wide.paste(Image.fromarray(frames[1]).resize((384, 384), Image.Resampling.NEAREST), (128, 0))
    wide.save(tmp_path / "SHOT.PNG")
    assert agentd_json("see", tmp_path / "SHOT.PNG")[0]["trunk_column"] == pytest.approx(18, abs=3)


@pytest.mark.parametrize(
    ("arrays", "says"),
    [
        ({"pov": np.zeros(3)}, "no array 'frames'"),
        ({"frames": np.zeros((1, 64, 64, 3))}, "uint8"),
        (None, "cannot identify"),
    ],
)
def test_see_refuses_what_is_not_frames(tmp_path, arrays, says):
    path = tmp_path / "frames.npz"
    np.savez(path, **arrays) if arrays else path.write_text("not a picture")
    assert says in agentd("see", path, status=2).stderr
