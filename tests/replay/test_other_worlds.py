"""Logs of a world with a vocabulary of its own."""

import json

import jsonschema
import numpy as np
import pytest
from mcap.reader import make_reader
from msgspec.structs import replace
from PIL import Image

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.runtime.replay.export import export
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.recorder import Recorder
from agentd.runtime.replay.report import as_text, report
from agentd.runtime.replay.verify import verify
from agentd.worlds.building.world import BuildingWorld
from support.orchard import GRASS, HARVEST, SKY, Orchard
from support.tiny_world import TinyWorld
from support.trees import record, spec_of


@pytest.fixture
def harvest(tmp_path):
    def log_of(**options):
        world = Orchard(**options)
        return Log(record(spec_of(tmp_path, HARVEST, world=world.hello()), world))

    return log_of


def picture(log):
    export(log, log.path.with_suffix(".png"), "png", 0, log.last)
    return np.array(Image.open(log.path.with_suffix(".png")), int)


def test_small_observations_are_kept_whole_and_large_ones_summed_up(harvest):
    odd = {
        "grid": [[1, 2], [3, 4]],
        "changes": "none",
        "full": np.ones(128, np.uint8),
        "maps": {"heights": np.ones(129, np.uint8), "scale": float("nan")},
        "by_cell": {(1, 2): "\ud800"},
        "story": "é" * 3000,
    }
    log = harvest(observed=lambda tick: odd)
    seen = log.scene_at(6).now.step.observations
    for summary in (seen["depth"], seen["maps"]["heights"], seen["story"]):
        assert len(summary.pop("crc")) == 8
    assert seen == {
        "stamina": 14,
        "place": [3, 64, -3],
        "weather": "drizzle",
        "depth": {"shape": [20, 30], "dtype": "float32", "min": 6, "max": 605},
        "grid": [[1, 2], [3, 4]],
        "changes": "none",
        "full": [1] * 128,
        "maps": {"heights": {"shape": [129], "dtype": "uint8", "min": 1, "max": 1}, "scale": None},
        "by_cell": {"[1, 2]": "\\ud800"},
        "story": {"bytes": 6002, "start": '"' + "é" * 79},
    }
    assert verify(log, Orchard(observed=lambda tick: odd)).same


def test_show_gives_them_as_text(harvest):
    made, rows = report(harvest(observed=lambda tick: {"sign\n": "\x1b[2J", "wasps": []}), 6)
    lines = list(as_text(made, rows))
    for line in ("inventory: pear 6", "action: brew cider", "stamina: 14", "sign\\n: \\x1b[2J", "wasps: "):
        assert f"  {line}" in lines


def test_the_schemas_have_the_worlds_names_and_fit(tmp_path):
    recorder = Recorder("test")
    for text, world in [("tree: wait", TinyWorld()), (HARVEST, Orchard())]:
        play(spec_of(tmp_path, text, world=world.hello()), world, 0, Models(), [recorder])
    recorder.close(60)
    with recorder.path.open("rb") as file:
        found = list(make_reader(file).iter_messages())
    for schema, _, message in found:
        jsonschema.validate(json.loads(message.data), json.loads(schema.data))
    schemas = {schema.name: json.loads(schema.data)["properties"] for schema, _, _ in found}
    assert "agentd.Episode" in schemas
    kinds = {
        field: {key: each["type"] for key, each in schemas["agentd.Step"][field]["properties"].items()}
        for field in ("inventory", "action", "observations")
    }
    assert kinds == {
        "inventory": {"pear": "integer", "cider": "integer"},
        "action": {"shake": "number", "brew": "string"},
        "observations": {"stamina": "number", "place": "array"},
    }


@pytest.mark.parametrize(("frame", "drawn"), [((96, 128), (288, 384)), ((800, 200), (384, 96))])
def test_a_film_keeps_the_frames_shape(harvest, frame, drawn):
    view = picture(harvest(frame=frame))[:, :384]
    is_frame = (abs(view - SKY).max(axis=2) < 40) | (abs(view - GRASS).max(axis=2) < 40)
    assert (is_frame.any(axis=1).sum(), is_frame.any(axis=0).sum()) == drawn


def test_a_film_writes_observations_in_any_script(harvest):
    pear, peach = (picture(harvest(observed=lambda _, fruit=fruit: {"weather": fruit})) for fruit in "梨桃")
    assert (pear != peach).any()


@pytest.mark.parametrize(
    ("key", "logged", "replayed"),
    [
        ("stamina", 17, 18),
        ("depth", np.eye(20), np.eye(20)[::-1]),
        ("story", "a" * 5000 + "b", "a" * 5000 + "c"),
        ("wasps", None, 2),
    ],
    ids=["number", "array", "text", "new"],
)
def test_verify_compares_them(harvest, key, logged, replayed):
    def from_tick_3(value):
        return lambda tick: {key: value} if tick >= 3 and value is not None else {}

    verdict = verify(harvest(observed=from_tick_3(logged)), Orchard(observed=from_tick_3(replayed)))
    assert (verdict.outcome, verdict.first_difference) == ("differs", 3)
    assert list(verdict.differences) == [f"observations.{key}"]


def test_verify_leaves_them_out_for_a_log_from_before_they_were_kept(harvest):
    log, world = harvest(), Orchard(observed=lambda tick: {"wasps": 2})
    log.episode.has_observations = False
    assert verify(log, world).same


@pytest.mark.parametrize(
    ("then", "now", "stamina", "outcome", "resets"),
    [
        (1, 1, 0, "same", 1),
        (1, 1, 5, "differs", 1),
        (None, None, 5, "differs", 1),
        (1, "1b", 0, "other_rules", 0),
        (0, 1, 0, "other_rules", 0),
        (None, 1, 0, "same", 1),
        (None, 1, 5, "other_rules", 1),
        (1, None, 5, "other_rules", 1),
    ],
)
def test_verify_goes_by_the_tasks_revision(harvest, then, now, stamina, outcome, resets):
    world = Orchard(revision=now, observed=lambda tick: {"stamina": stamina})
    verdict = verify(harvest(revision=then, observed=lambda tick: {"stamina": 0}), world)
    assert (verdict.outcome, verdict.same, world.resets) == (outcome, outcome == "same", resets)


def test_a_site_is_found_whatever_its_task_is_called_and_wherever_the_log_is_cut(tmp_path):
    class Renamed(BuildingWorld):
        def observe(self):
            state = super().observe()
            return replace(state, task=replace(state.task, name="forest"))

        def reset(self, seed, task):
            super().reset(seed, task)
            return self.observe()

    path = record(spec_of(tmp_path, "task: build\ntree: {act: {build: place, block: bricks}}"), Renamed())
    assert Log(path).episode.task.name == "forest"
    with path.open("rb") as file:
        last = make_reader(file).get_summary().chunk_indexes[-1]
    for end in (None, last.chunk_start_offset + last.chunk_length):
        path.write_bytes(path.read_bytes()[:end])
        assert report(Log(path))[0].site == {"blocks": 1}
