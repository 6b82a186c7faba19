"""The Luanti rig's command: `python -m benchmarks.luanti`. See docs/luanti.md."""

import signal
import sys

from cyclopts import App, CycloptsError

from agentd.base.errors import AgentdError, InputError
from agentd.base.logs import configure_logs
from agentd.cli.options import Flag, Keys, Plugins, WorkerCount
from agentd.cli.output import print_error
from agentd.models.store import Store
from agentd.training.evaluation import parse_seeds
from agentd.training.workers import cores, open_workers
from agentd.trees.loader import load_tree
from agentd.trees.plugins import load_plugins
from agentd.worlds.wire import server
from benchmarks.luanti import packages
from benchmarks.luanti.diagnose import diagnose, sheet
from benchmarks.luanti.game import Mapgen
from benchmarks.luanti.measure import MEASURES, Player, TaskName, figures, outcomes
from benchmarks.luanti.world import LuantiWorld

app = App(
    name="python -m benchmarks.luanti",
    version_flags=(),
    result_action="return_value",
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
)
for command in (packages.install, diagnose, sheet):
    app.command(command)


@app.default
def measure(
    *,
    seeds: str = "1400000:1400040",
    task: TaskName | None = None,
    mapgen: Mapgen = "v7",
    workers: WorkerCount = None,
    model: str | None = None,
    tree: str | None = None,
    plugins: Plugins = None,
    log: Flag = False,
) -> None:
    """Install Luanti if it is missing, play in it, and print the figures.

    Args:
        seeds: FIRST:END without the end, or a list such as 3,7,20:30.
        task: By default, both.
        mapgen: The game's map generator.
        model: A version of the survival model. By default, the current one.
        tree: A tree to play instead of the shipped one, such as a baseline.
        log: Keep replay logs, under the name luanti.
    """
    sources, numbers = load_plugins(plugins), parse_seeds(seeds)
    hello, version = LuantiWorld(mapgen).hello(), Store().resolve("survival", model)
    Store().load("survival", version)
    offered = [name for name in MEASURES if MEASURES[name].task in hello.tasks]
    if task and task not in offered:
        raise InputError(f"--task {task} cannot be played with --mapgen {mapgen}")
    players = {}
    for name in [task] if task else offered:
        shipped, world_task, ticks = MEASURES[name]
        spec = load_tree(tree or shipped, {"task.name": world_task, "task.max_ticks": ticks}, hello)
        players[name] = Player(spec.to_data(), version, sources, mapgen, log)
    packages.install()
    print(f"{hello.name}, seeds {seeds}, with survival@{version}", flush=True)
    with open_workers(min(workers or cores(), len(numbers))) as pool:
        for name, player in players.items():
            played = []
            for outcome in outcomes(player, numbers, pool):
                played.append(outcome)
                print(outcome, file=sys.stderr)
            print(*figures(name, played), sep="\n", flush=True)


@app.command
def serve(*, bind: str = "luanti", mapgen: Mapgen = "v7", keys: Keys = None) -> None:
    """Serve the world, for the --world of agentd, agentd eval and agentd train.

    Args:
        bind: A name, tcp://HOST:PORT or ipc://PATH.
        mapgen: The game's map generator.
    """
    packages.install()
    server.serve(LuantiWorld(mapgen), bind, keys, why_slow="waiting for Luanti")


def main() -> int:
    configure_logs()
    try:
        app()
    except CycloptsError as error:
        return print_error(InputError(str(error)))
    except AgentdError as error:
        return print_error(error)
    except OSError as error:
        return print_error(AgentdError(str(error)))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
