import numpy as np
import pytest

from agentd.worlds.protocol import Task
from agentd.worlds.sim.blocks import AIR, ID, LAVA, TALL_GRASS, WATER
from agentd.worlds.sim.body import aim, new_body


def seen(world):
    return world.camera.seen.reshape(64, 64)


def test_the_view_is_130_degrees_wide_and_right_is_right(stage):
    here = stage()
    here[-8, 1, 4] = "oak_log"  # From 60 to 68 degrees to the right.
    here[2, 1, 4] = "birch_log"
    here.step()
    assert np.flatnonzero((seen(here.world) == ID["oak_log"]).any(0)).max() == 63
    assert set(np.flatnonzero((seen(here.world) == ID["birch_log"]).any(0))) == set(range(21, 27))
    assert (seen(here.world)[:28] == AIR).all()


@pytest.mark.parametrize("seed", range(4))
def test_skipping_empty_space_misses_nothing(world, seed):
    """Each pixel's depth equals that of a plain cell-by-cell ray, also after blocks are added in mid-air."""
    x, y, z = map(int, world.reset(seed, Task("forest" if seed % 2 else "survival")).debug["position"])
    terrain, random = world.game.terrain, np.random.default_rng(seed)
    for offset in random.integers((-9, 0, 2), (9, 12, 14), (25, 3)).tolist():
        terrain[x + offset[0], y + offset[1], z + offset[2]] = ID["dirt"]
    world.game.body["x"] += 0.137
    world.step({})
    probe, compared, agreed = new_body((x, y, z)), 0, 0
    probe["x"] += 0.137
    for row, across in np.ndindex(64, 64):
        right, down = (np.array([across, row]) - 31.5) / 32 * np.tan(np.radians(65))
        probe["yaw"], probe["pitch"] = np.degrees([np.arctan(right), np.arctan2(down, np.hypot(1, right))])
        block, distance, _, _ = aim(probe[0], terrain.grid, 55.0)
        if block not in (AIR, TALL_GRASS) and seen(world)[row, across] not in (WATER, LAVA):
            compared += 1
            agreed += (
                abs(world.camera.depth[row * 64 + across] * np.sqrt(1 + right**2 + down**2) - distance) < 0.1
            )
    assert compared > 1000
    assert agreed / compared > 0.99


def test_caves_are_dark_until_a_torch_is_placed(stage):
    here = stage({"torch": 1})
    day = here.step(camera=[60, 0]).obs["pov"][40:].mean()
    for x, z in np.ndindex(9, 9):
        here[x - 4, 7, z - 4] = "stone"
    dark = here.step().obs["pov"][40:].mean()
    assert dark < day / 2 < here.step(place="torch").obs["pov"][40:].mean()


def test_looks_change_the_colours_and_nothing_else(world):
    frames, blocks = set(), set()
    for look in ("default", "neon", 1, 2):
        frames.add(world.reset(0, Task("forest", options={"look": look})).obs["pov"].tobytes())
        blocks.add(world.camera.seen.tobytes())
    assert (len(frames), len(blocks)) == (4, 1)
