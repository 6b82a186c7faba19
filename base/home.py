"""Where agentd keeps models and logs."""

import os
from pathlib import Path

from platformdirs import user_state_path


def home() -> Path:
    return Path(os.environ.get("AGENTD_HOME") or user_state_path("agentd")).expanduser().absolute()
