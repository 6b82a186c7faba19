"""The bridge's process: one client, served as a world."""

import sys
from pathlib import Path

import msgspec

from agentd.base.errors import AgentdError, InputError
from agentd.base.logs import configure_logs
from agentd.base.text import printable
from agentd.worlds.bridges.environment import check_minerl, installed_version
from agentd.worlds.bridges.settings import Settings
from agentd.worlds.protocol import World


def main(encoded_settings: str) -> int:
    settings = msgspec.json.decode(encoded_settings, type=Settings)
    configure_logs()
    try:
        world = _world(settings)

        from agentd.worlds.wire.server import serve

        keys = Path(settings.keys) if settings.keys else None
        serve(world, settings.bind, keys, why_slow=f"waiting for {settings.game}")
    except AgentdError as error:
        print(f"agentd: {printable(error)}", file=sys.stderr)
        return error.exit_status
    return 0


def _world(settings: Settings) -> World:
    try:
        if settings.client == "minerl":
            check_minerl(installed_version("minerl"))

            from agentd.worlds.bridges.minerl import MineRLWorld

            return MineRLWorld(settings)

        from agentd.worlds.bridges.malmo import MalmoWorld

        return MalmoWorld(settings)
    except ImportError as error:
        raise InputError(f"the bridge environment is incomplete ({error}); run `agentd doctor`") from error
