"""A restarted daemon carries on with what it was doing, and wipes nothing unasked."""

import json
import shutil
import signal

import pytest

from agentd.base.errors import InputError
from agentd.runtime.control.client import Client
from agentd.trees.document import SHIPPED
from agentd.trees.loader import load_tree
from agentd.worlds.blueprints import load_blueprint
from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.sim.world import Simulator
from agentd.worlds.wire.client import RemoteWorld
from support.building import blocks_of, standing
from support.commands import agentd, agentd_json
from support.interruptions import JOBS, trials
from support.processes import status_when
from support.serving import free_endpoint, served, wait_for

BUILD = SHIPPED / "build.yaml"
HUT, HOUSE = (("--set", f"blueprint={name}.yaml", "--set", "policy=planner") for name in ("hut", "house"))
ATTACK = "tree: {act: {attack: 1, ticks: forever}}"
RECALL = """
from agentd.skills.registry import skill

@skill()
def recall(agent):
    agent.results.update(yaw=agent.yaw, pitch=agent.pitch, board=dict(agent.blackboard), **agent.notes)
    while agent.tick < 5:
        agent.notes["turns"] = agent.tick + 1
        yield {"camera": [10, 7]}
"""


def drawn(name):
    blueprint = load_blueprint(SHIPPED / "blueprints" / f"{name}.yaml")
    return blocks_of(blueprint.grid, blueprint.palette)


def is_waiting(status):
    return status.state == "waiting"


def end(daemon, how=signal.SIGKILL):
    daemon.send_signal(how)
    daemon.wait(60)


@pytest.fixture
def site():
    return Simulator()


@pytest.fixture
def builder(processes, site):
    with served(site) as endpoint:

        def builder(*arguments, tree=BUILD):
            return processes.daemon(tree, "--world", endpoint, *arguments)

        builder.endpoint = endpoint
        yield builder


@pytest.fixture
def half_built(builder, processes, site):
    """Leaves a killed daemon's half of a hut, and gives its blocks."""

    def half_built():
        daemon, client = builder(*HUT, "--paused"), processes.client()
        status_when(client)
        client.step(60)
        end(daemon)
        assert 0 < len(standing(site)) < len(drawn("hut"))
        return standing(site)

    return half_built


def test_a_finished_build_stands_and_its_daemon_goes_on_waiting(builder, processes, site):
    first, client = builder(*HUT, "--on-finish", "wait"), processes.client()
    before = status_when(client, is_waiting)
    end(first, signal.SIGTERM)
    second = builder(*HUT, "--on-finish", "wait")
    after = status_when(client, lambda status: status.pid == second.pid and is_waiting(status))
    assert (after.tick, after.result, site.observe().tick) == (before.tick, before.result, before.tick)
    assert standing(site) == drawn("hut") and agentd_json("replay", "list")["episodes"] == 1

    chop = load_tree("chop_trees.yaml")
    with pytest.raises(InputError, match=r"would wipe the build.*--reset"):
        client.load(chop)
    assert standing(site) == drawn("hut")
    client.load(load_tree(processes.tree("task: build\ntree: {wait: 2}")))
    assert (
        status_when(client, lambda status: status.episodes == 2 and is_waiting(status)).tick == after.tick + 2
    )


def test_a_half_built_site_is_finished_with_another_policy(builder, half_built, site):
    laid = half_built()
    result = builder("--set", "blueprint=hut.yaml", "--set", "policy=auto").result()
    details = result["details"]
    placed = details["placed_by_dqn"] + details["placed_by_planner"] - details["redone"]
    assert placed == len(drawn("hut").items() - laid.items())
    assert standing(site) == drawn("hut")


def test_another_job_is_refused_over_an_unfinished_build_until_told(builder, half_built, site):
    laid = half_built()
    for arguments in (HOUSE, (*HUT, "--seed", 1)):
        assert "--fresh" in builder(*arguments).result(status=2)["error"]
    assert "--fresh" in builder(tree=SHIPPED / "chop_trees.yaml").result(status=2)["error"]
    assert standing(site) == laid
    assert builder("--fresh", tree=SHIPPED / "build_floor_plan.yaml").result()["status"] == "success"


