"""Drives Malmo's player through malmoenv, and waits for the real-time game to catch up."""

import socket
import time
from collections.abc import Callable, Sequence

import malmoenv
import msgspec
import numpy as np

from agentd.worlds.blueprints.fit import OldItem
from agentd.worlds.bridges.mission import GRID, GROUND

HOTBAR_SLOTS = 9
EFFECT_TIMEOUT_S = 5.0

_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_names = msgspec.json.Decoder(list[str]).decode


class Player:
    """The player in one mission. Every observation is a little late, and some are empty."""

    def __init__(self, size: tuple[int, int, int], kit: Sequence[OldItem]) -> None:
        self.env = malmoenv.make()
        self.names: list[str] = []
        """The site's bare 1.11.2 block names: x runs fastest, then z, then y."""
        self._size = size
        self._slots = list(kit)
        self._last_used = list(reversed(range(min(HOTBAR_SLOTS, len(kit)))))
        self._seen: dict[str, msgspec.Raw] = {}

    def start(self, mission: str, host: str, port: int) -> None:
        self.env.init(mission, port, server=host, action_space=malmoenv.StringActionSpace(), reshape=False)
        self.env.reset()
        # malmoenv writes each message in two pieces, and Nagle's rule would hold the second back.
        self.env.client_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while not (self.names and self.pose):
            self.send()

    def quit(self) -> None:
        command, give_up = "quit", time.monotonic() + EFFECT_TIMEOUT_S
        while not self.env.done and time.monotonic() < give_up:
            self.env.step(command)
            command = ""

    def send(self, *commands: str) -> None:
        """Queue the commands, and take the newest observation."""
        _, _, ended, info = self.env.step("\n".join(commands))
        if ended:
            raise ConnectionError("it ended the mission")
        seen = _fields(info) if info else {}
        if GRID in seen and seen[GRID] != self._seen.get(GRID):
            self.names = _names(seen[GRID])
        self._seen |= seen

    def wait_until(self, shown: Callable[[], bool]) -> bool:
        give_up = time.monotonic() + EFFECT_TIMEOUT_S
        while not shown():
            if time.monotonic() > give_up:
                return False
            self.send()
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
        if not self._has_pitch(pitch):
            self.send(f"setPitch {pitch}")
        return self.wait_until(lambda: self._has_pitch(pitch))

    def hold(self, item: OldItem, pitch: int) -> bool:
        """Take `item` in hand and look along `pitch`."""
        slot = self._slots.index(item)
        if slot == self._last_used[-1]:
            return self.look(pitch)
        if slot >= HOTBAR_SLOTS:
            stored, slot = slot, self._last_used[0]
            self._slots[slot], self._slots[stored] = item, self._slots[slot]
            self.send(f"swapInventoryItems {slot} {stored}")
        self._last_used.remove(slot)
        self._last_used.append(slot)
        self.send(f"hotbar.{slot + 1} 1", f"hotbar.{slot + 1} 0")
        # No observation shows the chosen slot. Commands keep their order, so a later one vouches for it.
        if self._has_pitch(pitch) and not self.look(pitch - 1 if pitch > 0 else pitch + 1):
            return False
        wanted = msgspec.Raw(msgspec.json.encode(item.block.name))
        return self.look(pitch) and self.wait_until(lambda: self._seen.get(f"Hotbar_{slot}_item") == wanted)

    def _has_pitch(self, pitch: int) -> bool:
        return abs(self._number("Pitch") - pitch) < 0.1

    def _number(self, key: str) -> float:
        return msgspec.json.decode(self._seen[key], type=float)
