"""Our vector environment beside Gymnasium's own."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

ID = "agentd.worlds.gym:agentd/Survival-v0"


def test_masked_resets_and_infos_equal_gymnasiums():
    def play(mode, **settings):
        with closing(gymnasium.make_vec(ID, 3, mode, max_ticks=3, **settings)) as envs:
            walk = {key: np.zeros_like(column) for key, column in envs.action_space.sample().items()}
            walk["forward"] += 1
            seen = [envs.reset(seed=7), envs.step(walk)]
            seen.append(envs.reset(seed=[1, 2, None], options={"reset_mask": np.array([False, True, False])}))
            with pytest.raises(ValueError, match="reset_mask"):
                envs.reset(options={"reset_mask": np.array([True])})
            return seen + [envs.step(walk) for _ in range(4)]

    ours, theirs = play("vector_entry_point", processes=2), play("sync")
    assert data_equivalence(ours, theirs)
    assert ours[4][4]["reason"].tolist() == ["time limit", None, "time limit"]
