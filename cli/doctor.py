"""`agentd doctor`: can this machine run the real game?"""

from agentd.cli import output
from agentd.cli.bridge import Port
from agentd.cli.options import Json
from agentd.worlds.bridges.doctor import diagnose
from agentd.worlds.bridges.settings import GAME_HOST, GAME_PORT


def doctor(*, host: str = GAME_HOST, port: Port = GAME_PORT, json: Json = False) -> int:
    """Check Java 8, the display, the bridge environment and the game's port.

    The exit status is 0 if a bridge can attach to the game or launch it, and otherwise 1.

    Parameters
    ----------
    host
        Where a running game is expected.
    port
        Its port.
    """
    found = diagnose(host, port)
    if json:
        output.print_json(found)
    else:
        for check in found.checks:
            output.print_text(f"{'ok' if check.ok else 'NO':<4}{check.name:<13}{check.found}")
            if check.advice:
                output.print_text(f"{'':17}{check.advice}")
        output.print_text(f"\nAttach to a running game (environment, port): {_yes(found.can_attach)}")
        output.print_text(
            f"Let MineRL launch one (java, display, environment, game): {_yes(found.can_launch)}"
        )
    return 0 if found.can_attach or found.can_launch else 1


def _yes(ready: bool) -> str:
    return "ready" if ready else "not ready"
