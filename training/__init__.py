"""Evaluation, training jobs and sweeps. Evaluation works in a plain install; the others need an extra."""

import socket
import sys
from importlib.util import find_spec

from agentd.base.errors import InputError

EXTRAS = {"train": ("torch", "matplotlib"), "cluster": ("distributed",)}
"""The libraries that each of pyproject.toml's extras brings."""


def require_extra(extra: str, needed_by: str) -> None:
    """Call this before importing an extra's libraries. It names the machine, which may be a worker."""
    if missing := [library for library in EXTRAS[extra] if not find_spec(library)]:
        absent = f"missing on {socket.gethostname()}: {', '.join(missing)}"
        command = f"{sys.executable} -m pip install 'agentd[{extra}]'"
        raise InputError(f"{needed_by} needs the extra '{extra}' ({absent}); install it with: {command}")
