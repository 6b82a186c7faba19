"""One run of the stock Luanti binary, on a display of its own, which moves only when it is told to."""

import json
import math
import os
import shutil
import socket
import struct
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from agentd.worlds.protocol import WorldError
from agentd.worlds.survival import FIELD_OF_VIEW, FRAME_SIZE

Mapgen: TypeAlias = Literal["v7", "v5", "v6", "valleys", "carpathian", "flat", "fractal"]

HERE = Path(__file__).parent
BINARY = "/usr/games/minetest"
KEYS = ("forward", "back", "left", "right", "jump", "sneak", "attack")
SILENCE_S = 110
LINES_QUOTED = 8
SENSITIVITY = 0.001
DEGREES_A_PIXEL = SENSITIVITY * math.tan(math.radians(FIELD_OF_VIEW / 2)) * 1.3763818698
"""Of the mouse's motion. The last factor is the engine's, from Game::getSensitivityScaleFactor."""
SETTINGS = {
    # Nothing leaves the machine.
    "bind_address": "127.0.0.1",
    "ipv6_server": "false",
    "enable_ipv6": "false",
    "server_announce": "false",
    "serverlist_url": "",
    "update_information_url": "",
    "enable_remote_media_server": "false",
    # The view is the protocol's.
    "screen_w": FRAME_SIZE,
    "screen_h": FRAME_SIZE,
    "autosave_screensize": "false",
    "fov": FIELD_OF_VIEW / math.sqrt(1.6),  # The camera widens it again for a square window.
    "viewing_range": 64,
    "fog_start": 0.7,
    "view_bobbing_amount": 0,
    "fall_bobbing_amount": 0,
    "node_highlighting": "none",
    "enable_minimap": "false",
    "chat_font_size": 1,
    "enable_sound": "false",
    # The shim's keys and pace.
    "mouse_sensitivity": SENSITIVITY,
    "keymap_sneak": "KEY_KEY_U",
    "keymap_dig": "KEY_KEY_G",
    "fps_max": 1000,
    "fps_max_unfocused": 1000,
    "dedicated_server_step": 0.04,
    # Survival, from noon.
    "world_start_time": 12000,
    "enable_damage": "true",
    "creative_mode": "false",
    # The map comes quickly, and is not kept.
    "num_emerge_threads": 1,
    "sqlite_synchronous": 0,
    "server_map_save_interval": 1e6,
    "map_compression_level_disk": 0,
    "map_compression_level_net": 0,
    "max_simultaneous_block_sends_per_client": 200,
    "full_block_send_enable_min_time_from_building": 0,
    "debug_log_level": "",
}
WORLD_FILE = "gameid = minetest\nbackend = sqlite3\nplayer_backend = dummy\n"
JANITOR = """
trap '' HUP INT TERM PIPE
folder=$(mktemp -d -t agentd-luanti.XXXXXX) || exit
echo "$folder"
kill -KILL $(cat)
rm -rf "$folder" || { sleep 1; rm -rf "$folder"; }
"""
"""Makes a folder, reads process ids, and clears both away when its input ends, as it does if we die."""


class Report(msgspec.Struct):
    """What the mod says after a tick."""

    generated: bool = False
    inventory: dict[str, int] | None = None
    held: str = "air"
    truth: dict[str, Any] = {}


