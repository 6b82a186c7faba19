"""The `agentd` command. A command's module is imported only when that command runs."""

import io
import os
import signal
import sys

from cyclopts import App, CycloptsError

from agentd.base.errors import AgentdError, InputError, suggest
from agentd.cli import output

COMMANDS = {
    "run": ("agentd.cli.run:run", "Play a behaviour tree. This is the default command."),
    "check": ("agentd.cli.trees:check", "Check a tree file without running it."),
    "nodes": ("agentd.cli.trees:nodes", "List the nodes that trees can use."),
    "world": ("agentd.cli.world:app", "Serve a world: the simulator, MineRL or Malmo."),
    "ctl": ("agentd.cli.ctl:app", "Steer or watch a running daemon."),
    "keys": ("agentd.cli.keys:app", "Make the keys that protect TCP connections."),
    "replay": ("agentd.cli.replay:app", "List, explain, verify, view and export replay logs."),
    "eval": ("agentd.cli.eval:evaluate", "Play a tree on many seeds and report its success rate."),
    "train": ("agentd.cli.train:train", "Train a model, and publish it if it plays well enough."),
    "sweep": ("agentd.cli.train:sweep", "Train a folder of configs in rounds and rank them."),
    "model": ("agentd.cli.model:app", "List, publish and switch model versions."),
    "see": ("agentd.cli.model:see", "Show what the survival model sees in an image."),
    "blueprint": ("agentd.cli.blueprint:app", "Describe or draw a blueprint file."),
    "doctor": ("agentd.cli.world:doctor", "Check that this machine can run the real game."),
}


def main() -> int:
    """Run one command. It returns nothing or an exit status, or raises an `AgentdError`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if "--json" in sys.argv:
        output.reserve_stdout()
    try:
        arguments = _with_command(sys.argv[1:] or ["--help"])
        if arguments[0] != "ctl":  # It logs nothing, and scripts call it in loops.
            from agentd.base.logs import configure_logs

            configure_logs()
        status = _app()(arguments)
        sys.stdout.flush()
    except CycloptsError as error:
        return output.print_error(InputError(str(error)))
    except AgentdError as error:
        return output.print_error(error)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has left, as `head` does. Without this, Python complains again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE
    except OSError as error:
        return output.print_error(AgentdError(str(error)))
    return int(status or 0)


def _with_command(arguments: list[str]) -> list[str]:
    first = arguments[0]
    if first == "ctl":
        from agentd.cli.ctl import command_first

        return [first, *command_first(arguments[1:])]
    if first in COMMANDS or first in ("-h", "--help", "--version"):
        return arguments
    if first.startswith("-"):
        return ["run", *arguments]
    if first.lower().endswith((".yaml", ".yml")):
        raise InputError(f"to play a tree, write: agentd --tree {first}")
    raise InputError(f"unknown command '{first}'; {suggest(first, COMMANDS)}")


def _app() -> App:
    app = App(
        name="agentd",
        help="Plays Minecraft from a behaviour tree. Try `agentd --tree craft_pickaxe.yaml`.",
        version=_version,
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for position, (name, (target, summary)) in enumerate(COMMANDS.items()):
        app.command(target, name=name, help=summary, sort_key=position)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("agentd")
