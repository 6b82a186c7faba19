"""The options that imitate a late or inexact connection."""

import numpy as np
import pytest

from agentd.worlds.protocol import Task
from agentd.worlds.sim.survival_world import SurvivalWorld


def turning(seed=0, ticks=6, **options):
    world = SurvivalWorld()
    first = world.reset(seed, Task("survival", options=options))
    return [first, *(world.step({"camera": [0.1, 0.5]}) for _ in range(ticks))]


def test_late_frames_are_the_same_frames():
    prompt, late = ([state.obs["pov"] for state in turning(frame_lag=lag)] for lag in (0, 2))
    assert np.array_equal(late, [prompt[0]] * 2 + prompt[:-2]) and not np.array_equal(late, prompt)


def test_turns_are_scaled_or_lost_whole():
    last = turning(ticks=200, camera_gain=0.8, lost_turns=0.25)[-1].debug
    assert 130 < last["yaw"] / 0.4 < 170 and last["pitch"] == pytest.approx(last["yaw"] / 5)


def test_a_random_start_direction_follows_the_seed_and_changes_nothing_else():
    starts = [turning(seed, 0, start_yaw="random")[0].debug for seed in (1, 1, 2)]
    assert starts[0] == starts[1] == turning(1, 0)[0].debug | {"yaw": starts[0]["yaw"]}
    assert 0 != starts[0]["yaw"] != starts[2]["yaw"]
