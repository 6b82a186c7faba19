"""Checks that this machine can run or reach the real game, and says what to do where it cannot."""

import os
import re
import shutil
import socket
import struct
import subprocess
import sys
from dataclasses import dataclass

from agentd.base.errors import InputError
from agentd.worlds.bridges import environment
from agentd.worlds.bridges.environment import check_minerl, installed_version, is_built

PORT_TIMEOUT_S = 3.0


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    found: str
    advice: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Check]
    can_attach: bool
    can_launch: bool


def diagnose(host: str, port: int) -> Diagnosis:
    java, display, clients, game, listener = _java(), _display(), _clients(), _game(), _port(host, port)
    can_launch = java.ok and display.ok and clients.ok and game.ok
    return Diagnosis([java, display, clients, game, listener], clients.ok and listener.ok, can_launch)


def _java() -> Check:
    advice = "Install JDK 8 (such as openjdk-8-jdk), and put its bin folder first on PATH."
    java = shutil.which("java")
    if java is None:
        return Check("java", False, "no java on PATH", advice)
    said = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
    version = match[1] if (match := re.search(r'version "([^"]+)"', said)) else "an unknown version"
    ok = version.startswith("1.8.")
    return Check("java", ok, f"{java} is {version}", None if ok else advice)


def _display() -> Check:
    if display := os.environ.get("DISPLAY"):
        return Check("display", True, f"DISPLAY is {display}")
    if sys.platform == "darwin":
        return Check("display", True, "macOS needs no X server")
    if not shutil.which("xvfb-run"):
        return Check("display", False, "no DISPLAY", "Install xvfb, and set MINERL_HEADLESS=1.")
    if os.environ.get("MINERL_HEADLESS") == "1":
        return Check("display", True, "the game will run under xvfb-run")
    return Check("display", False, "no DISPLAY, but xvfb-run is installed", "Set MINERL_HEADLESS=1.")


def _clients() -> Check:
    name, folder = "environment", environment.folder()
    try:
        python = environment.interpreter()
        check_minerl(installed_version("minerl", list(folder.glob("lib/*/site-packages"))))
    except InputError as error:
        found, _, advice = str(error).rpartition("; ")
        return Check(name, False, found, f"{advice[0].upper()}{advice[1:]}.")
    imports = "import malmoenv, minerl, msgspec, platformdirs, structlog, yaml, zmq"
    variables = {key: value for key, value in os.environ.items() if key != "MINERL_INSTANCE_MANAGER_REMOTE"}
    trial = subprocess.run([python, "-P", "-c", imports], capture_output=True, text=True, env=variables)
    if trial.returncode:
        cause = trial.stderr.strip().rpartition("\n")[2]
        return Check(name, False, cause, f"Delete {folder} and run `agentd world setup`.")
    return Check(name, True, f"minerl and malmoenv load from {folder}")


def _game() -> Check:
    if any(map(is_built, environment.folder().glob("lib/*/site-packages/minerl/Malmo/Minecraft"))):
        return Check("game", True, "MineRL's mod is built")
    advice = (
        "To let MineRL launch the game, run `agentd world setup --game`; see docs/minecraft.md for Gradle."
    )
    return Check("game", False, "MineRL's mod is not built", advice)


def _port(host: str, port: int) -> Check:
    where = f"{host}:{port}"
    try:
        connection = socket.create_connection((host, port), PORT_TIMEOUT_S)
    except OSError as error:
        advice = f"To attach, start the game with `launchClient.sh -port {port} -env`, or give its --port."
        return Check("port", False, f"nothing answers at {where} ({error.strerror or error})", advice)
    with connection, connection.makefile("rb") as replies:
        try:
            for message in (b"<MalmoEnv0.37.0/>", b"<Status/>"):
                connection.sendall(struct.pack("!I", len(message)) + message)
            answered = replies.read(5)[4:] == b"{"
        except OSError:
            answered = False
    if answered:
        return Check("port", True, f"the game answers at {where}")
    advice = "Start the game with -env, or give the --port that it printed."
    return Check("port", False, f"something listens at {where}, but does not answer as the game", advice)