def test_a_build_that_failed_is_there_for_a_retry_and_in_nobody_elses_way(builder, processes, site):
    tree = processes.tree(
        "task: build\ntree: [{act: {build: place, block: stone}}, {act: {build: right}}, fail]"
    )
    assert [builder(tree=tree).result(status=1)["ticks"] for _ in range(2)] == [2, 4]
    builder("--fresh", tree=tree).result(status=1)
    assert builder(*HUT).result()["status"] == "success" and standing(site) == drawn("hut")


def test_another_name_does_not_wipe_an_unfinished_build(builder, half_built, site):
    laid = half_built()
    assert "--fresh" in builder(*HOUSE, "--name", "ada").result(status=2)["error"]
    assert standing(site) == laid


@pytest.mark.parametrize("first", [HUT, (*HUT, "--set", "task.max_ticks=40")])
def test_a_build_that_its_daemon_has_left_is_saved_before_a_new_episode(builder, site, home, first):
    builder(*first).wait(120)
    laid = standing(site)
    second = builder(*HOUSE)
    assert second.result()["status"] == "success" and standing(site) == drawn("house")
    [file] = (home / "builds").iterdir()
    saved = load_blueprint(file)
    assert laid and blocks_of(saved.grid, saved.palette) == laid and str(file) in second.said


EVAL = ("eval", "--tree", BUILD, *HOUSE, "--seeds", "0:2")


@pytest.mark.parametrize("command", [EVAL, ("replay", "verify")])
def test_commands_that_reset_a_world_save_what_they_find_and_nothing_of_their_own(
    builder, half_built, home, command
):
    laid = half_built()
    said = [agentd(*command, "--world", builder.endpoint).stderr for _ in range(2)]
    [file] = (home / "builds").iterdir()
    saved = load_blueprint(file)
    assert blocks_of(saved.grid, saved.palette) == laid
    assert str(file) in said[0] and "saved" not in said[1]


def test_a_saved_build_that_the_user_has_changed_is_not_replaced(builder, home):
    for _ in range(3):
        builder(*HUT).result()
    [file] = (home / "builds").iterdir()
    file.write_text("edited")
    builder(*HUT).result()
    [other] = set((home / "builds").iterdir()) - {file}
    assert file.read_text() == "edited" and load_blueprint(other).blocks == len(drawn("hut"))


def test_a_build_that_cannot_be_saved_is_not_wiped(builder, site, home):
    builder(*HUT).result()
    (home / "builds").touch()
    assert "cannot be saved" in builder(*HOUSE).result(status=2)["error"]
    assert "cannot be saved" in agentd(*EVAL, "--world", builder.endpoint, status=2).stderr
    assert standing(site) == drawn("hut")


def test_a_hut_on_land_outlasts_its_daemon_and_gets_a_neighbour(builder, site):
    def placed():
        return [claim["placed"] for claim in site.observe().obs["claims"].values()]

    arguments, tree = (
        ("--seed", 2, "--set", "task.inventory={planks: 110}"),
        SHIPPED / "gather_and_build.yaml",
    )
    builder(*arguments, tree=tree).result()
    builder(*arguments, "--set", "plot=2", tree=tree).result()
    assert placed() == [{"planks": 55}] * 2
    ticks = site.observe().tick
    assert builder(*arguments, tree=tree).result()["ticks"] == ticks  # It knows that the first is finished.
    assert "--fresh" in builder("--seed", 3, tree=tree).result(status=2)["error"]
    assert "--fresh" in agentd(*EVAL, "--world", builder.endpoint, status=2).stderr
    assert "--fresh" in builder(*HUT).result(status=2)["error"] and placed() == [{"planks": 55}] * 2


def test_under_repeat_the_command_takes_up_the_build_that_a_loaded_tree_interrupted(builder, processes, site):
    builder(*HUT, "--paused", "--on-finish", "repeat")
    client = processes.client()
    status_when(client)
    client.step(60)
    laid = standing(site)
    client.load(load_tree(processes.tree("task: build\ntree: wait")))
    status = client.step(12)
    assert (status.tree, status.seed) == (load_tree(BUILD, {"blueprint": "hut.yaml"}).name, 0)
    assert laid.items() < standing(site).items()


