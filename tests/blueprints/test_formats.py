import csv

import nbtlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from agentd.worlds.blueprints import Blueprint, load_blueprint, save_schem
from agentd.worlds.blueprints.blueprint import block_state
from agentd.worlds.blueprints.legacy import OLD_BLOCKS, modern_state
from support import blueprint_files as files

HUT = """\
legend:
  S: Minecraft:Stone
  "#": oak_log[axis=y]
  1: glass
layers:
  - |
    SSS
    SSS
  - repeat: 2
    rows: |
      #.1
      #
  - [111, ..S]
"""


def named(blueprint):
    return np.array(blueprint.palette)[blueprint.grid]


@st.composite
def structures(draw):
    kinds = draw(st.sampled_from([2, 3, 5, 17, 130, 300]))
    names = ["air", *(f"block_{n}[axis=x,lit=true]" if n % 2 else f"block_{n}" for n in range(1, kinds))]
    shape = array_shapes(min_dims=3, max_dims=3, max_side=5)
    return draw(arrays(np.uint16, shape, elements=st.integers(0, kinds - 1))), names


def test_shared_files_have_their_expected_sizes(shared_data):
    folder = shared_data / "schematics"
    rows = list(csv.reader((folder / "expected.csv").read_text().splitlines()))[1:]
    assert rows
    for name, *numbers in rows:
        blueprint = load_blueprint(folder / name)
        assert [*blueprint.size, blueprint.blocks] == list(map(int, numbers)), name
        assert sum(blueprint.materials.values()) == blueprint.blocks


@given(structures(), st.tuples(*[st.sampled_from([1, -1])] * 3), st.booleans())
def test_every_format_gives_back_each_cell_whatever_the_file_is_called(
    tmp_path_factory, made, signs, gzipped
):
    grid, names = made
    path = tmp_path_factory.getbasetemp() / "misnamed.txt"
    for tags in (
        *(files.sponge(grid, names, version) for version in (1, 2, 3)),
        files.litematic(files.region(grid, names, (-4, 70, 9), signs)),
        files.structure(grid, names),
    ):
        assert np.array_equal(
            named(load_blueprint(files.save(path, tags, gzipped=gzipped))), np.array(names)[grid]
        )


@given(structures())
def test_a_blueprint_survives_saving_and_embedding(tmp_path_factory, made):
    blueprint = Blueprint.from_cells(*made)
    path = tmp_path_factory.getbasetemp() / "saved.schem"
    save_schem(blueprint, path)
    assert load_blueprint(path) == blueprint
    assert Blueprint.from_data(blueprint.to_data()) == blueprint
    assert nbtlib.load(path)["Palette"]["minecraft:air"] == 0


def test_long_sides_and_three_byte_numbers_survive_saving(tmp_path):
    names = [f"block_{n}" for n in range(40_000)]
    blueprint = Blueprint.from_cells(np.arange(1_200_000).reshape(40_000, 5, 6) % 40_000, names)
    save_schem(blueprint, tmp_path / "long.schem")
    assert load_blueprint(tmp_path / "long.schem") == blueprint


def test_litematic_regions_keep_their_places_and_air_erases_nothing(tmp_path):
    tags = files.litematic(
        files.region(np.ones((2, 1, 1), int), ["air", "stone"], (10, 5, 0)),
        files.region(np.array([[[1]], [[0]]]), ["air", "glass"], (10, 5, 0), (-1, 1, 1)),
        files.region(np.ones((1, 2, 1), int), ["air", "dirt"], (11, 5, 2), (1, -1, -1)),
    )
    cells = named(load_blueprint(files.save(tmp_path / "parts.litematic", tags)))
    assert cells.shape == (3, 2, 3)
    assert list(cells[:, 1, 0]) == ["glass", "stone", "stone"]
    assert list(cells[2, :, 2]) == ["dirt", "dirt"]


def test_a_structure_with_several_palettes_takes_the_first(tmp_path):
    tags = files.structure(np.zeros((1, 1, 1), int), ["oak_planks"])
    tags["palettes"] = nbtlib.List([tags.pop("palette"), files.state_list(["birch_planks"])])
    assert load_blueprint(files.save(tmp_path / "wreck.nbt", tags)).materials == {"oak_planks": 1}


@pytest.mark.parametrize(
    ("code", "state"),
    [
        ((0, 5), "air"),
        ((1, 3), "diorite"),
        ((17, 5), "spruce_log[axis=x]"),
        ((35, 14), "red_wool"),
        ((44, 12), "brick_slab[type=top]"),
        ((50, 2), "wall_torch[facing=west]"),
        ((64, 9), "oak_door[half=upper,hinge=right,powered=false]"),
        ((67, 6), "cobblestone_stairs[facing=south,half=top]"),
        ((69, 13), "lever[legacy_data=13]"),
        ((98, 1), "mossy_stone_bricks"),
        ((159, 8), "light_gray_terracotta"),
        ((251, 15), "black_concrete"),
        ((255, 0), "structure_block"),
    ],
)
def test_mcedit_numbers_become_modern_states(tmp_path, code, state):
    blueprint = load_blueprint(
        files.save(tmp_path / "old.schematic", files.mcedit((1, 1, 1), code[:1], code[1:]))
    )
    assert named(blueprint).item() == state


def test_every_old_number_has_a_well_formed_name():
    assert len(OLD_BLOCKS) == 256
    states = {block_state(modern_state(number, data)) for number in range(257) for data in range(16)}
    assert not any(state.startswith("-") for state in states)


@pytest.mark.parametrize(
    ("writer", "expected"),
    [
        ({}, ["block_257", "block_513", "stone"]),
        ({"WEOffsetX": nbtlib.Int(0)}, ["block_513", "block_257", "stone"]),
    ],
)
def test_added_block_bits_follow_the_program_that_wrote_them(tmp_path, writer, expected):
    tags = files.mcedit((3, 1, 1), [1, 1, 1], [0, 0, 0], AddBlocks=files.byte_array([0x12, 0]), **writer)
    assert list(named(load_blueprint(files.save(tmp_path / "mod.schematic", tags))).ravel()) == expected


@pytest.mark.parametrize("dtype", ["u1", ">i8", "f8", "?"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_any_number_type_mean_air_and_stone(tmp_path, dtype, order):
    cells = np.arange(24).reshape(2, 3, 4) % 5 == 0
    np.save(tmp_path / "plan.npy", np.array(cells, dtype, order=order))
    assert np.array_equal(named(load_blueprint(tmp_path / "plan.npy")) == "stone", cells)


def test_arrays_take_a_palette_or_hold_names(tmp_path):
    np.save(tmp_path / "numbers.npy", [[[0, 2, 1]]])
    np.save(tmp_path / "names.npy", [[["", "glass", "dirt"]]])
    blueprint = load_blueprint(tmp_path / "numbers.npy", ["air", "dirt", "glass"])
    assert blueprint == load_blueprint(tmp_path / "names.npy")
    assert list(named(blueprint).ravel()) == ["air", "glass", "dirt"]


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_typed_layers_go_up_with_rows_along_z(tmp_path, encoding, ending):
    (tmp_path / "hut.yaml").write_text(HUT.replace("SSS\n", "SSS  \n"), encoding, newline=ending)
    blueprint = load_blueprint(tmp_path / "hut.yaml")
    assert blueprint.size == (3, 4, 2)
    assert blueprint.materials == {"stone": 7, "glass": 5, "oak_log": 4}
    assert named(blueprint)[:, 2].T.tolist() == [
        ["oak_log[axis=y]", "air", "glass"],
        ["oak_log[axis=y]", "air", "air"],
    ]
