import json
import pickle
from contextlib import suppress
from typing import Annotated, Literal

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agentd.base.located import LocatedError
from agentd.base.yamlfile import MAX_BYTES, load_yaml, parse_option, parse_yaml, read_yaml


class Layer(msgspec.Struct):
    width: Annotated[int, msgspec.Meta(ge=1)]
    activation: Literal["relu", "tanh"] = "relu"


class Config(msgspec.Struct):
    name: str = ""
    rate: float = 0.1
    dueling: bool = False
    layers: list[Layer] = []
    gate: Layer | None = None


def load(tmp_path, text):
    (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_yaml(tmp_path / "c.yaml", Config)


def refusal(call, *arguments):
    with pytest.raises(LocatedError) as caught:
        call(*arguments)
    return [(place.line, place.column, message) for place, message in caught.value.problems]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = "---\nname: Bäume\nlayers:\n  - width: 8\n---\n".replace("\n", newline)
    assert load(tmp_path, text.encode(encoding)) == Config(name="Bäume", layers=[Layer(8)])


def test_values_are_read_as_the_type_that_is_wanted(tmp_path):
    text = "name: 1.10\nrate: 1e-4\ndueling: Yes\ngate: {width: 1_000, activation: TANH}"
    assert load(tmp_path, text) == Config("1.10", 1e-4, True, gate=Layer(1000, "tanh"))
    assert load(tmp_path, "rate: '0.5'") == Config(rate=0.5)
    assert load(tmp_path, "# nothing\n") == Config()


def test_yaml_1_1_surprises_are_text():
    assert parse_yaml("on: [no, 12:30, 010, '3', TRUE, ~]", "f").plain() == {
        "on": ["no", "12:30", 10, "3", True, None]
    }


def test_aliases_and_merges_work():
    merged = parse_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", "f").plain()
    assert merged["b"] == {"x": 1, "y": 3}


def test_every_wrong_value_is_reported_where_it_stands(tmp_path):
    text = "rat: 1\nlayers:\n  - width: 0\n  - activation: relu\n  - {width: 1, activation: tahn}\n"
    assert refusal(load, tmp_path, text) == [
        (1, 1, "unknown key 'rat'; did you mean 'rate'?"),
        (3, 12, "width: expected a whole number (at least 1), got 0"),
        (4, 5, "layers: missing key 'width'"),
        (5, 28, "activation: unknown name 'tahn'; did you mean 'tanh'?"),
    ]


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a: 1\nb: 2\na: 3", 3, "duplicate key 'a', first on line 1"),
        ("a:\n\t- 1", 2, "spaces, not tabs"),
        ("a:\xa01\nb: 2", 2, "no-break spaces"),
        ("a: [1, 2\nb: 3", 2, "close the bracket"),
        ("a: 1\n---\nb: 2", 3, "second document"),
        ("a: !!python/object/apply:print [x]", 1, "tags such as"),
        ("a: &a [*a]", 1, "no finished anchor"),
        ("[1]: 2", 1, "a key must be a word"),
        (b"a: 1\nb: caf\xe9\n", 2, "save the file as UTF-8"),
        pytest.param("[" * 100_000, 1, "flatten it", id="nesting"),
        pytest.param(LAUGHS, 7, "aliases expanded", id="laughs"),
        pytest.param(CHAIN, 150, "nested more than", id="alias chain"),
    ],
)
def test_bad_yaml_is_refused_with_its_line(text, line, words):
    [(found, _, message)] = refusal(parse_yaml, text, "f")
    assert found == line
    assert words in message


def test_missing_and_huge_files_are_refused(tmp_path):
    assert "No such file" in refusal(read_yaml, tmp_path / "none.yaml")[0][2]
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "larger than" in refusal(read_yaml, tmp_path / "huge.yaml")[0][2]


@pytest.mark.parametrize(
    ("text", "value"),
    [("3", 3), ("my: hut #2.schem", "my: hut #2.schem"), ("{log: 3}", {"log": 3}), ("'3'", "3"), ("", None)],
)
def test_options_are_scalars_unless_they_open_a_bracket(text, value):
    assert parse_option(text, "--set x").plain() == value


def test_an_error_survives_the_trip_from_a_worker():
    with pytest.raises(LocatedError) as caught:
        parse_yaml("a: [", "f")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


WORDS = st.text("ab1 .:-#<*é木\n\t'\"\\", max_size=8).filter(lambda word: word != "<<")
DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**17), 10**17)
    | st.floats(allow_nan=False, allow_infinity=False)
    | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
)


@given(DATA)
def test_what_other_programs_write_is_read_back(data):
    assert parse_yaml(json.dumps(data), "f").plain() == data
    assert parse_yaml(yaml.safe_dump(data), "f").plain() == data


@given(st.text("ab1:-[]{},&*!|>'\"#<? \n\t\x00é", max_size=30))
def test_any_text_gives_data_or_a_located_error(text):
    with suppress(LocatedError):
        assert parse_yaml(text, "f").place.line >= 1