def test_a_reload_does_not_abandon_a_build_that_was_loaded_beside_the_commands(builder, processes, site):
    daemon, client = builder(*HUT, "--set", "task.size=[24, 16, 24]", "--paused"), processes.client()
    status_when(client)
    client.step(60)
    client.load(
        load_tree("build.yaml", {"blueprint": "house.yaml", "origin": [8, 0, 8], "policy": "planner"})
    )
    client.step(60)
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: "is a loaded tree's" in daemon.said)
    client.resume()
    daemon.result()
    house = {(x + 8, y, z + 8): name for (x, y, z), name in drawn("house").items()}
    assert house.items() <= standing(site).items()


@pytest.mark.parametrize("then", ["another plot", "the same", "another job", "repeat"])
def test_after_a_stop_a_hut_on_land_gets_a_neighbour_or_is_saved(builder, processes, site, home, then):
    arguments, tree = (
        ("--seed", 2, "--set", "task.inventory={planks: 110}"),
        SHIPPED / "gather_and_build.yaml",
    )
    daemon, client = builder(*arguments, "--on-finish", "wait", tree=tree), processes.client()
    status_when(client, is_waiting)
    client.stop()
    daemon.wait(60)
    if then == "repeat":
        builder(*arguments, "--on-finish", "repeat", tree=tree)
        status_when(client, lambda status: status.seed == 3)
    elif then == "another job":
        builder(*HUT).result()
    else:
        builder(*arguments, "--set", f"plot={2 if then == 'another plot' else 1}", tree=tree).result()
    saved = [load_blueprint(file).materials["planks"] for file in home.glob("builds/*")]
    assert saved == ([] if then == "another plot" else [55])
    assert then != "another plot" or len(site.observe().obs["claims"]) == 2


def test_a_series_that_was_killed_on_its_way_to_a_reset_goes_on(builder, processes, site):
    def refuse(*_):
        raise WorldError("busy", "not yet")

    arguments = "--seed", 2, "--set", "task.inventory={planks: 55}", "--on-finish", "repeat", "--paused"
    daemon, client = builder(*arguments, tree=SHIPPED / "gather_and_build.yaml"), processes.client()
    status_when(client)
    site.reset = refuse
    client.resume()
    status_when(client, lambda status: status.result and status.resetting)
    end(daemon)
    del site.reset
    second = builder(*arguments, tree=SHIPPED / "gather_and_build.yaml")
    assert status_when(client, lambda status: status.pid == second.pid and status.episodes).seed == 3


@pytest.mark.parametrize("meanwhile", ["the bookmark is lost", "single runs build"])
def test_a_series_on_land_wipes_only_its_own_huts(builder, processes, site, home, meanwhile):
    arguments, tree = (
        ("--seed", 2, "--set", "task.inventory={planks: 110}"),
        SHIPPED / "gather_and_build.yaml",
    )
    first, client = builder(*arguments, "--on-finish", "repeat", "--paused", tree=tree), processes.client()
    status_when(client)
    end(first)
    if meanwhile == "the bookmark is lost":
        shutil.rmtree(home / "bookmarks")
    else:
        builder(*arguments, tree=tree).result()
        builder(*arguments, "--set", "plot=2", tree=tree).result()
    builder(*arguments, "--on-finish", "repeat", tree=tree)
    status = status_when(client, lambda status: status.seed > 2 or is_waiting(status))
    assert is_waiting(status) == ("ctl reset" in (status.busy or "")) == (meanwhile == "single runs build")
    assert not list(home.glob("builds/*"))


def test_a_series_on_land_does_not_wipe_what_a_loaded_tree_built(builder, processes, site, home, tmp_path):
    (shed := tmp_path / "shed.yaml").write_text("legend: {P: planks}\nlayers: [[PPP, P.P, PPP]]")
    given, tree = {"task.inventory.planks": 110}, SHIPPED / "gather_and_build.yaml"
    arguments = "--seed", 2, "--set", "task.inventory.planks=110", "--on-finish", "repeat"
    daemon, client = builder(*arguments, "--paused", tree=tree), processes.client()
    status_when(client, lambda status: status.episodes)
    client.load(load_tree(tree, given | {"blueprint": str(shed)}))
    client.resume()
    for _ in ("with its bookmark", "without"):
        status = status_when(client, lambda status: is_waiting(status) or status.seed > 2)
        assert "ctl reset" in status.busy
        assert {"planks": 8} in [claim["placed"] for claim in site.observe().obs["claims"].values()]
        end(daemon)
        shutil.rmtree(home / "bookmarks")
        daemon = builder(*arguments, tree=tree)


