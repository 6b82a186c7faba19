"""The systemd units, and what the daemon tells systemd."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from agentd.models.store import Store
from agentd.worlds.bridges.settings import Settings
from agentd.worlds.wire.messages import world_endpoint
from support.commands import AGENTD, agentd
from support.dials import WITH_DIAL, publish_dial
from support.processes import status_when
from support.serving import free_endpoint, wait_for
from support.syscalls import LIBSECCOMP

UNITS = Path(__file__).parents[2] / "systemd"
FOREVER = "tree: {wait: forever}"
RELEASED_FILTER = ("@system-service", "~@privileged")

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is missing")
needs_seccomp = pytest.mark.skipif(not LIBSECCOMP, reason="Debian's libseccomp2 is not installed")


def analyze(*arguments):
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


@needs_systemd
@pytest.mark.parametrize("unit", sorted(UNITS.glob("*@.*")), ids=lambda unit: unit.name)
def test_units_are_valid_and_sandboxed(unit):
    assert "agentd" not in analyze("verify", unit)
    if unit.suffix == ".service":
        report = analyze("security", "--offline=true", unit)
        assert float(re.search(r"exposure level for .*: (\d+\.\d)", report)[1]) <= 1.5


def test_the_world_unit_suits_the_bridges_and_is_reached_by_its_name(home):
    unit = (UNITS / "agentd-world@.service").read_text()
    settings = Settings(client="minerl", bind="main")
    assert (
        60 * int(re.search(r"WatchdogSec=(\d+)min", unit)[1]) > 2 * settings.reset_timeout_s + settings.wait_s
    )
    bind = re.search(r"BIND=(\S+)", unit)[1].replace("%S/agentd", str(home)).replace("%i", "main")
    assert world_endpoint(bind) == world_endpoint("main")


def filter_of(unit):
    text = (UNITS / unit).read_text()
    assert "\nSystemCallErrorNumber=EPERM\n" in text
    return re.findall(r"^SystemCallFilter=(.*)", text, re.MULTILINE)


def under(filters):
    return sys.executable, "-m", "support.syscalls", *filters, "--"


@needs_systemd
@needs_seccomp
@pytest.mark.skipif(not shutil.which("Xvfb"), reason="Debian's xvfb is not installed")
def test_xvfb_starts_under_the_world_units_filter_and_not_under_the_released_one(processes):
    screen = "Xvfb", "-displayfd", 1, "-nolisten", "tcp"  # Prints a free display's number once it is up.
    allowed = processes.start(*under(filter_of("agentd-world@.service")), *screen)
    assert allowed.stdout.readline().strip().isdigit(), allowed.said
    allowed.terminate()
    assert allowed.wait(60) == 0

    refused = processes.start(*under(RELEASED_FILTER), *screen)
    assert refused.stdout.readline() == "" and "keyboard" in refused.said


@needs_systemd
@needs_seccomp
def test_a_daemon_and_its_simulator_play_under_the_daemon_units_filter(processes):
    command = AGENTD, "--tree", "craft_pickaxe.yaml", "--set", "task.inventory.log=3", "--json"
    result = processes.start(*under(filter_of("agentd@.service")), *command).result()
    assert result["inventory"]["wooden_pickaxe"] == 1


@pytest.fixture
def systemd(tmp_path):
    """Our own notify socket: `systemd.environment` names it, and `systemd.expect` reads up to a message."""

    class Manager(socket.socket):
        def expect(self, wanted):
            while wanted not in (message := self.recv(4096).decode()):
                pass
            return message

    with Manager(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")  # Linux picks a free abstract name.
        manager.settimeout(60)
        address = "@" + manager.getsockname()[1:].decode()
        manager.environment = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "600000"}
        yield manager


def test_ready_watchdog_reload_and_stop_with_the_units_own_settings(processes, endpoint, systemd):
    unit = (UNITS / "agentd@.service").read_text()
    settings = dict(re.findall(r"(AGENTD_(?:RATE|ON_FINISH|LOG_FORMAT))=(\S+)", unit))
    daemon = processes.daemon(FOREVER, "--world", endpoint, "--paused", env=settings | systemd.environment)
    for message in ("READY=1", "WATCHDOG=1", "WATCHDOG=1"):
        systemd.expect(message)
    assert status_when(processes.client()).rate == 20
    daemon.send_signal(signal.SIGHUP)
    assert "MONOTONIC_USEC=" in systemd.expect("RELOADING=1")
    systemd.expect("READY=1")
    daemon.terminate()
    systemd.expect("STOPPING=1")
    daemon.result()
    assert all(json.loads(line)["level"] == "info" for line in daemon.said.splitlines())


def test_through_a_reset_of_minutes_commands_are_answered_and_the_watchdog_is_fed(processes, systemd):
    endpoint = free_endpoint()
    world = processes.world(endpoint, reset_s=600)
    daemon = processes.daemon(FOREVER, "--world", endpoint, "--on-finish", "wait", env=systemd.environment)
    client = processes.client()
    status = status_when(client, lambda status: status.busy)
    assert status.resetting and not status.fault
    systemd.setblocking(False)
    with pytest.raises(BlockingIOError):
        systemd.expect("whatever has come so far")
    systemd.settimeout(60)
    systemd.expect("WATCHDOG=1")
    assert client.pause().paused
    client.set("key", 1)
    assert client.get("key") == 1
    client.stop()
    assert daemon.result()["reason"] == "stopped"
    world.terminate()
    assert world.wait(60) == 0


def test_a_new_model_goes_live_and_shows_in_status_stream_and_log(processes, endpoint):
    publish_dial(0.5)
    tree = "tree: {repeat: forever, sequence: [{reach: , optional: true}, wait]}"
    daemon = processes.daemon(tree, "--world", endpoint, "--rate", 200, *WITH_DIAL)
    client = processes.client()
    assert status_when(client).models == {"dial": "1"}
    events = processes.client().events("tree_loaded", "noted")
    next(events)
    publish_dial(2.0)
    assert next(events)["facts"] == {"name": "dial", "version": "2", "previous": "1"}
    assert client.status().models == {"dial": "2"}

    publish_dial(3.0, make_current=False)
    daemon.send_signal(signal.SIGSTOP)  # So that it first looks when the file is already damaged.
    Store().use("dial", "3")
    (Store().path("dial", "3") / "weights.safetensors").write_bytes(b"")
    daemon.send_signal(signal.SIGCONT)
    assert next(events)["kind"] == "model_refused"
    assert wait_for(lambda: client.status().refused_models).keys() == {"dial"}
    tick = client.status().tick
    status_when(client, lambda status: status.tick > tick + 3)
    client.stop()
    result = daemon.result()
    assert result["details"] == {"level": 2.0}
    assert "model_swap" in agentd("replay", "show", result["log"], "--json").stdout
