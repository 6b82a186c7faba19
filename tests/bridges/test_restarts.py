"""Games that are absent, that refuse to play, or that are real processes and really die."""

import os
import shlex
import subprocess

import psutil
import pytest

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.protocol import Task
from support.bridges import STAND_IN, TESTS, bridge, connected, free_port, refusal, start_game
from support.commands import AGENTD, agentd
from support.minecraft.server import Game
from support.serving import wait_for


@pytest.mark.parametrize(("client", "task"), [("minerl", Task("forest")), ("malmo", Task("build"))])
def test_only_a_game_that_has_been_there_is_waited_for(bridge_python, home, client, task):
    port = free_port()
    command = [AGENTD, "world", client, "--port", str(port), "--wait", "0.5", "--step-timeout", "1.5"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, connected(client) as world:
        try:
            absent = refusal(world.reset, 0, task)
            assert (home / "run" / f"world-{client}").is_socket()
            assert absent.code == "lost"
            assert f"cannot reach Minecraft at 127.0.0.1:{port}: Connection refused" in absent.message
            with Game(port) as game:
                game.accepts_missions = False
                assert "did not accept the mission within 1.5 s" in refusal(world.reset, 0, task).message
                game.accepts_missions = True
                world.reset(0, task)
            assert "did not start an episode: Connection refused" in refusal(world.reset, 0, task).message
            assert refusal(world.reset, 0, task).message == absent.message
        finally:
            process.terminate()
        retries = [line for line in process.stderr if "retry_in_s" in line]
    assert retries and "did not accept" in retries[0]


def test_fifty_episodes_with_the_game_killed_five_times(bridge_python, tmp_path):
    (tmp_path / "walk.yaml").write_text("task: {name: forest}\ntree: {act: {forward: 1, ticks: 20}}")
    tree, port, kill_during = load_tree(str(tmp_path / "walk.yaml"), {}), free_port(), {3, 14, 25, 26, 47}
    games = [start_game(port)]

    def kill_at_tick_7(event):
        if getattr(event, "action", None) and event.state.tick == 7 and event.state.seed in kill_during:
            kill_during.remove(event.state.seed)
            games[-1].kill()
            games[-1].wait()

    def start_again_when_missed(delay):
        if delay and games[-1].poll() is not None:
            games.append(start_game(port))

    results = []
    try:
        with (
            bridge("minerl", "--port", port) as endpoint,
            connected(endpoint, waiting=start_again_when_missed) as world,
        ):
            for seed in range(50):
                while not results or results[-1].seed != seed or results[-1].world_fault:
                    results.append(play(tree, world, seed, Models(), [kill_at_tick_7]))
                    assert len(results) <= 55
    finally:
        games[-1].kill()
        games[-1].wait()
    assert [(result.seed, result.ticks) for result in results if result.world_fault] == [
        (seed, 7) for seed in (3, 14, 25, 26, 47)
    ]
    assert [result.seed for result in results if result.status == "success"] == list(range(50))


def test_a_launched_game_is_restarted_on_schedule_and_after_a_crash_and_ends_with_the_bridge(
    bridge_python, tmp_path
):
    minecraft, pids = tmp_path / "Malmo" / "Minecraft", tmp_path / "pids"
    assert "no built game" in agentd("world", "minerl", "--minecraft", minecraft, status=2).stderr
    (minecraft / "build" / "libs").mkdir(parents=True)
    (minecraft / "build" / "libs" / "MalmoMod-0.37.0-fat.jar").touch()
    (minecraft / "launchClient.sh").write_text(
        f'#!/bin/sh\necho $$ >> {shlex.quote(str(pids))}\nexec {shlex.join(STAND_IN)} "$@"\n'
    )
    (minecraft / "launchClient.sh").chmod(0o755)

    def launched():
        return [int(pid) for pid in pids.read_text().split()]

    environment = os.environ | {"PYTHONPATH": str(TESTS), "TMPDIR": str(tmp_path)}
    with (
        bridge("minerl", "--minecraft", minecraft, "--restart-every", 2, env=environment) as endpoint,
        connected(endpoint) as world,
    ):
        for expected in (1, 1, 2):
            world.reset(0, Task("forest"))
            assert len(launched()) == expected
        psutil.Process(launched()[-1]).kill()
        assert refusal(world.step, {}).code == "lost"
        world.reset(0, Task("forest"))
        assert world.step({}).tick == 1 and len(launched()) == 3
    wait_for(lambda: not any(map(psutil.pid_exists, launched())))
