import base64
import json
import resource
import signal
import time
from io import BytesIO
from pathlib import Path

import jsonschema
import pytest
from mcap.reader import make_reader
from PIL import Image

from agentd.base.errors import InputError
from agentd.models.provider import Models
from agentd.runtime.events import Noted
from agentd.runtime.loop import Episode
from agentd.runtime.replay import observer, records
from agentd.runtime.replay.index import list_logs, read_index
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.recorder import Recorder
from agentd.runtime.replay.records import Scene
from agentd.runtime.replay.verify import verify
from support.commands import agentd_json
from support.processes import status_when
from support.serving import served, wait_for
from support.tiny_world import TinyWorld
from support.trees import spec_of

STORY = """
name: Story
tree:
  - act: {attack: 1, ticks: 3}
  - {ponder: 9, timeout: 8, optional: true}
  - {explode: 1, optional: true}
  - {name: Run home, stumble: 2}
"""
LONG = "tree: [{act: {attack: 1}}, {sequence: [{ponder: 30}, {stumble: 7}], retry: 125}]"


def test_mcaps_own_reader_finds_everything_under_schemas_that_fit(logged):
    with logged(STORY).open("rb") as file:
        found = list(make_reader(file, validate_crcs=True).iter_messages())
    topics = {}
    for schema, channel, message in found:
        assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
        assert b"$ref" not in schema.data
        assert b"anyOf" not in schema.data
        record = json.loads(message.data)
        jsonschema.validate(record, json.loads(schema.data))
        assert message.log_time == record["tick"] * 50_000_000
        topics.setdefault(channel.topic, []).append(record)
    assert (topics["/episode"][0]["seed"], topics["/tree"][0]["tree"]["name"]) == (7, "Story")
    assert [step["tick"] for step in topics["/step"]] == list(range(15))
    assert [step["action"]["camera"][1] for step in topics["/step"][3:11]] == list(range(8))
    assert topics["/decision"][1]["facts"]["scores"] == {"left": 0.25, "wood": 4}
    changes = [
        (change["status"], change["reason"]) for each in topics["/status"] for change in each["changes"]
    ]
    assert ("halted", "timed out after 8 ticks") in changes
    assert "ValueError: boom" in topics["/note"][0]["facts"]["traceback"]
    assert topics["/end"][0]["result"]["reason"] == "Run home: tripped"
    frames = {frame["tick"]: frame for frame in topics["/frame"]}
    assert {decision["tick"] for decision in topics["/decision"]} <= frames.keys()
    assert Image.open(BytesIO(base64.b64decode(frames[7]["data"]))).getpixel((9, 9)) == (7, 7, 7)
    assert "foxglove.CompressedImage" in {schema.name for schema, _, _ in found}


def test_starting_from_a_snapshot_gives_what_reading_everything_does(logged):
    log = Log(logged(LONG))
    assert log.last > 2 * records.SNAPSHOT_EVERY
    for tick in (0, 1999, 2000, 2001, 4321, log.last):
        slowly = Scene()
        for record in log.read(0, tick, records.TOPICS.keys() - {records.Snapshot}):
            slowly.apply(record)
        quickly = log.scene_at(tick)
        assert (quickly.now, quickly.tree, quickly.result) == (slowly.now, slowly.tree, slowly.result)


def test_a_log_follows_a_change_of_tree_and_of_model(tmp_path):
    world, recorder = TinyWorld(), Recorder("test")
    first, second = (spec_of(tmp_path, f"name: {name}\ntree: {{wait: 2500}}") for name in ("First", "Second"))
    episode = Episode(first, world, world.hello(), world.reset(0, first.task), Models(), [recorder])
    while not episode.result:
        if episode.state.tick == 5:
            episode.note("model_swap", {"name": "survival", "version": "3"})
            episode.load(second)
        episode.tick()
    recorder.close(60)
    log = Log(recorder.path)
    scenes = [log.scene_at(tick) for tick in (4, 5, 2400)]
    assert [scene.tree.tree.name for scene in scenes] == ["First", "Second", "Second"]
    assert [scene.now.models for scene in scenes] == [{}, {"survival": "3"}, {"survival": "3"}]
    assert next(log.of_kind(records.Statuses, 5)).changes == [
        records.Change(0, "halted", "another tree was loaded")
    ]