def test_loads_before_the_world_answers_lose_neither_a_build_nor_a_good_tree(processes, tmp_path):
    endpoint, client = f"ipc://{tmp_path}/world", processes.client()
    world = processes.world(endpoint)
    tree = processes.tree(f"name: job\n{ATTACK}")
    first = processes.daemon(tree, "--world", endpoint, "--paused")
    status_when(client)
    client.step(3)
    end(first)
    world.send_signal(signal.SIGSTOP)
    second = processes.daemon(tree, "--world", endpoint, "--world-timeout", 60)
    status_when(client, lambda status: status.pid == second.pid)
    typo = load_tree(processes.tree("tree: {has: lgo}"))
    client.load(typo, reset=True)
    client.load(load_tree(processes.tree("name: job\ntree: {has: log}")))
    client.load(typo)
    world.send_signal(signal.SIGCONT)
    assert second.result()["inventory"] == {"log": 3}


def test_repeat_saves_a_build_that_it_picked_up_and_none_of_its_own(builder, half_built, processes, home):
    laid = half_built()
    builder(*HUT, "--set", "origin=[3, 0, 3]", "--on-finish", "repeat")
    status_when(processes.client(), lambda status: status.seed >= 3)
    [saved] = map(load_blueprint, (home / "builds").iterdir())
    assert blocks_of(saved.grid, saved.palette) == laid


def test_a_loaded_tree_that_failed_does_not_keep_the_command_from_its_build(builder, processes, site):
    daemon, client = builder(*HOUSE, "--paused", "--on-finish", "wait"), processes.client()
    status_when(client)
    client.step(700)
    client.load(load_tree(BUILD, {"blueprint": "hut.yaml"}))
    client.resume()
    assert status_when(client, is_waiting).result.status == "failure"
    end(daemon)
    assert builder(*HOUSE).result()["status"] == "success" and standing(site) == drawn("house")


@pytest.mark.parametrize("reset", [False, True])
def test_a_bad_tree_that_was_loaded_before_the_world_answered_gives_way_to_the_old(processes, reset):
    endpoint, client = free_endpoint(), processes.client()
    daemon = processes.daemon("tree: {wait: 3}", "--world", endpoint, "--world-timeout", 60)
    status_when(client, bool)
    client.load(load_tree(processes.tree("tree: {has: lgo}")), reset=reset)
    processes.world(endpoint)
    assert daemon.result()["ticks"] == 3 and "did you mean 'log'" in daemon.said


def test_reached_outlasts_a_restart(processes, endpoint):
    arguments = processes.tree("tree: {until: {has: {log: 9}}, act: {attack: 1}}"), "--world", endpoint
    daemon, client = processes.daemon(*arguments, "--paused"), processes.client()
    status_when(client)
    client.step(5)
    end(daemon, signal.SIGTERM)
    assert processes.daemon(*arguments).result()["reached"] == {"log": 1}


def test_the_same_job_under_another_name_takes_over_an_unfinished_build(builder, half_built, site):
    half_built()
    daemon = builder(*HUT, "--name", "ada")
    assert daemon.result()["status"] == "success" and "episode picked up" in daemon.said


def test_a_build_that_was_left_for_a_loaded_tree_is_there_for_its_command(builder, processes, site):
    daemon, client = builder(*HUT, "--paused"), processes.client()
    status_when(client)
    client.step(60)
    client.load(load_tree(processes.tree("task: build\ntree: wait")))
    client.resume()
    assert daemon.result()["ticks"] == 61
    again = builder(*HUT)
    assert again.result()["details"]["completeness"] == 1 and "episode picked up" in again.said


