"""`agentd world setup|minerl|malmo`: the real game."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import Parameter, validators

from agentd.cli import output
from agentd.cli.options import Flag, Json, Keys
from agentd.worlds.bridges import environment, settings
from agentd.worlds.bridges.settings import Settings

Port: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=65535))]
Seconds: TypeAlias = Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1e6))]
Count: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=0))]


@Parameter(name="*")
@dataclass(frozen=True)
class Serving:
    """The options of both bridges.

    Parameters
    ----------
    bind
        A name, for a socket that only you can reach: play it with `--world NAME`. By default minerl or
        malmo. Or tcp://HOST:PORT or ipc://PATH. Beyond loopback, or with --keys, clients need a key.
    host
        The machine that the game runs on.
    reset_timeout
        Seconds for one attempt to start an episode, a launch included.
    step_timeout
        Seconds for one step, and for the game to accept a mission.
    wait
        Seconds for which a failed reset is tried again. A game that was never reached is not waited for.
    restart_every
        Episodes between restarts of the game, or 0 for none. By default 25 for a game that MineRL
        launches, and 0 for an attached one, which is told to exit and must be started again from outside.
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


def setup(
    *, game: Flag = False, source: Path | None = None, python: str | None = None, json: Json = False
) -> None:
    """Create the bridges' virtual environment, in AGENTD_BRIDGE_ENV or the user's data folder.

    Parameters
    ----------
    game
        Also build MineRL's Minecraft, which needs JDK 8. Without it, the bridges can only attach.
    source
        Install minerl from this unpacked source package, such as one whose build.gradle you mended.
    python
        A Python 3.11, if agentd runs on another version.
    """
    created = environment.create(python, game=game, source=source)
    if json:
        output.print_json({"path": environment.folder(), "created": created})
    else:
        output.print_text(
            f"The bridge environment is {'' if created else 'already '}in {environment.folder()}"
        )


def minerl(
    *,
    port: Port | None = None,
    env: str | None = None,
    plugin: Annotated[list[Path] | None, Parameter(negative=())] = None,
    minecraft: Path | None = None,
    serving: Serving = Serving(),
) -> None:
    """Serve the forest and survival tasks from MineRL 0.4.4.

    Parameters
    ----------
    port
        Attach to a game that listens here. Without it, MineRL launches one.
    env
        The MineRL task for every episode. By default Treechop for forest, and an Obtain task for survival.
    plugin
        A Python file that registers your own MineRL task. May be repeated.
    minecraft
        A built Malmo/Minecraft folder to launch in place of the bridge environment's.
    """
    plugins = tuple(map(str, plugin or ()))
    attach = port or (settings.GAME_PORT if serving.host != settings.GAME_HOST else None)
    folder = minecraft and str(minecraft.absolute())
    serving.serve("minerl", attach, env=env, plugins=plugins, minecraft=folder)


def malmo(
    *,
    port: Port = settings.GAME_PORT,
    ms_per_tick: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=250))] = 50,
    discard_worlds: Flag = False,
    serving: Serving = Serving(),
) -> None:
    """Serve the build task from a running Malmo 0.37.

    Parameters
    ----------
    port
        Where the game listens.
    ms_per_tick
        The length of a game tick. Less than 50 runs the game faster than real time.
    discard_worlds
        Let the game delete each episode's world, and its build, at the next reset.
    """
    serving.serve("malmo", port, ms_per_tick=ms_per_tick, discard_worlds=discard_worlds)