def test_a_log_cut_anywhere_opens_as_far_as_it_goes(logged, tmp_path):
    whole, cut = (path := logged(LONG)).read_bytes(), tmp_path / "cut.mcap"
    end, lasts = Log(path).last, []
    for size in range(5000, len(whole) - 20_000, 9973):
        cut.write_bytes(whole[:size] + bytes(size % 2 * 50_000))
        log = Log(cut)
        # How much of the file is MCAP's own index, after the ending, depends on when it was flushed.
        assert log.scene_at(log.last).result is None or log.last == end
        lasts.append(log.last)
    assert lasts == sorted(lasts)
    assert lasts[-1] > 3000


def test_damage_is_named(logged, tmp_path):
    whole, bad = logged(LONG).read_bytes(), tmp_path / "bad.mcap"
    for content, words in [
        (b"", "not an MCAP file"),
        (b"tree: wait\n", "not an MCAP"),
        (whole[:200], "cut off"),
    ]:
        bad.write_bytes(content)
        with pytest.raises(InputError, match=words):
            Log(bad)
    spoilt = whole.index(b"zstd", len(whole) // 2) + 100
    bad.write_bytes(whole[:spoilt] + b"rot" + whole[spoilt + 3 :])
    with pytest.raises(InputError, match="damaged from tick"):
        list(Log(bad).read())


def test_a_log_of_a_later_version_is_refused(logged, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(records, "VERSION", 2)
        path = logged("tree: wait")
    with pytest.raises(InputError, match="version 2"):
        Log(path)


@pytest.mark.parametrize("paused", [False, True])
def test_a_killed_daemon_loses_at_most_its_last_second(processes, logged, paused):
    with served(TinyWorld()) as world:
        daemon = processes.daemon("tree: {wait: forever}", "--world", world, "--name", "test", "--rate", 50)
        client = processes.client("test")
        status_when(client, lambda status: status.tick > 20)
        if paused:
            client.pause()
        status = client.status()
        time.sleep(1)
        daemon.send_signal(signal.SIGKILL)
        daemon.wait()
    shown = agentd_json("replay", "show", status.log)
    assert (shown["complete"], shown["status"], shown["path"]) == (False, "incomplete", ["wait forever"])
    assert shown["ticks"] >= status.tick - 1
    assert shown["note_counts"] == ({"command": 1} if paused else {})
    assert [each.status for each in list_logs(None, 9).latest] == ["incomplete"]
    folder = logged("tree: wait").parent
    assert [entry.status for entry in read_index(folder)] == ["incomplete", "success"]
    assert not list(folder.glob("*.open"))


def test_a_daemon_killed_while_paused_has_logged_its_last_tick(processes):
    with served(TinyWorld()) as world:
        tree = "tree: {act: {attack: 1, ticks: 50}}"
        daemon = processes.daemon(tree, "--world", world, "--name", "test", "--paused")
        client = processes.client("test")
        status_when(client)
        path = Path(client.step(40).log)
        wait_for(lambda: Log(path).last == 40)
        daemon.kill()
    shown = agentd_json("replay", "show")
    assert (shown["ticks"], shown["inventory"], shown["complete"]) == (40, {"log": 40}, False)


def test_the_state_that_an_episode_idles_in_reaches_the_disk(tmp_path):
    def on_disk(tick):
        step = Log(recorder.path).scene_at(tick).now.step
        return step and step.tick == tick and step

    world, recorder = TinyWorld(), Recorder("test")
    spec = spec_of(tmp_path, "tree: {act: {attack: 1, ticks: 50}}")
    episode = Episode(spec, world, world.hello(), world.reset(0, spec.task), Models(), [recorder])
    recorder.watch(lambda: episode.state)
    wait_for(lambda: recorder.path and on_disk(0))
    for _ in range(40):
        episode.tick()
    assert wait_for(lambda: on_disk(40)).action is None
    shown = agentd_json("replay", "show")
    assert (shown["ticks"], shown["inventory"]) == (40, {"log": 40})
    while not episode.result:
        episode.tick()
    recorder.close(60)
    log = Log(recorder.path)
    assert [step.tick for step in log.of_kind(records.Step)] == list(range(51))
    assert log.scene_at(40).now.step.action == {"attack": 1}
    assert verify(log, TinyWorld()).same


def test_rotation_deletes_old_successes_first_and_never_the_index(logged):
    def play(outcome, budget):
        return logged(f"tree: [{{ponder: 20}}, {outcome}]", budget_bytes=int(budget))

    first = play("fail", 10**9)
    size, folder = first.stat().st_size, first.parent
    keepsake = folder / "keepsake.mcap"
    keepsake.write_bytes(first.read_bytes())
    logs = [
        first,
        *(play(outcome, 4.7 * size) for outcome in ("succeed", "succeed", "fail", "succeed", "fail")),
    ]
    assert [log.exists() for log in logs] == [True, False, False, True, True, True]
    logs.append(play("succeed", 2.5 * size))
    assert [log.exists() for log in logs] == [False] * 5 + [True, True]
    assert keepsake.exists()
    listing = list_logs("test", 3)
    assert (listing.episodes, listing.successes, listing.failures) == (7, 4, {"fail: the tree gave up": 3})
    assert [each.log for each in listing.latest] == [None, *logs[-2:]]


def test_an_episode_larger_than_the_budget_goes_on_in_new_files(logged):
    path = logged("tree: [{act: {attack: 1}}, {ponder: 9000}]", budget_bytes=300_000)
    assert sum(each.stat().st_size for each in path.parent.glob("*.mcap")) <= 300_000
    log = Log(path)
    scene = log.scene_at(log.last)
    assert log.first >= 2000
    assert (scene.result.ticks, scene.now.reached, scene.now.nodes[2].ticks) == (9001, {"log": 1}, 9000)
    assert len(scene.tree.tree.nodes) == 3
    assert [entry.ticks for entry in read_index(path.parent)] == [9001]


def test_a_full_disk_does_not_stop_the_agent(processes):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    with served(TinyWorld()) as world:
        daemon = processes.daemon("tree: {wait: 3000}", "--world", world, preexec_fn=small_disk)
        result = daemon.result()
    assert (result["status"], result["ticks"]) == ("success", 3000)
    assert daemon.said.count("the replay log stops here") == 1
    assert agentd_json("replay", "show", result["log"])["complete"] is False
    assert [(each.status, each.ticks) for each in list_logs(None, 9).latest] == [("success", 3000)]


def test_a_folder_that_cannot_be_made_costs_only_the_log(logged, home):
    home.mkdir()
    (home / "logs").write_text("in the way")
    world = TinyWorld()
    assert logged("tree: {wait: 5}", world=world) is None
    assert len(world.applied) == 5


def test_half_a_line_in_the_index_costs_only_that_line(logged):
    folder = logged("tree: wait").parent
    with (folder / "index.jsonl").open("a") as index:
        index.write('{"version":1,"sta')
    logged("tree: fail")
    assert [entry.status for entry in read_index(folder)] == ["success", "failure"]


def test_a_writer_that_hangs_is_given_up(monkeypatch):
    class Stuck(observer.BackgroundObserver):
        hanging, handled, errors = True, 0, ()

        def handle(self, event):
            wait_for(lambda: not self.hanging)
            self.handled += 1

        def abandon(self, error):
            self.errors += (error,)

        beat = finish = lambda self: None

    monkeypatch.setattr(observer, "GIVE_UP_AT", 10)
    stuck = Stuck("stuck")
    for tick in range(100):
        stuck(Noted(tick=tick, kind="command", facts={}))
    stuck.hanging = False
    stuck.close(60)
    assert stuck.handled <= 12
    assert len(stuck.errors) == 1