def test_a_reload_does_not_turn_the_commands_tree_on_a_loaded_trees_build(builder, processes, site):
    daemon, client = builder(*HUT, "--set", "clear=true", "--paused"), processes.client()
    status_when(client)
    client.load(load_tree("build.yaml", {"blueprint": "house.yaml", "policy": "planner"}), reset=True)
    status_when(client, lambda status: status.episodes == 2)
    client.step(400)
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: "is a loaded tree's" in daemon.said)
    client.resume()
    assert daemon.result()["details"]["removed"] == 0 and standing(site) == drawn("house")


def test_the_tree_that_was_loaded_goes_on(builder, processes, site):
    daemon, client = builder(*HUT, "--paused"), processes.client()
    status_when(client)
    client.load(load_tree("build.yaml", {"blueprint": "house.yaml", "policy": "planner"}), reset=True)
    status_when(client, lambda status: status.episodes == 2)
    client.step(400)
    end(daemon)
    second = builder(*HUT)
    assert second.result()["status"] == "success" and standing(site) == drawn("house")
    assert "episode picked up" in second.said


@pytest.mark.parametrize("mishap", ["cannot be written", "is deleted", "is garbled"])
def test_without_its_bookmark_a_daemon_knows_its_episode_by_name(builder, half_built, site, home, mishap):
    if mishap == "cannot be written":
        home.mkdir(exist_ok=True)
        (home / "bookmarks").touch()
    laid = half_built()
    if mishap == "is deleted":
        shutil.rmtree(home)
    for file in home.glob("bookmarks/*"):
        file.write_bytes(file.read_bytes()[:20])
    assert "--fresh" in builder(*HOUSE).result(status=2)["error"] and standing(site) == laid
    daemon = builder(*HUT)
    assert daemon.result()["status"] == "success" and standing(site) == drawn("hut")
    assert "bookmark is missing" in daemon.said and "episode picked up" in daemon.said


def test_an_episode_with_the_first_releases_bookmark_is_picked_up(processes, endpoint, world, home):
    earlier = RemoteWorld(endpoint)
    earlier.reset(0, Task("survival"))
    earlier.step({"attack": 1})
    earlier.close()
    mark = {"version": 1, "purpose": "[]", "episode": earlier.episode}
    (home / "run" / "default.episode").write_text(json.dumps(mark))
    assert processes.daemon("tree: {has: log}", "--world", endpoint).result()["ticks"] == world.resets == 1


def test_bearings_notes_and_blackboard_come_back(processes, endpoint, tmp_path, home):
    (plugin := tmp_path / "recall.py").write_text(RECALL)
    arguments = processes.tree("tree: recall"), "--world", endpoint, "--plugin", plugin
    daemon, client = processes.daemon(*arguments, "--paused"), processes.client()
    status_when(client)
    client.set("mode", ["explore", 2])
    client.step()
    shutil.rmtree(home / "bookmarks")
    wait_for(lambda: list(home.glob("bookmarks/*.mark.json")))
    client.step(2)
    end(daemon, signal.SIGTERM)
    details = processes.daemon(*arguments).result()["details"]
    assert details == {"yaw": 21, "pitch": 30, "turns": 3, "board": {"mode": ["explore", 2]}}


def test_a_correction_of_the_bearings_comes_back(processes, endpoint, tmp_path):
    (plugin := tmp_path / "recall.py").write_text(
        RECALL.partition("        agent.notes[")[0] + "        agent.yaw += 7\n        yield {}"
    )
    arguments = processes.tree("tree: recall"), "--world", endpoint, "--plugin", plugin
    daemon, client = processes.daemon(*arguments, "--paused"), processes.client()
    status_when(client)
    client.step(3)
    end(daemon)
    assert processes.daemon(*arguments).result()["details"]["yaw"] == 21


def test_a_job_that_is_over_or_was_stopped_starts_afresh(processes, endpoint, world):
    tree = processes.tree("tree: {act: {attack: 1, ticks: 2}}")
    assert [processes.daemon(tree, "--world", endpoint).result()["ticks"] for _ in range(2)] == [2, 2]
    daemon, client = processes.daemon(tree, "--world", endpoint, "--paused"), processes.client()
    status_when(client)
    client.step()
    client.stop()
    daemon.result()
    assert processes.daemon(tree, "--world", endpoint).result()["ticks"] == 2 and world.resets == 4


