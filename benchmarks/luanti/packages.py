"""The Debian packages that the rig needs."""

import os
import shutil
import subprocess
import sys

from agentd.base.errors import InputError

PACKAGES = ("minetest", "xvfb", "libgl1-mesa-dri", "libgl-dev", "libx11-dev", "libc6-dev", "gcc")
GAME_VERSION = "5.6.1"
"""The shim leans on how this version waits and reads its input."""


def install() -> None:
    """Install the Debian packages that are missing, or say how to."""
    if not shutil.which("dpkg-query"):
        raise InputError(f"the Luanti rig needs Debian 12, which has minetest {GAME_VERSION}")
    if missing := [package for package in PACKAGES if not _version(package)]:
        command = ["apt-get", "install", "-qq", "--no-install-recommends", *missing]
        advice = f"missing: {', '.join(missing)}; as root, run: apt-get update && {' '.join(command)}"
        sudo = ["sudo"] if os.geteuid() else []
        if not all(map(shutil.which, (*sudo, "apt-get"))):
            raise InputError(advice)
        print(f"Installing {', '.join(missing)}", file=sys.stderr)
        subprocess.run([*sudo, "apt-get", "update", "-qq"], stdout=sys.stderr)  # Older lists may do.
        if subprocess.run([*sudo, *command], stdout=sys.stderr).returncode:
            raise InputError(advice)
    if not (version := _version("minetest")).startswith(GAME_VERSION):
        raise InputError(f"the Luanti rig needs minetest {GAME_VERSION}, as in Debian 12, not {version}")


def _version(package: str) -> str:
    """Empty if the package is not installed."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}\n", package]
    lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return next((line.split()[1] for line in lines if line.startswith("installed ")), "")
