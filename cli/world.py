"""`agentd world` and `agentd doctor`: serve the simulator or the real game, and check the set-up for it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import App, Parameter, validators

from agentd.cli.options import Flag, Json, Keys
from agentd.cli.output import print_json, print_text
from agentd.worlds.bridges import environment, settings
from agentd.worlds.bridges.doctor import diagnose
from agentd.worlds.bridges.settings import GAME_HOST, GAME_PORT, Settings

Port: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=65535))]
Seconds: TypeAlias = Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1e6))]
Count: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=0))]

app = App(name="world", help="Serve a world: the simulator, MineRL or Malmo.")


@app.command
def sim(*, bind: str = "sim", keys: Keys = None) -> None:
    """Serve the simulator.

    Args:
        bind: A name, for a socket that only you can reach: play it with `--world NAME`. Or tcp://HOST:PORT or
            ipc://PATH. Beyond loopback, or with --keys, clients need a key.
    """
    from agentd.runtime.daemon.simulator import serve_simulator

    serve_simulator(bind, keys)


@Parameter(name="*")
@dataclass(frozen=True)
class Serving:
    """The options of both bridges.

    Args:
        bind: A name, for a socket that only you can reach: play it with `--world NAME`. By default minerl or
            malmo. Or tcp://HOST:PORT or ipc://PATH. Beyond loopback, or with --keys, clients need a key.
        host: The machine that the game runs on.
        reset_timeout: Seconds for one attempt to start an episode, a launch included.
        step_timeout: Seconds for one step, and for the game to accept a mission.
        wait: Seconds for which a failed reset is tried again. A game that was never reached is not waited
            for.
        restart_every: Episodes between restarts of the game, or 0 for none. By default 25 for a game that
            MineRL launches, and 0 for an attached one, which is told to exit and must be started again from
            outside.
    """

    bind: str | None = None
    keys: Keys = None
    host: str = settings.GAME_HOST
    reset_timeout: Seconds = settings.RESET_TIMEOUT_S
    step_timeout: Seconds = settings.STEP_TIMEOUT_S
    wait: Seconds = settings.WAIT_S
    restart_every: Count | None = None

    def serve(self, client: Literal["minerl", "malmo"], port: int | None, **particular: Any) -> None:
        usual = 0 if port else settings.EPISODES_PER_LAUNCH
        environment.become_bridge(
            Settings(
                client=client,
                bind=self.bind or client,
                keys=str(self.keys) if self.keys else None,
                host=self.host if port else settings.GAME_HOST,
                port=port,
                reset_timeout_s=self.reset_timeout,
                step_timeout_s=self.step_timeout,
                wait_s=self.wait,
                restart_every=usual if self.restart_every is None else self.restart_every,
                **particular,
            )
        )


@app.command
def setup(
    *, game: Flag = False, source: Path | None = None, python: str | None = None, json: Json = False
) -> None:
    """Create the bridges' virtual environment, in AGENTD_BRIDGE_ENV or the user's data folder.

    Args:
        game: Also build MineRL's Minecraft, which needs JDK 8. Without it, the bridges can only attach.
        source: Install minerl from this unpacked source package, such as one whose build.gradle you mended.
        python: A Python 3.11, if agentd runs on another version.
    """
    created = environment.create(python, game=game, source=source)
    if json:
        print_json({"path": environment.folder(), "created": created})
    else:
        print_text(f"The bridge environment is {'' if created else 'already '}in {environment.folder()}")


@app.command
def minerl(
    *,
    port: Port | None = None,
    env: str | None = None,
    plugin: Annotated[list[Path] | None, Parameter(negative=())] = None,
    minecraft: Path | None = None,
    serving: Serving = Serving(),
) -> None:
    """Serve the forest and survival tasks from MineRL 0.4.4.

    Args:
        port: Attach to a game that listens here. Without it, MineRL launches one.
        env: The MineRL task for every episode. By default Treechop for forest, and an Obtain task for
            survival.
        plugin: A Python file that registers your own MineRL task. May be repeated.
        minecraft: A built Malmo/Minecraft folder to launch in place of the bridge environment's.
    """
    plugins = tuple(map(str, plugin or ()))
    attach = port or (settings.GAME_PORT if serving.host != settings.GAME_HOST else None)
    folder = minecraft and str(minecraft.absolute())
    serving.serve("minerl", attach, env=env, plugins=plugins, minecraft=folder)


@app.command
def malmo(
    *,
    port: Port = settings.GAME_PORT,
    ms_per_tick: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=250))] = 50,
    discard_worlds: Flag = False,
    serving: Serving = Serving(),
) -> None:
    """Serve the build task from a running Malmo 0.37.

    Args:
        port: Where the game listens.
        ms_per_tick: The length of a game tick. Less than 50 runs the game faster than real time.
        discard_worlds: Let the game delete each episode's world, and its build, at the next reset.
    """
    serving.serve("malmo", port, ms_per_tick=ms_per_tick, discard_worlds=discard_worlds)


def doctor(*, host: str = GAME_HOST, port: Port = GAME_PORT, json: Json = False) -> int:
    """Check Java 8, the display, the bridge environment and the game's port.

    The exit status is 0 if a bridge can attach to the game or launch it, and otherwise 1.

    Args:
        host: Where a running game is expected.
        port: Its port.
    """
    found = diagnose(host, port)
    if json:
        print_json(found)
    else:
        for check in found.checks:
            print_text(f"{'ok' if check.ok else 'NO':<4}{check.name:<13}{check.found}")
            if check.advice:
                print_text(f"{'':17}{check.advice}")
        print_text(f"\nAttach to a running game (environment, port): {_yes(found.can_attach)}")
        print_text(f"Let MineRL launch one (java, display, environment, game): {_yes(found.can_launch)}")
    return 0 if found.can_attach or found.can_launch else 1


def _yes(ready: bool) -> str:
    return "ready" if ready else "not ready"