def test_a_task_that_the_world_refuses_leaves_the_episode_for_the_next_tree(builder, processes):
    builder("--on-finish", "wait", tree=processes.tree("task: build\ntree: {wait: 2}"))
    client = processes.client()
    status_when(client, is_waiting)
    client.load(load_tree(processes.tree("task: {name: build, options: {no: 1}}\ntree: wait")), reset=True)
    status_when(client, is_waiting)
    client.load(load_tree(processes.tree("task: build\ntree: wait")))
    assert status_when(client, lambda status: status.episodes == 2 and is_waiting(status)).tick == 3


def test_repeat_goes_on_with_the_next_seed_and_a_stop_is_no_failure(processes):
    tree = processes.tree("task: build\ntree: {wait: 30}")
    for last_seed in (2, 4):
        daemon, client = processes.daemon(tree, "--on-finish", "repeat", "--paused"), processes.client()
        seed = status_when(client).seed
        assert client.step(31 * (last_seed - seed) + 5).seed == last_seed
        daemon.terminate()
        assert daemon.result()["status"] == "stopped"
    listing = agentd_json("replay", "list")
    assert [each["seed"] for each in listing["latest"]] == [0, 1, 2, 3, 4]
    assert (listing["successes"], listing["stopped"], listing["failures"]) == (3, 2, {})
    assert not agentd_json("replay", "list", "--failed")["latest"]
    processes.daemon(tree, "--on-finish", "repeat", "--paused", "--fresh")
    assert status_when(client).seed == 0


def test_a_survival_tree_plays_on_from_a_claimed_site(builder, processes, site):
    claim = "{build: claim, other: {corner: [0, 0, 0], size: [1, 1, 1]}}"
    tree = processes.tree(f"task: homestead\ntree: [{{wait: 20}}, {{act: {claim}}}]")
    builder("--on-finish", "wait", tree=tree)
    client = processes.client()
    status_when(client, is_waiting)
    assert "pose" in site.observe().obs
    client.load(load_tree(processes.tree("tree: {act: {forward: 1, ticks: 3}}")))
    status = status_when(client, lambda status: status.episodes == 2 and is_waiting(status))
    assert (status.result.status, status.tick) == ("success", 24) and "pose" not in site.observe().obs


def test_a_daemon_and_its_simulator_outlive_their_folder_of_sockets(processes, home):
    tree = processes.tree("task: build\ntree: {wait: forever}")
    daemon = processes.daemon(tree, "--name", "ada", "--paused")
    status_when(processes.client("ada"))
    shutil.rmtree(home / "run")
    wait_for(lambda: {"ada.lock", "ada.control", "ada.events", "ada.world"} <= set(names_in(home / "run")))
    assert "already running" in processes.daemon(tree, "--name", "ada").result(status=2)["error"]
    with Client("ada") as client:
        assert client.step(2).pid == next(client.events("status"))["status"]["pid"] == daemon.pid


def test_a_daemon_that_ends_leaves_a_socket_that_is_not_its_own(processes, endpoint, home):
    first = processes.daemon(ATTACK, "--world", endpoint, "--paused")
    status_when(processes.client())
    first.send_signal(signal.SIGSTOP)
    shutil.rmtree(home / "run")
    second = processes.daemon("task: build\ntree: wait", "--paused")
    status_when(processes.client(), lambda status: status.pid == second.pid)
    first.terminate()
    end(first, signal.SIGCONT)
    assert agentd("ctl", "status").stdout and processes.client().status().pid == second.pid


def names_in(folder):
    return [path.name for path in folder.glob("*")]


def test_shipped_trees_that_are_killed_restarted_and_reloaded_meet_their_goals(processes):
    jobs = [job for job in JOBS if job[0] in ("stone_pickaxe.yaml", "gather_and_build.yaml")]
    for outcome in trials(processes, jobs, first_seed=2):
        assert outcome.met_goal and (outcome.resets, outcome.blocks_removed) == (1, 0), outcome
