"""`agentd run`: play a behaviour tree."""

import os
import shlex
import signal
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from cyclopts import Parameter

from agentd.base.text import printable
from agentd.base.yamlfile import parse_assignments
from agentd.cli.options import Assignments, Json, Keys, Plugins
from agentd.cli.output import print_json, print_text
from agentd.cli.status import describe_inventory, showing_progress
from agentd.runtime.events import Result

Switch: TypeAlias = Annotated[bool | None, Parameter(negative=())]


def run(
    *,
    tree: str | None = None,
    set: Assignments = None,
    plugin: Plugins = None,
    seed: int | None = None,
    on_finish: Literal["exit", "wait", "repeat"] | None = None,
    rate: float | None = None,
    paused: Switch = None,
    name: str | None = None,
    world: str | None = None,
    world_keys: Path | None = None,
    world_timeout: float | None = None,
    fresh: Switch = None,
    control: str | None = None,
    events: str | None = None,
    keys: Keys = None,
    log: Annotated[bool | None, Parameter(negative="--no-log", negative_none=())] = None,
    log_budget_mb: float | None = None,
    view: Switch = None,
    view_port: int | None = None,
    config: Path | None = None,
    json: Json = False,
) -> int:
    """Play a behaviour tree.

    Each option can also be a key in the --config file, or a variable such as AGENTD_ON_FINISH.

    Args:
        tree: A tree file, or the name of a shipped one such as craft_pickaxe.yaml.
        seed: The world's seed. By default 0.
        on_finish: When the tree ends: exit (the default), wait for a command, or repeat with the next seed.
        rate: Ticks per second. By default, and with 0, as fast as possible. Minecraft runs at 20.
        paused: Start the episode, then wait for `agentd ctl resume` or `step`.
        name: Picks the control socket and the log folder.
        world: A world's name, such as sim, or its endpoint. Without it, the simulator is started as a child
            process.
        world_keys: The folder of keys for that world. Beyond loopback, by default that of --keys.
        world_timeout: Seconds to keep trying a world that is at fault.
        fresh: Start a new episode, even if that wipes a build in that world. Nothing is saved first.
        control: Listen for commands here instead. TCP needs keys.
        events: Publish events here instead of beside the control socket.
        log: Write replay logs. On by default.
        log_budget_mb: Disk space for this daemon's logs, in MiB. Old successes are deleted first.
        view: Serve a live page on loopback, and slow down to 20 ticks per second unless --rate is given.
        view_port: That page's port. By default any free one.
        config: A YAML file of these settings.
    """
    options = dict(locals())
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reload before the daemon is up has nothing to do.
    # A decision is too small to share between cores, and idle BLAS threads spin. numpy reads this on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from agentd.runtime.daemon.settings import gather_settings
    from agentd.runtime.daemon.setup import running_daemon

    options["set"] = parse_assignments(set)
    options["plugin"] = [str(file) for file in plugin or ()]
    options |= {key: str(value) for key, value in options.items() if isinstance(value, Path)}
    with running_daemon(gather_settings(options, config)) as daemon, showing_progress(daemon.status):
        result = daemon.run()
    if json:
        print_json(result)
    else:
        _print_result(result)
    return int(result.status != "success") if daemon.stop_status is None else daemon.stop_status


def _print_result(result: Result) -> None:
    lines = [
        f"{result.status.capitalize()} after {result.ticks:,} ticks on seed {result.seed}: {result.reason}",
        f"Inventory: {describe_inventory(result.inventory)}",
    ]
    for key, value in result.details.items():
        if value not in ({}, [], None):
            lines.append(f"{key.replace('_', ' ').capitalize()}: {value}")
    if result.log:
        lines.append(f"Replay: agentd replay show {shlex.quote(result.log)}")
    print_text("\n".join(map(printable, lines)))
