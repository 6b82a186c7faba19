"""`agentd run` from start to end."""

import json
import os
import pty
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from agentd.base.errors import InputError
from agentd.runtime.daemon.settings import gather_settings
from support.commands import agentd, agentd_json
from support.processes import status_when
from support.serving import free_endpoint, wait_for

CHOP = "params: {logs: 3}\ntree: {until: {has: {log: $logs}}, act: {attack: 1}}"
FOREVER = "tree: {wait: forever}"


def test_a_tree_that_succeeds(processes, endpoint):
    result = processes.daemon(CHOP, "--world", endpoint, "--seed", 5, "--set", "logs=4").result()
    assert (result["status"], result["seed"], result["ticks"]) == ("success", 5, 4)
    assert (result["inventory"], result["reached"]) == ({"log": 4}, {"log": 1})
    assert agentd_json("replay", "show", result["log"])["complete"]


@pytest.mark.parametrize(
    ("tree", "reason"),
    [
        ("tree: [{wait: 2}, {fail: no luck}]", "no luck"),
        ("task: {max_ticks: 5}\ntree: {wait: forever}", "out of time"),
        ("tree: {act: {sneak: 1, ticks: 9}}", "died"),
    ],
)
def test_a_failure_exits_1_with_its_reason(processes, endpoint, tree, reason):
    result = processes.daemon(tree, "--world", endpoint, "--no-log").result(status=1)
    assert result["status"] == "failure" and reason in result["reason"] and result["log"] is None


def test_any_text_survives_an_ascii_locale(processes, endpoint):
    tree = processes.tree("tree: {fail: Zoë gave up}")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Zoë" in processes.daemon(tree, "--world", endpoint, env=locale).result(status=1)["reason"]


def test_a_tree_that_needs_what_the_world_lacks_is_refused_before_a_reset(processes, endpoint, world):
    for tree, lack in [
        ("tree: {act: {build: place}}", "build"),
        ("task: {name: build}\ntree: wait", "build"),
    ]:
        assert lack in processes.daemon(tree, "--world", endpoint).result(status=2)["error"]
    assert world.resets == 0


def test_an_absent_world_exits_3(processes):
    daemon = processes.daemon(CHOP, "--world", free_endpoint(), "--world-timeout", 0)
    assert "nothing listens" in daemon.result(status=3)["error"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--rate", "-1"], "--rate"),
        (["--rate", "nan"], "--rate"),
        (["--name", "../up"], "cannot name a daemon"),
        (["--sead", "3"], "--seed"),
    ],
)
def test_bad_options_exit_2(processes, arguments, words):
    done = agentd("--tree", processes.tree(CHOP), *arguments, status=2)
    assert words in done.stderr and "Traceback" not in done.stderr


def test_control_over_tcp_needs_keys_even_on_loopback(processes):
    assert "agentd keys" in processes.daemon(CHOP, "--control", free_endpoint()).result(status=2)["error"]


def test_a_skill_that_raises_fails_its_node_and_what_it_prints_stays_off_stdout(
    processes, endpoint, tmp_path
):
    plugin = tmp_path / "nodes.py"
    plugin.write_text(
        "from agentd.skills.registry import skill\n"
        "@skill()\ndef clumsy(agent):\n    print('chatter')\n    yield {}\n    1 / 0\n"
    )
    daemon = processes.daemon("tree: {selector: [clumsy, succeed]}", "--world", endpoint, "--plugin", plugin)
    assert daemon.result()["status"] == "success"
    assert "Traceback" in daemon.said and "ZeroDivisionError" in daemon.said


def test_repeat_advances_the_seed_and_goes_on_after_a_death(processes, endpoint):
    daemon = processes.daemon(
        "tree: {act: {sneak: 1, ticks: 2}}", "--world", endpoint, "--on-finish", "repeat"
    )
    status = status_when(processes.client(), lambda status: status.result and status.result.seed >= 3)
    assert status.result.reason == "died"
    daemon.terminate()
    daemon.result()


