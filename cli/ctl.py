"""`agentd ctl`: steer or watch a running daemon."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from agentd.base.errors import InputError, suggest
from agentd.base.text import printable
from agentd.cli.options import Assignments, Flag, Json, Keys, Plugins
from agentd.cli.output import print_json, print_text
from agentd.cli.status import status_text
from agentd.runtime.control.client import Client
from agentd.runtime.control.messages import DEFAULT_NAME, Status

app = App(name="ctl", help="Steer or watch a running daemon, found by --name or --control.")


@Parameter(name="*")
@dataclass(frozen=True)
class Target:
    name: Annotated[str, Parameter(env_var="AGENTD_NAME", help="The daemon's name.")] = DEFAULT_NAME
    control: Annotated[str | None, Parameter(help="Its control endpoint, instead of its name.")] = None
    keys: Keys = None
    timeout: Annotated[float, Parameter(help="Seconds to wait for an answer.")] = 10.0
    json: Json = False

    def client(self) -> Client:
        if not 0 < self.timeout <= 1e6:
            raise InputError(f"--timeout {self.timeout:g}: expected a number of seconds above 0")
        return Client(self.name, control=self.control, keys=self.keys, timeout_s=self.timeout)

    def send(self, command: Callable[[Client], Status]) -> None:
        with self.client() as client:
            status = command(client)
        if self.json:
            print_json(status)
        else:
            print_text(status_text(status))


HERE = Target()
HELP = ("-h", "--help")


def command_first(words: list[str]) -> list[str]:
    """Options may also come before the command, as in `ctl --name a pause`."""
    position = 0
    while position < len(words) and words[position].startswith("-"):
        position += 1 if words[position] in (*HELP, "--json") or "=" in words[position] else 2
    command, *rest = words[position:] or [""]
    commands = [name for name in app if not name.startswith("-")]
    if command in commands:
        return [command, *words[:position], *rest]
    if set(HELP) & set(words):
        return ["--help"]
    problem = f"unknown command '{command}'" if command else "a command is missing"
    raise InputError(f"ctl: {problem}; {suggest(command, commands)}")


@app.command
def status(*, to: Target = HERE) -> None:
    """Say what the daemon is doing."""
    to.send(Client.status)


@app.command
def pause(*, to: Target = HERE) -> None:
    """Send no more steps. Every skill keeps its place."""
    to.send(Client.pause)


@app.command
def resume(*, to: Target = HERE) -> None:
    """Go on after a pause."""
    to.send(Client.resume)


@app.command
def step(ticks: int = 1, /, *, wait: bool = True, to: Target = HERE) -> None:
    """Play this many ticks, then pause.

    Args:
        wait: Return only when they have been played.
    """
    to.send(lambda client: client.step(ticks, wait=wait))


@app.command
def rate(ticks_per_s: float, /, *, to: Target = HERE) -> None:
    """Set the ticks per second. 0 means as fast as possible."""
    to.send(lambda client: client.set_rate(ticks_per_s))


@app.command
def load(
    file: str, /, *, set: Assignments = None, plugin: Plugins = None, reset: Flag = False, to: Target = HERE
) -> None:
    """Swap in another tree between two ticks. The file is read here, and sent resolved.

    Args:
        file: A tree file, or the name of a shipped one.
        reset: Start a new episode with the tree's own task. That wipes any build.
    """
    from agentd.base.yamlfile import parse_assignments
    from agentd.trees.loader import load_tree
    from agentd.trees.plugins import load_plugins

    load_plugins(plugin)
    spec = load_tree(file, parse_assignments(set))
    to.send(lambda client: client.load(spec, reset=reset))


@app.command
def get(key: str | None = None, /, *, to: Target = HERE) -> None:
    """Print one value from the blackboard, or all of them."""
    with to.client() as client:
        values = client.blackboard() if key is None else {key: client.get(key)}
    if to.json:
        print_json(values if key is None else {"key": key, "value": values[key]})
        return
    for name, value in values.items():
        text = msgspec.json.encode(value).decode()
        print_text(f"{printable(name)} = {text}" if key is None else text)


@app.command(name="set")
def set_value(key: str, value: str | None = None, /, *, to: Target = HERE) -> None:
    """Put a value on the blackboard: KEY VALUE or KEY=VALUE. The value is read as in a tree file."""
    from agentd.base.yamlfile import parse_option

    if value is None:
        key, equals, value = key.partition("=")
        if not equals:
            raise InputError(f"ctl set {key}: expected KEY VALUE or KEY=VALUE")
    data = parse_option(value, f"ctl set {key}").plain()
    to.send(lambda client: client.set(key, data))


@app.command(name="reset")
def reset_episode(*, seed: int | None = None, to: Target = HERE) -> None:
    """End the episode and start a new one.

    Args:
        seed: The new episode's seed. By default the same one.
    """
    to.send(lambda client: client.reset(seed))


@app.command
def stop(*, to: Target = HERE) -> None:
    """End the episode and the daemon."""
    to.send(Client.stop)


@app.command
def watch(*, to: Target = HERE) -> None:
    """Follow the tree and the inventory live. With --json, print each event as a line."""
    from agentd.cli.watch import watch_daemon

    with to.client() as client:
        watch_daemon(client, json=to.json)