class Game:
    def __init__(self, seed: int, mapgen: Mapgen, biome: str | None, inventory: Mapping[str, int]) -> None:
        """Without a biome, the player starts at the game's own spawn point."""
        self._processes: list[subprocess.Popen[bytes]] = []
        self._part_pixels = np.zeros(2)
        self._link, theirs = socket.socketpair()
        self._link.settimeout(SILENCE_S)
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._janitor = subprocess.Popen(
            ["sh", "-c", JANITOR], stderr=subprocess.DEVNULL, process_group=0, **pipes
        )
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            if not (folder := _first_line(self._janitor)):
                raise WorldError("lost", "cannot make a temporary folder for Luanti; check TMPDIR")
            self._folder = Path(folder).absolute()
            self._env = {"PATH": os.environ["PATH"], "HOME": str(self._folder), "TMPDIR": str(self._folder)}
            self._world, self._log = self._folder / "world", self._folder / "log"
            with self._faults():
                with theirs:
                    self._log.touch()
                    self._write_world({"seed": seed, "biome": biome, "inventory": [*inventory.items()]})
                    self._launch(seed, mapgen, theirs.fileno())
                self._receive_frame()
            on_failure.pop_all()

    def tick(
        self,
        keys: Collection[str] = (),
        camera: tuple[float, float] = (0, 0),
        commands: Mapping[str, Any] | None = None,
        server_passes: int = 1,
    ) -> Report:
        """Play 50 ms. More passes of the server send more of the map in that time."""
        wanted = np.array(camera) / DEGREES_A_PIXEL + self._part_pixels
        down, right = pixels = wanted.round()
        self._part_pixels = wanted - pixels
        held = sum(1 << KEYS.index(key) for key in keys)
        with self._faults():
            if commands:
                (self._world / "command.json").write_text(json.dumps(commands))
            self._link.sendall(struct.pack("4i", held, int(right), int(down), server_passes))
            self._receive_frame()
            if not (state := self._world / "state.json").exists():
                return Report()
            return msgspec.json.decode(state.read_bytes(), type=Report, strict=False)

    def close(self) -> None:
        self._janitor.communicate()
        for process in self._processes:
            process.communicate()
        self._link.close()

    def _write_world(self, setup: Mapping[str, Any]) -> None:
        shutil.copytree(HERE / "mod", self._world / "worldmods/agentd")
        (self._world / "world.mt").write_text(WORLD_FILE)
        (self._world / "setup.json").write_text(json.dumps(setup))

    def _launch(self, seed: int, mapgen: Mapgen, link: int) -> None:
        config, shim = self._folder / "minetest.conf", self._folder / "lockstep.so"
        settings = SETTINGS | {"fixed_map_seed": seed, "mg_name": mapgen}
        config.write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        build = ["gcc", "-O2", "-shared", "-fPIC", "-o", str(shim), str(HERE / "lockstep.c"), "-lGL", "-lX11"]
        # The compiler ends by itself, and its id may then become another's, so the janitor is not told it.
        if (built := subprocess.run(build, env=self._env, capture_output=True, text=True)).returncode:
            raise OSError(f"the shim does not compile: {built.stderr}")
        # Without these two listeners, the display has only a local socket that is no file.
        screen = "Xvfb -displayfd 1 -screen 0 128x128x24 -nolisten tcp -nolisten unix -noreset"
        if not (display := _first_line(self._start(*screen.split(), stdout=subprocess.PIPE))):
            raise OSError("Xvfb did not start")
        env = {
            "DISPLAY": f":{display}",
            "LP_NUM_THREADS": "0",
            "LD_PRELOAD": f"./{shim.name}",
            "LOCKSTEP_FD": str(link),
            "LOCKSTEP_WHEN": str(self._world / "joined"),
            "LOCKSTEP_DATE": str(10**9 + seed % 10**9),
        }
        options = ("--go", "--world", self._world, "--config", config, "--logfile", "")
        self._start(BINARY, *options, env=env, pass_fds=[link])

    def _start(
        self, *command: str | Path, env: Mapping[str, str] = {}, **options: Any
    ) -> subprocess.Popen[bytes]:
        with self._log.open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
            process = subprocess.Popen(command, cwd=self._folder, env={**self._env, **env}, **options)
        self._processes.append(process)
        assert self._janitor.stdin
        self._janitor.stdin.write(b"%d\n" % process.pid)
        return process

    def _receive_frame(self) -> None:
        size, data = FRAME_SIZE * FRAME_SIZE * 3, b""
        while len(data) < size:
            if not (more := self._link.recv(size - len(data))):
                raise OSError("it exited")
            data += more
        self.frame = np.frombuffer(data, np.uint8).reshape(FRAME_SIZE, FRAME_SIZE, 3)[::-1].copy()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, msgspec.DecodeError) as error:
            said = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
            raise WorldError("lost", "\n".join([f"Luanti failed: {error}", *said[-LINES_QUOTED:]])) from error


def _first_line(process: subprocess.Popen[bytes]) -> str:
    assert process.stdout
    return os.fsdecode(process.stdout.readline()).strip()
