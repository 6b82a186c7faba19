"""Which releases of the clients the bridges work with, and whether minerl's game has been built."""

from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

from agentd.base.errors import InputError

MINERL_VERSION = "0.4.4"
ABOUT_MINERL_1 = "MineRL 1.0 is not supported: it has no craft, place or equip commands, and other frames"


def installed_version(package: str, folders: Sequence[Path] | None = None) -> str | None:
    """In this process, or in another environment's `site-packages`."""
    found = (
        distributions(name=package)
        if folders is None
        else distributions(name=package, path=[*map(str, folders)])
    )
    return next((each.version for each in found), None)


def check_minerl(version: str | None) -> None:
    if version != MINERL_VERSION:
        about = f"{ABOUT_MINERL_1}. " if version and version.startswith("1.") else ""
        raise InputError(
            f"{about}The bridge environment has minerl {version or '(none)'}, not {MINERL_VERSION}; "
            "run `agentd world setup`, with AGENTD_BRIDGE_ENV unset or naming a new folder"
        )


def is_built(minecraft: Path) -> bool:
    return (minecraft / "build" / "libs" / "MalmoMod-0.37.0-fat.jar").is_file()
