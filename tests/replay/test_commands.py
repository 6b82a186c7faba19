import json
from io import BytesIO
from itertools import dropwhile, islice

import av
import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from agentd.base.errors import InputError
from agentd.runtime.replay.export import export
from agentd.runtime.replay.index import find_log
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.report import as_text, report
from agentd.runtime.replay.verify import verify
from agentd.worlds.blueprints import load_blueprint
from agentd.worlds.building.picture import LEGEND
from agentd.worlds.building.verbs import REVISION
from agentd.worlds.building.world import BuildingWorld
from agentd.worlds.sim.world import Simulator
from support.commands import AGENTD, agentd, agentd_json
from support.processes import status_when
from support.serving import served
from support.tiny_world import TinyWorld

STORY = """
name: "Story \\e[2J"
tree:
  - act: {attack: 1, ticks: 3}
  - ponder: 40
  - name: Go home
    selector: [{name: Run, stumble: 2, retry: 2}, {wait: 1, if: {has: dirt}}]
"""
BUILD = """
task: {name: build, size: [3, 2, 3]}
tree: [{act: {build: place, block: bricks}}, {act: {build: forward}}, {act: {build: left}}]
"""


def exported(log, kind, **options):
    path = log.path.with_suffix(f".{kind}")
    export(log, path, kind, options.pop("first", log.first), options.pop("last", log.last), **options)
    return BytesIO(path.read_bytes())


def test_show_says_why_it_failed(logged):
    path = logged(STORY)
    said = agentd("replay", "show", path.name).stdout
    assert said.startswith("Story \\x1b[2J: failure after 47 ticks: Run: tripped\n")
    assert "in: sequence > Go home > Run > stumble 2" in said
    shown = agentd_json("replay", "show")
    assert (shown["ticks"], shown["status"], shown["complete"], shown["log"]) == (
        47,
        "failure",
        True,
        str(path),
    )


def test_show_gives_the_tree_and_the_decision_at_any_tick(logged):
    log = Log(logged(STORY))
    made, rows = report(log, 13)
    assert (made.status, made.tick, made.path) == ("failure", 13, ["sequence", "ponder 40"])
    assert [(node.status, node.ticks) for node in made.nodes[:4]] == [
        ("running", 13),
        ("success", 3),
        ("running", 10),
        ("idle", 0),
    ]
    assert (made.decision.tick, made.inventory, made.action) == (11, {"log": 3}, {"camera": [0, 10]})
    assert "  scores: left 0.25, wood 8" in as_text(made, rows)
    with pytest.raises(InputError, match="has ticks 0 to 47, not 48"):
        report(log, 48)


def test_watch_draws_the_rows_that_show_does(processes):
    tree = "tree: {selector: [{wait: 1, if: {has: dirt}}, {sequence: [fail]}, {wait: 90, timeout: 50}]}"
    rows = [
        (">", "selector", ""),
        (" ", "  wait 1 [if has dirt]", "has: only 0 of 1 dirt"),
        ("x", "  sequence", ""),
        ("x", "    fail", "fail: the tree gave up"),
        (">", "  wait 90 [timeout 50]", ""),
    ]
    with served(TinyWorld()) as world:
        processes.daemon(tree, "--world", world, "--name", "test", "--paused")
        client = processes.client("test")
        status_when(client)
        client.step(2)
        watch = processes.start(AGENTD, "ctl", "--name", "test", "watch")
        watched = list(islice(dropwhile(lambda line: line[0] != ">", watch.stdout), len(rows)))
        client.stop()
    assert watched == [f"{mark} {row}  {why}".rstrip() + "\n" for mark, row, why in rows]
    shown = [line[0] + line[18:] for line in as_text(*report(Log(find_log("latest")), 1)) if line]
    first = shown.index("> selector")
    assert shown[first : first + len(rows)] == [
        f"{mark} {row}" + (why and f"  <- {why}") for mark, row, why in rows
    ]


def test_nobodys_text_forges_a_line_of_show_or_list(logged):
    forged = r'"x\nforged\e[2J"'
    leaves = f"{{ponder: {{ticks: 1, about: {forged}}}}}, {{stumble: {{reason: {forged}}}}}"
    logged(f"name: {forged}\ntree: [{leaves}]")
    said = agentd("replay", "show").stdout + agentd("replay", "list").stdout
    assert said.count("x\\nforged\\x1b[2J") >= 4
    assert "\nforged" not in said
    assert "\x1b" not in said


