"""Drives Malmo's player through malmoenv, and waits for the real-time game to catch up."""

import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence

import malmoenv
import msgspec
import numpy as np

from agentd.worlds.blueprints.fit import OldItem
from agentd.worlds.bridges.mission import GRID, GROUND

HOTBAR_SLOTS = 9
QUIT_POLLS = 20
QUIT_PAUSE_S = 0.1

_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_names = msgspec.json.Decoder(list[str]).decode


class Player:
    """The player in one mission. Every observation is a little late, and some are empty."""

    def __init__(self, size: tuple[int, int, int], kit: Sequence[OldItem], patience_s: float) -> None:
        self.env = malmoenv.make()
        self.names: list[str] = []
        """The site's bare 1.11.2 block names: x runs fastest, then z, then y."""
        self.ignored: Counter[str] = Counter()
        """How many times running each command has had no effect within `patience_s`."""
        self._patience_s = patience_s
        self._size = size
        self._slots = list(kit)
        self._last_used = list(reversed(range(min(HOTBAR_SLOTS, len(kit)))))
        self._seen: dict[str, msgspec.Raw] = {}

    def start(self, mission: str, host: str, port: int) -> None:
        self.env.init(mission, port, server=host, action_space=malmoenv.StringActionSpace(), reshape=False)
        self.env.client_socket = connection = socket.create_connection((host, port))
        # malmoenv writes each message in two pieces, and Nagle's rule would hold the second back.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.env._hello(connection)
        # A new mission does not end the one before. A game that has had none never says that it has quit.
        for _ in range(QUIT_POLLS):
            if self.env._quit_episode():
                break
            time.sleep(QUIT_PAUSE_S)
        self.env.reset()
        while not (self.names and self.pose):
            self.send()

    def send(self, *commands: str) -> None:
        """Queue the commands, and take the newest observation."""
        _, _, ended, info = self.env.step("\n".join(commands))
        if ended:
            raise ConnectionError("it ended the mission")
        seen = _fields(info) if info else {}
        if GRID in seen and seen[GRID] != self._seen.get(GRID):
            self.names = _names(seen[GRID])
        self._seen |= seen

    def do(self, command: str, shown: Callable[[], bool]) -> bool:
        """False if the command's effect is not `shown` in time."""
        verb, give_up = command.partition(" ")[0], time.monotonic() + self._patience_s
        self.send(command)
        while not shown():
            if time.monotonic() > give_up:
                self.ignored[verb] += 1
                return False
            self.send()
        del self.ignored[verb]
        return True

    @property
    def pose(self) -> tuple[int, int, int, int] | None:
        """None while the player is between cells."""
        if "XPos" not in self._seen:
            return None
        x, y, z, yaw = (self._number(key) for key in ("XPos", "YPos", "ZPos", "Yaw"))
        exact = x - 0.5, y - GROUND, z - 0.5, yaw / 90
        if any(abs(value - round(value)) > 0.02 for value in exact):
            return None
        return round(exact[0]), round(exact[1]), round(exact[2]), round(exact[3]) % 4

    def name_at(self, x: int, y: int, z: int) -> str:
        width, _, length = self._size
        return self.names[(y * length + z) * width + x]

    def differing_cells(self, expected: np.ndarray) -> list[list[int]]:
        """Where the site is not as in `expected`, an x, y, z array of bare names."""
        width, height, length = self._size
        shown = np.array(self.names, object).reshape(height, length, width).transpose(2, 0, 1)
        return list(np.argwhere(shown != expected).tolist())

    def look(self, pitch: int) -> bool:
        return self._has_pitch(pitch) or self.do(f"setPitch {pitch}", lambda: self._has_pitch(pitch))

    def hold(self, item: OldItem, pitch: int) -> bool:
        """Take `item` in hand and look along `pitch`."""
        slot = self._slots.index(item)
        if slot == self._last_used[-1]:
            return self.look(pitch)
        stored, is_swapped = slot, slot >= HOTBAR_SLOTS
        if is_swapped:
            slot = self._last_used[0]
            self._slots[slot], self._slots[stored] = item, self._slots[slot]
            self.send(f"swapInventoryItems {slot} {stored}")
        self._last_used.remove(slot)
        self._last_used.append(slot)
        self.send(f"hotbar.{slot + 1} 1", f"hotbar.{slot + 1} 0")
        # Commands keep their order, so a change of pitch vouches for the key. A swap needs two, because
        # the server answers as its tick starts and sends the client its new slots only as the tick ends.
        if is_swapped or self._has_pitch(pitch):
            detour = next(other for other in (0, 1, 2) if other != pitch and not self._has_pitch(other))
            if not self.look(detour):
                return False
        return self.look(pitch)

    def _has_pitch(self, pitch: int) -> bool:
        return abs(self._number("Pitch") - pitch) < 0.1

    def _number(self, key: str) -> float:
        return msgspec.json.decode(self._seen[key], type=float)
