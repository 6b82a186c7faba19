"""Opens a blueprint file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agentd.worlds.blueprints.blueprint import Blueprint


def load_blueprint(path: Path | str, palette: Sequence[str] | None = None) -> Blueprint:
    return Blueprint.from_cells(np.load(path), palette or ("air", "stone"))
