import gzip
import struct
import tracemalloc

import nbtlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentd.base.errors import InputError
from agentd.worlds.blueprints import Blueprint, load_blueprint
from support import blueprint_files as files

GRID = np.arange(24).reshape(2, 3, 4) % 3
NAMES = ["air", "stone", "oak_log[axis=y]"]
SAMPLES = {
    "sponge": files.sponge(GRID, NAMES, 3),
    "litematic": files.litematic(files.region(GRID, NAMES)),
    "structure": files.structure(GRID, NAMES),
    "mcedit": files.mcedit(GRID.shape, GRID.ravel(), GRID.ravel()),
}
HUGE = (60_000, 60_000, 60_000)
FAR_APART = [files.region(GRID, NAMES), files.region(GRID, NAMES, (2**31 - 1,) * 3)]


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_blueprint(path)
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


@pytest.mark.parametrize("gzipped", [True, False])
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_cut_anywhere_is_called_truncated(tmp_path, kind, gzipped):
    path = files.save(tmp_path / "cut", SAMPLES[kind], gzipped=gzipped)
    whole = path.read_bytes()
    for length in range(2, len(whole)):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path), length


def test_a_cut_array_is_called_truncated(tmp_path):
    path = tmp_path / "cut.npy"
    np.save(path, GRID % 2)
    whole = path.read_bytes()
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path), length


@settings(max_examples=400)
@given(
    st.sampled_from(list(SAMPLES)), st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), max_size=3)
)
def test_damaged_bytes_give_a_blueprint_or_a_refusal(tmp_path_factory, kind, edits):
    path = files.save(tmp_path_factory.getbasetemp() / "damaged", SAMPLES[kind], gzipped=False)
    data = bytearray(path.read_bytes())
    for position, byte in edits:
        data[position % len(data)] = byte
    path.write_bytes(gzip.compress(data))
    try:
        assert load_blueprint(path).palette[0] == "air"
    except InputError as error:
        assert edits and str(path) in str(error)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({**files.sponge(GRID, NAMES), **files.box(HUGE)}, "past the limit of 33,554,432 cells"),
        ({**SAMPLES["mcedit"], **files.box(HUGE)}, "past the limit"),
        ({**SAMPLES["structure"], "size": nbtlib.List[nbtlib.Int](HUGE)}, "past the limit"),
        (files.litematic(*FAR_APART), "past the limit"),
        ({**files.sponge(GRID, NAMES), **files.box((2, 3, 5))}, "holds 24 cells, and the size calls for 30"),
        (files.sponge(GRID, NAMES[:2]), "block number 2"),
        (files.sponge(GRID, ["air", "stone", "\x1b[31m"]), r"\x1b[31m' is not a block name"),
        (files.sponge(GRID, NAMES, 4), "version 4"),
        ({**SAMPLES["structure"], "size": nbtlib.List[nbtlib.Int]([1, 3, 4])}, "outside the size"),
        ({"Data": nbtlib.Compound()}, "NBT data but not a blueprint (its first tags: 'Data')"),
    ],
)
def test_wrong_tags_are_named(tmp_path, tags, cause):
    assert cause in refusal(files.save(tmp_path / "wrong", tags))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a blueprint"),
        (b"PK\x03\x04", "zip archive"),
        (b"<html>Not found</html>", "not a blueprint"),
        (b"tree: [search]", "not a blueprint"),
        (gzip.compress(b"words"), "not NBT"),
        (b"\x0a\0\0\x09\0\0\x0a" + struct.pack(">i", 2**31 - 1), "limit of 1,000,000 tags"),
        (b"\x0a\0\0" * 5000, "nests past the limit"),
        (b"legend: {S: stone}\nlayers:\n- |\n  SS\n  SX\n", ":3:3: row 2, column 2 of this layer: 'X'"),
        (b"legend: {S: stone}\nlayers:\n- SS\n  SS\n", "start a layer of several rows with `|`"),
        (b"legend: {stone: S}\nlayers: [S]", ":1:10: a legend's key is one character"),
        (b"legend: {S: oak log}\nlayers: [S]", ":1:13: 'oak log' is not a block name"),
        (b"legend: {S: stone}\nlayers: [{rows: S, repeat: 999999999}]", "past the limit"),
        (b"legend: {}\nlayers: [&a " + b"." * 10**6 + b", *a" * 1000 + b"]", "past the limit"),
        (b"legend: {S: stone.}\nlayers: [S]", "'stone.' is not a block name"),
        (b"legend: {S: stone}\nlayers: []", "holds no cells"),
        (b"legend: {S: stone}\nlayers: [S]\nversion: 2", ":3:10:"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "house.schem").write_bytes(content)
    assert cause in refusal(tmp_path / "house.schem")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((4, 4)), "three axes"),
        (np.full((1, 1, 1), 0.5), "fractions"),
        (np.full((1, 1, 1), 7), "give a palette"),
        (np.full((1, 1, 1), -1), "holds -1"),
        (np.full((1, 1, 1), None), "holds object"),
    ],
)
def test_arrays_that_are_not_blueprints(tmp_path, array, cause):
    np.save(tmp_path / "array.npy", array)
    assert cause in refusal(tmp_path / "array.npy")


def test_a_file_that_inflates_without_end_is_dropped_early(tmp_path):
    (tmp_path / "bomb.schem").write_bytes(gzip.compress(b"\x0a\0\0") + gzip.compress(bytes(2**24)) * 256)
    tracemalloc.start()
    try:
        assert "inflates past the limit" in refusal(tmp_path / "bomb.schem")
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "change", [{"size": [9999] * 3}, {"size": [1, 1, 1]}, {"cells": "!"}, {"palette": []}]
)
def test_embedded_data_is_checked_again(change):
    with pytest.raises(InputError):
        Blueprint.from_data(Blueprint.from_cells(GRID, NAMES).to_data() | change)