def test_a_terminal_shows_progress(processes, endpoint):
    screen, terminal = pty.openpty()
    tree = "tree: {name: '[bold]Dig', act: {attack: 1, ticks: forever}}"
    daemon = processes.daemon(tree, "--world", endpoint, "--rate", 50, stderr=terminal, env={"TERM": "xterm"})
    shown = b""
    while b"[bold]Dig" not in shown or b" log" not in shown:
        shown += os.read(screen, 4096)
    daemon.terminate()
    os.close(terminal)
    with suppress(OSError):
        while os.read(screen, 4096):
            pass
    os.close(screen)
    assert daemon.result()["reason"] == "stopped"


def test_settings_come_from_a_file_then_the_environment_then_the_command_line(tmp_path, monkeypatch):
    (tmp_path / "mine.yaml").write_text(CHOP)
    config = tmp_path / "settings.yaml"
    config.write_bytes(
        b"\xef\xbb\xbftree: mine.yaml\r\nseed: 1\r\nrate: 5\r\nset: {a: 1, b: 1}\r\nname: x\r\n"
    )
    for name, text in {"SEED": "2", "RATE": "6", "SET": "b=2 'c=x y'", "PAUSED": "1", "NAME": "007"}.items():
        monkeypatch.setenv(f"AGENTD_{name}", text)
    settings = gather_settings({"seed": 3}, config)
    assert (settings.seed, settings.rate, settings.paused, settings.name) == (3, 6, True, "007")
    assert (Path(settings.tree), settings.set) == (tmp_path / "mine.yaml", {"a": 1, "b": "2", "c": "x y"})
    monkeypatch.setenv("AGENTD_ON_FINISH", "repeet")
    with pytest.raises(InputError, match=r"AGENTD_ON_FINISH.*did you mean 'repeat'"):
        gather_settings({}, config)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_simulator_is_a_child_that_is_restarted_and_never_outlives_the_daemon(processes, ending):
    daemon = processes.daemon(FOREVER, "--rate", 100, env={"AGENTD_LOG_FORMAT": "json"})
    client = processes.client()
    status_when(client, lambda status: status.tick, timeout_s=280)
    if ending == signal.SIGINT:
        psutil.Process(daemon.pid).children()[0].kill()
        status_when(client, lambda status: status.episodes == 2 and status.tick)
    (child,) = psutil.Process(daemon.pid).children()
    daemon.send_signal(ending)
    assert daemon.wait(60) == (130 if ending == signal.SIGINT else -ending)
    wait_for(lambda: not is_alive(child))
    assert "episode started" in [json.loads(line)["event"] for line in daemon.said.splitlines()]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


STUCK = """
import ctypes, time
from agentd.skills.registry import skill

@skill()
def frozen(agent, how: str):
    yield {}
    if how == "compiled":
        lock = ctypes.create_string_buffer(64)
        for _ in range(2):
            ctypes.CDLL(None).pthread_mutex_lock(lock)
    while True:
        if how == "asleep":
            time.sleep(1000)
"""


@pytest.mark.parametrize(("how", "ending"), [("looping", "ctl"), ("asleep", "signal"), ("compiled", "ctl")])
def test_a_skill_that_never_yields_is_named_and_can_be_stopped(processes, endpoint, tmp_path, how, ending):
    (plugin := tmp_path / "nodes.py").write_text(STUCK)
    daemon = processes.daemon(f"tree: {{frozen: {how}}}", "--world", endpoint, "--plugin", plugin)
    status = status_when(processes.client(), lambda status: status.tick and status.busy)
    assert status.tick == 1 and status.busy == f"the skill 'frozen {how}' has not finished this tick"
    daemon.terminate() if ending == "signal" else agentd("ctl", "stop")
    if how == "compiled":
        assert daemon.wait(60) == 128 + signal.SIGTERM
    else:
        assert daemon.result()["status"] == "stopped"


def test_a_reason_cannot_forge_a_line_of_the_terminal(processes, endpoint):
    tree = processes.tree(r"""tree: {fail: "no\e[2K\nSuccess after 1 tick"}""")
    done = agentd("--tree", tree, "--world", endpoint, status=1)
    printed = done.stdout + done.stderr + agentd("replay", "show").stdout + agentd("replay", "list").stdout
    assert "\x1b" not in printed and r"no\x1b[2K\nSuccess" in done.stdout
    assert not any(line.strip().startswith("Success") for line in printed.splitlines())