def test_show_names_what_was_running_at_a_death(logged):
    made, _ = report(Log(logged("tree: [wait, {name: Creep, act: {sneak: 1, ticks: 5}}]")))
    assert (made.reason, made.path) == ("died", ["sequence", "Creep"])


def test_list_sums_up_all_daemons(logged):
    assert agentd_json("replay", "list")["episodes"] == 0
    logged(STORY, name="a")
    newest = logged("tree: {wait: 3}", name="b")
    listing = agentd_json("replay", "list", "--last", 1)
    assert (listing["episodes"], listing["successes"], listing["ticks"]) == (2, 1, 50)
    assert (listing["failures"], listing["latest"][0]["log"]) == ({"Run: tripped": 1}, str(newest))


def test_verify_replays_the_simulator(logged):
    path = logged("task: forest\ntree: {random_actions: 150}", world=Simulator())
    assert agentd_json("replay", "verify", path) == {
        "outcome": "same",
        "same": True,
        "ticks": 150,
        "first_difference": None,
        "differences": {},
        "revisions": {"logged": REVISION, "replayed": REVISION},
    }


def test_verify_reports_the_first_tick_that_differs(logged):
    class Generous(TinyWorld):
        def step(self, action):
            return super().step(action | {"attack": 1} if len(self.applied) == 20 else action)

    with served(Generous()) as world:
        verdict = agentd_json("replay", "verify", logged(STORY), "--world", world, status=1)
    assert (verdict["outcome"], verdict["first_difference"]) == ("differs", 21)
    assert verdict["differences"] == {"inventory": {"logged": {"log": 3}, "replayed": {"log": 4}}}


def test_verify_does_not_reset_a_world_with_other_rules(logged):
    class Revised(TinyWorld):
        def hello(self):
            return replace(super().hello(), revision=REVISION + 1)

    path, world = logged("tree: wait", world=Simulator()), Revised()
    with served(world) as endpoint:
        said = agentd("replay", "verify", path, "--world", endpoint, status=4).stdout
    rules = f"it has revision {REVISION}, and the world has revision {REVISION + 1}"
    assert (said, world.resets) == (f"the log was written under other rules: {rules}\n", 0)


def test_verify_replays_a_build(logged):
    log = Log(logged(BUILD, world=BuildingWorld()))
    assert verify(log, BuildingWorld()).same


def test_a_gif_and_an_mp4_show_the_view_at_the_speed_asked_for(logged):
    log = Log(logged("tree: {ponder: 200}"))
    gif = Image.open(exported(log, "gif", speed=10))
    gif.seek(5)
    assert (gif.n_frames, gif.convert("RGB").getpixel((99, 99))) == (11, (100, 100, 100))
    with av.open(exported(log, "mp4", first=100)) as video:
        greys = [frame.to_ndarray(format="rgb24")[99, 99, 0] for frame in video.decode(video=0)]
    assert greys[:26] == pytest.approx(range(100, 201, 4), abs=3)


def test_a_build_is_drawn_as_its_site(logged):
    log = Log(logged(BUILD, world=BuildingWorld()))
    before, after = (np.array(Image.open(exported(log, "png", last=tick)))[:, :384] for tick in (0, 2))
    assert (after == LEGEND["agent"]).all(axis=2).any()
    assert (before != after).any(axis=2).mean() > 0.02


def test_a_site_is_saved_as_a_schematic(logged, tmp_path):
    export(Log(logged(BUILD, world=BuildingWorld())), tmp_path / "site.schem", "schem", 0, 3)
    site = load_blueprint(tmp_path / "site.schem")
    assert (site.size, site.materials, site.palette[site.grid[0, 0, 1]]) == (
        (3, 2, 3),
        {"bricks": 1},
        "bricks",
    )
    with pytest.raises(InputError, match="no building site"):
        exported(Log(logged("tree: wait")), "schem")


def test_export_writes_json_lines_and_spares_files_when_it_refuses(logged, tmp_path):
    path = logged(STORY)
    agentd("replay", "export", path, "--out", "a.JSONL", "--from", 3, "--to", 4, cwd=tmp_path)
    lines = [json.loads(line) for line in (tmp_path / "a.JSONL").read_text().splitlines()]
    assert [(line["topic"], line["tick"]) for line in lines][-3:] == [("frame", 3), ("step", 3), ("step", 4)]
    (tmp_path / "a.gif").write_text("precious")
    assert "--speed" in agentd("replay", "export", path, "a.gif", "--speed", 0, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "a.gif").read_text() == "precious"
    assert "a log's name" in agentd("replay", "export", path, path, status=2).stderr
