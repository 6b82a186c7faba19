import os
import socket
import sys

import pytest

from support.bridges import bridge_interpreter, free_port
from support.commands import agentd, agentd_json


def checks(port, status, **variables):
    report = agentd_json("doctor", "--port", port, status=status, env=os.environ | variables)
    return {check["name"]: check for check in report["checks"]}


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_a_second_setup_installs_nothing(bridge_python):
    assert agentd_json("world", "setup")["created"] is False


def test_the_bridge_tests_skip_on_a_machine_without_python_311(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTD_BRIDGE_ENV", str(tmp_path / "bridge"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "version_info", (3, 12, 0))
    with pytest.raises(pytest.skip.Exception, match=r"need Python 3\.11"):
        bridge_interpreter()


def test_setup_leaves_other_folders_alone(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.tex").touch()
    environment = os.environ | {"AGENTD_BRIDGE_ENV": str(tmp_path / "mine")}
    assert "holds something else" in agentd("world", "setup", status=2, env=environment).stderr
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["thesis.tex"]


def test_a_failed_setup_shows_why_and_does_not_count_as_finished(tmp_path):
    program(
        tmp_path / "python", '[ "$1" = --version ] && echo Python 3.11.0 && exit; echo no MixinGradle; exit 1'
    )
    environment = os.environ | {"AGENTD_BRIDGE_ENV": str(tmp_path / "bridge")}
    said = agentd("world", "setup", "--python", tmp_path / "python", status=1, env=environment).stderr
    assert "no MixinGradle" in said and "known Gradle failure" in said
    assert "run `agentd world setup`" in agentd("world", "malmo", status=2, env=environment).stderr


def test_minerl_1_is_refused_by_name(bridge_python, tmp_path):
    (tmp_path / "minerl-1.0.2.dist-info").mkdir()
    (tmp_path / "minerl-1.0.2.dist-info" / "METADATA").write_text("Name: minerl\nVersion: 1.0.2\n")
    done = agentd(
        "world", "minerl", "--port", free_port(), status=2, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert "MineRL 1.0 is not supported" in done.stderr


def test_doctor_on_a_bare_machine_says_what_to_do(tmp_path):
    found = checks(free_port(), 1, PATH=str(tmp_path), DISPLAY="", AGENTD_BRIDGE_ENV=str(tmp_path / "none"))
    assert "JDK 8" in found["java"]["advice"]
    assert found["environment"]["advice"] == "Run `agentd world setup`."
    assert "launchClient.sh" in found["port"]["advice"]
    assert found["display"]["ok"] or "xvfb" in found["display"]["advice"]


@pytest.mark.parametrize(("version", "ok"), [("1.8.0_392", True), ("18.0.2", False)])
def test_doctor_tells_java_8_from_others_and_is_content_with_a_running_game(game, tmp_path, version, ok):
    program(tmp_path / "java", f"echo 'openjdk version \"{version}\"' >&2")
    found = checks(game.port, 0, PATH=str(tmp_path), DISPLAY=":7")
    assert [found[name]["ok"] for name in ("java", "display", "environment", "port")] == [
        ok,
        True,
        True,
        True,
    ]


def test_doctor_notices_another_program_on_the_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        found = checks(stranger.getsockname()[1], 1, AGENTD_BRIDGE_ENV=str(tmp_path / "none"))
    assert "does not answer as the game" in found["port"]["found"]
