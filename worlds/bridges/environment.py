"""The bridges' virtual environment. minerl needs numpy 1.23, which the rest of agentd cannot share."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import NoReturn

import msgspec
import structlog
from platformdirs import user_cache_path, user_data_path

from agentd.base.errors import AgentdError, InputError
from agentd.base.locks import Lock
from agentd.worlds.bridges.settings import Settings

# gym 0.19's package metadata is refused by later versions of these.
BUILD_TOOLS = ("pip==23.2.1", "setuptools==65.5.0", "wheel==0.38.4")
# What the clients import. minerl's own list adds a notebook, a C compiler and an OpenCV that needs libGL.
LIBRARIES = (
    *("numpy==1.23.5", "opencv-python-headless==4.11.0.86", "cloudpickle==1.6.0", "xmltodict==0.12.0"),
    *("Pyro4==4.82", "coloredlogs<16", "daemoniker<0.3", "dill<0.5", "inflection<1", "jinja2<4", "lxml<7"),
    *("psutil<8", "requests<3", "tqdm<5"),
    *("msgspec", "platformdirs", "pyyaml", "pyzmq", "structlog"),
)
CLIENTS = ("gym==0.19.0", "malmoenv==0.0.8")
MINERL_VERSION = "0.4.4"
MINERL = f"minerl=={MINERL_VERSION}"
ABOUT_MINERL_1 = "MineRL 1.0 is not supported: it has no craft, place or equip commands, and other frames"
ENTRY = Path(__file__).with_name("entry.py")

_STAMP = "agentd-bridge.json"

log = structlog.get_logger()


class _Recipe(msgspec.Struct):
    version: int = 1
    packages: tuple[str, ...] = (*BUILD_TOOLS, *LIBRARIES, *CLIENTS)
    minerl: str = MINERL
    game: bool = False


def folder() -> Path:
    chosen = os.environ.get("AGENTD_BRIDGE_ENV")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("agentd") / "bridge"


def interpreter() -> Path:
    python, stamp = folder() / "bin" / "python", folder() / _STAMP
    if not python.exists() or (stamp.exists() and not stamp.read_bytes()):
        raise InputError(f"there is no finished bridge environment in {folder()}; run `agentd world setup`")
    return python


def become_bridge(settings: Settings) -> NoReturn:
    """Replace this process, so that signals and systemd reach the bridge itself."""
    python = interpreter()
    os.execv(python, [str(python), "-P", str(ENTRY), msgspec.json.encode(settings).decode()])


def create(python: str | None = None, *, game: bool = False, source: Path | None = None) -> bool:
    """Install the clients, and build the game if asked. False if the environment was already there."""
    if source and not (source / "setup.py").is_file():
        raise InputError(f"{source} is not minerl's source package: it has no setup.py")
    home = folder()
    stamp = home / _STAMP
    recipe = _Recipe(minerl=str(source.absolute()) if source else MINERL, game=game)
    home.parent.mkdir(parents=True, exist_ok=True)
    with Lock(user_cache_path("agentd") / "bridge.lock", wait=True):
        if home.is_dir() and any(home.iterdir()) and not stamp.exists():
            raise InputError(f"{home} holds something else; set AGENTD_BRIDGE_ENV to a new folder")
        if (home / "bin" / "python").exists() and _satisfies(stamp.read_bytes(), recipe):
            return False
        base = _python_311(python)
        home.mkdir(exist_ok=True)
        stamp.write_bytes(b"")  # Ours, but unfinished.
        install = [str(home / "bin" / "python"), "-m", "pip", "install", "--disable-pip-version-check"]
        from_source = [*install, "--no-deps", "--no-build-isolation", "--no-cache-dir", "--force-reinstall"]
        _run("creating the environment", [base, "-m", "venv", str(home)])
        _run("installing the libraries", [*install, *BUILD_TOOLS, *LIBRARIES])
        # READTHEDOCS is minerl's only switch for leaving out the Java build.
        what, switch = ("building the game", {}) if game else ("installing the clients", {"READTHEDOCS": "1"})
        _run(what, [*from_source, *CLIENTS, recipe.minerl], switch)
        stamp.write_bytes(msgspec.json.encode(recipe))
    return True


def _satisfies(stamp: bytes, wanted: _Recipe) -> bool:
    try:
        present = msgspec.json.decode(stamp, type=_Recipe)
    except msgspec.DecodeError:
        return False
    # A built game took long to get, and a plain setup must not replace it.
    return present == wanted or (present.game and not wanted.game and present.packages == wanted.packages)


def _python_311(chosen: str | None) -> str:
    python = shutil.which(chosen or (sys.executable if sys.version_info[:2] == (3, 11) else "python3.11"))
    version = python and subprocess.run([python, "--version"], capture_output=True, text=True).stdout
    if not python or not version or not version.startswith("Python 3.11."):
        raise InputError("minerl 0.4.4 needs Python 3.11; install it, and name it with --python")
    return python


def _run(what: str, command: list[str], variables: dict[str, str] | None = None) -> None:
    log.info(what, folder=str(folder()))
    environment = os.environ | (variables or {})
    done = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        ending = "\n".join(done.stdout.splitlines()[-25:])
        known = "\nThis is the known Gradle failure: docs/minecraft.md has the way round it."
        raise AgentdError(f"{what} failed:\n{ending}{known if 'MixinGradle' in done.stdout else ''}")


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
