"""The real `minerl.data` loader and ours, on the same recording."""

import json
import subprocess

import av
import numpy as np
import pytest

from agentd.training.demos.reader import Demos
from agentd.training.demos.writer import write_demo
from agentd.worlds.protocol import Task
from agentd.worlds.sim.world import Simulator
from agentd.worlds.survival import COMMANDS, ITEMS, KEYS

LOAD = """
import sys, minerl, numpy as np
folder, task, out = sys.argv[1:]
data = minerl.data.make(task, data_dir=folder)
steps = list(data.load_data(*data.get_trajectory_names()))
states = [step[0] for step in steps] + [steps[-1][3]]
arrays = {key: [step[1][key] for step in steps] for key in steps[0][1]}
arrays |= {"frames": [state["pov"] for state in states], "rewards": [step[2] for step in steps]}
if "inventory" in states[0]:
    for item in states[0]["inventory"]:
        arrays["has_" + item] = [state["inventory"][item] for state in states]
    arrays["equipped"] = [state["equipped_items"]["mainhand"]["type"] for state in states]
np.savez(out, **arrays)
"""
CUT_OFF = 5
MOVES = [{"forward": 1, "camera": [0.5, 12.25]}, {"camera": [3.0, -7.0], "attack": 1, "jump": 1}, {}]
CRAFTS = [{"craft": "planks"}, {"craft": "stick"}, {"equip": "stone_axe"}, {"place": "dirt", "sneak": 1}]


def record(root, task, actions):
    world = Simulator()
    states = [world.reset(3, task), *map(world.step, actions)]
    return write_demo(root, "sample", states, actions)


def lead_in(folder, frames):
    """Real videos begin before their first state, and were cut from longer ones between two key frames."""
    path = folder / "recording.mp4"
    with av.open(str(path)) as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    pictures = [np.zeros_like(pictures[0])] * frames + pictures
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", 20, width=64, height=64)
        for picture in (*map(av.VideoFrame.from_ndarray, [pictures[0]] * CUT_OFF + pictures), None):
            for packet in stream.encode(picture):
                packet.pts, packet.dts = packet.pts - CUT_OFF, packet.dts - CUT_OFF
                video.mux(packet)
    with av.open(str(path)) as video:
        assert sum(packet.is_discard for packet in video.demux(video=0)) == CUT_OFF
    metadata = json.loads((folder / "metadata.json").read_text())
    (folder / "metadata.json").write_text(json.dumps(metadata | {"true_video_frame_count": len(pictures)}))


@pytest.mark.parametrize(
    ("task", "actions", "extra_frames"),
    [
        (Task("survival", inventory={"log": 9, "dirt": 9, "stone_axe": 1}), (MOVES + CRAFTS) * 8, 0),
        (Task("forest"), MOVES * 15, 7),
    ],
)
def test_both_loaders_read_a_recording_alike(bridge_python, tmp_path, task, actions, extra_frames):
    root = tmp_path / "data"
    folder = record(root, task, actions)
    if extra_frames:
        lead_in(folder, extra_frames)
    subprocess.run([bridge_python, "-c", LOAD, root, folder.parent.name, tmp_path / "theirs.npz"], check=True)
    theirs, (ours,) = dict(np.load(tmp_path / "theirs.npz")), Demos(str(root)).chunks()

    assert ours.actions == actions
    for key, released in (
        {"camera": [0, 0]} | dict.fromkeys(KEYS, 0) | dict.fromkeys(COMMANDS, "none")
    ).items():
        expected = theirs[key].tolist() if key in theirs else [released] * len(actions)
        assert [action.get(key, released) for action in ours.actions] == expected, key
    assert np.array_equal(ours.rewards, theirs["rewards"])
    if task.name == "survival":
        assert np.array_equal(ours.inventories.T, [theirs[f"has_{item}"] for item in ITEMS])
        assert ours.equipped == theirs["equipped"].tolist()
        assert ours.inventories[-1, ITEMS.index("stick")] > 0

    # minerl puts a copy of the frame before in place of the last.
    errors = np.abs(ours.frames[:-1].astype(int) - theirs["frames"][:-1]).mean(axis=(1, 2, 3))
    one_tick_off = np.abs(ours.frames[1:].astype(int) - theirs["frames"][:-1]).mean()
    assert errors.max() < 2 < one_tick_off
