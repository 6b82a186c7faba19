"""What `agentd world minerl|malmo` hands to the bridge's process."""

from typing import Literal

import msgspec

GAME_HOST = "127.0.0.1"
GAME_PORT = 9000
RESET_TIMEOUT_S = 1800.0
STEP_TIMEOUT_S = 60.0
WAIT_S = 180.0
EPISODES_PER_LAUNCH = 25


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    client: Literal["minerl", "malmo"]
    bind: str
    keys: str | None = None
    host: str = GAME_HOST
    port: int | None = None
    """Without a port, MineRL launches the game."""
    reset_timeout_s: float = RESET_TIMEOUT_S
    step_timeout_s: float = STEP_TIMEOUT_S
    wait_s: float = WAIT_S
    restart_every: int = 0
    env: str | None = None
    plugins: tuple[str, ...] = ()
    minecraft: str | None = None
    ms_per_tick: int = 50
    discard_worlds: bool = False

    @property
    def game(self) -> str:
        return f"Minecraft at {self.host}:{self.port}" if self.port else "the Minecraft that MineRL launches"
