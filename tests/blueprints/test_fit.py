import pytest

from agentd.worlds.blueprints.fit import Fit, fit, old_item
from agentd.worlds.protocol import Capabilities


def world(blocks):
    return Capabilities(
        version=1, name="any", tasks=["build"], observations=[], actions=["build"], blocks=blocks
    )


def test_other_worlds_take_every_state_as_it_is():
    assert fit("oak_door[half=upper]", world("all")) == Fit("oak_door[half=upper]", "oak_door[half=upper]")


@pytest.mark.parametrize(
    ("state", "placed", "in_mission"),
    [
        ("stone_bricks", "stone_bricks", {"type": "stonebrick"}),
        ("stonebrick[variant=stonebrick]", "stone_bricks", {"type": "stonebrick"}),
        ("oak_log[axis=y]", "oak_log", {"type": "log"}),
        ("planks", "oak_planks", {"type": "planks"}),
        ("grass_block[snowy=false]", "grass_block", {"type": "grass"}),
        ("grass[snowy=false]", "grass_block", {"type": "grass"}),
        ("snow_block", "snow_block", {"type": "snow"}),
        ("terracotta", "terracotta", {"type": "hardened_clay"}),
        ("white_wool", "white_wool", {"type": "wool", "colour": "WHITE"}),
    ],
)
def test_plain_cubes_are_exact_in_malmo(state, placed, in_mission):
    assert fit(state, world("malmo")) == Fit(placed, placed)
    assert old_item(placed).attributes == in_mission


@pytest.mark.parametrize(
    ("state", "placed", "why"),
    [
        ("oak_log[axis=x]", "oak_log", "its axis"),
        ("furnace[facing=north,lit=false]", "furnace", "its facing"),
        ("dark_oak_planks", "dark_oak_planks", "which variant"),
        ("log[axis=y,variant=spruce]", "spruce_log", "which variant"),
        ("wool[color=silver]", "light_gray_wool", "which variant"),
        ("water[level=0]", None, "fluid"),
        ("oak_door[half=lower]", None, "two cells"),
        ("oak_stairs[facing=east]", None, "not a full cube"),
        ("grass", None, "not a full cube"),
        ("snow[layers=1]", None, "not a full cube"),
        ("mossy_stone_bricks", None, "cannot name this variant"),
        ("stonebrick[variant=cracked_stonebrick]", None, "cannot name this variant"),
        ("gray_concrete", None, "no such block"),
        ("some_mod:machine", None, "no such block"),
    ],
)
def test_the_rest_comes_with_a_reason(state, placed, why):
    found = fit(state, world("malmo"))
    assert found.place == placed and why in found.why


def test_sand_needs_support():
    assert fit("sand", world("malmo")).falls and not fit("sandstone", world("malmo")).falls
