"""Where agentd keeps models and logs."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path


def home(*inside: str) -> Path:
    """AGENTD_HOME, or a folder inside it. One that is new is made so that only this user can enter it."""
    folder = Path(os.environ.get("AGENTD_HOME") or user_state_path("agentd")).expanduser().absolute()
    with suppress(OSError):  # Whoever goes on to write there says what is wrong.
        for depth in range(len(inside) + 1):
            folder.joinpath(*inside[:depth]).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.joinpath(*inside)
