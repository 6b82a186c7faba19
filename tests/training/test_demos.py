import json

import av
import numpy as np
import pytest

from agentd.base.errors import InputError
from agentd.training.demos.reader import Demos
from agentd.training.demos.writer import write_demo
from agentd.worlds.protocol import State, Task
from agentd.worlds.sim.world import Simulator
from agentd.worlds.survival import ITEMS

STEPS = 20
ACTIONS = [{"forward": 1}, {"camera": [1.5, -10.0], "attack": 1}, {}, {"craft": "planks"}] * (STEPS // 4)


def frame(tick):
    return np.full((64, 64, 3), (10 * tick, 128, 20), np.uint8)


def ticks_shown(frames):
    return np.rint(frames[..., 0].mean(axis=(1, 2)) / 10).astype(int).tolist()


def record(root, name):
    states = [
        State(
            seed=0,
            task=Task("survival"),
            tick=tick,
            obs={"pov": frame(tick), "inventory": {"log": tick}, "equipped": "air"},
            reward=float(tick),
        )
        for tick in range(STEPS + 1)
    ]
    return write_demo(root, name, states, ACTIONS)


def edit_arrays(folder, edit):
    arrays = dict(np.load(folder / "rendered.npz"))
    np.savez(folder / "rendered.npz", **edit(arrays))


def test_chunks_hold_what_was_recorded_and_share_their_border_state(tmp_path):
    record(tmp_path, "a")
    chunks = list(Demos(tmp_path).chunks(length=8))
    assert [chunk.start for chunk in chunks] == [0, 8, 16]
    assert [action for chunk in chunks for action in chunk.actions] == ACTIONS
    for chunk in chunks:
        ticks = list(range(chunk.start, chunk.start + len(chunk.actions) + 1))
        assert ticks_shown(chunk.frames) == ticks
        assert chunk.inventories[:, ITEMS.index("log")].tolist() == ticks
        assert chunk.rewards.tolist() == ticks[1:]
        assert chunk.equipped == ["air"] * len(ticks)


def test_a_longer_video_from_another_encoder_is_aligned_at_its_end(tmp_path):
    folder = record(tmp_path, "a")
    with av.open(str(folder / "recording.mp4"), "w") as video:
        stream = video.add_stream("mpeg4", 20)
        stream.codec_context.width = stream.codec_context.height = 64
        for tick in [25] * 7 + list(range(STEPS + 1)):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame(tick), format="rgb24")))
        video.mux(stream.encode())
    (folder / "metadata.json").write_text(json.dumps({"true_video_frame_count": 28}), encoding="utf-8-sig")
    [chunk] = Demos(folder).chunks()
    assert ticks_shown(chunk.frames) == list(range(STEPS + 1))


def test_version_3_spelling_and_treechop_without_observations(tmp_path):
    def respell(arrays):
        return {key.replace("$mainhand$", ".mainhand."): value for key, value in arrays.items()}

    edit_arrays(record(tmp_path, "a"), respell)
    edit_arrays(record(tmp_path, "b"), lambda arrays: {k: v for k, v in arrays.items() if "obs" not in k})
    old, treechop = Demos(tmp_path).chunks()
    assert old.equipped == ["air"] * (STEPS + 1)
    assert (treechop.inventories, treechop.equipped) == (None, None)


def test_a_key_that_takes_a_list_is_left_out_and_other_numbers_keep_their_value(tmp_path):
    states = [State(seed=0, task=Task("any"), tick=tick, obs={"pov": frame(tick)}) for tick in range(2)]
    write_demo(tmp_path, "a", states, [{"corner": [1, 2, 3], "throttle": 0.5, "jump": True}])
    assert next(Demos(tmp_path).chunks()).actions == [{"throttle": 0.5, "jump": 1}]


def test_the_same_play_written_again_adds_no_recording(tmp_path):
    world, actions = Simulator(), [{"forward": 1, "jump": 1, "camera": [0, 3]}] * 150
    states = [world.reset(5, Task("forest")), *map(world.step, actions)]
    assert len({write_demo(tmp_path, "a", states, actions) for _ in range(8)}) == 1


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def with_array(key, value):
    return lambda folder: edit_arrays(folder, lambda arrays: {**arrays, key: value})


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda folder: halve(folder / "rendered.npz"), "rendered.npz is truncated"),
        (lambda folder: halve(folder / "recording.mp4"), "recording.mp4"),
        (lambda folder: (folder / "recording.mp4").write_bytes(b""), "recording.mp4"),
        (lambda folder: halve(folder / "metadata.json"), "metadata.json"),
        (lambda folder: (folder / "recording.mp4").unlink(), "recording.mp4 is missing"),
        (lambda folder: (folder / "metadata.json").write_text('{"true_video_frame_count": 30}'), "says 30"),
        (lambda folder: (folder / "metadata.json").write_text('{"true_video_frame_count": 3}'), "21 states"),
        (with_array("action$forward", np.zeros(3)), "action$forward has shape (3,)"),
        (with_array("action$camera", np.full((STEPS, 2), np.nan)), "not finite"),
        (with_array("action$craft", np.zeros(STEPS)), "not names"),
        (with_array("reward", np.array([{}] * STEPS)), "allow_pickle"),
    ],
)
def test_a_broken_demonstration_is_skipped_and_named(tmp_path, damage, reason):
    damage(record(tmp_path, "broken"))
    record(tmp_path, "whole")
    demos = Demos(tmp_path)
    assert [chunk.trajectory for chunk in demos.chunks()] == ["MineRLObtainIronPickaxe-v0/v4_whole"]
    assert reason in demos.skipped["MineRLObtainIronPickaxe-v0/v4_broken"]


def test_a_folder_with_nothing_usable_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no demonstration here"):
        Demos(tmp_path)
    halve(record(tmp_path, "a") / "rendered.npz")
    with pytest.raises(InputError, match="every demonstration is broken"):
        list(Demos(tmp_path).chunks())
