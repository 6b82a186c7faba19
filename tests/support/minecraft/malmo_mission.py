"""A Malmo mission with discrete commands. It imports nothing of agentd, and aims by casting rays.

Each step message stands for one tick of a game that runs by itself: commands take effect some ticks after
they are sent, and an observation shows an earlier tick.

The game's client asks its server for the grid at the start and at the end of each tick. It keeps the last
answer that has arrived, and passes that on once a tick.
"""

import itertools
import json
import math
import random
import struct
from collections import deque

SURFACE = 4
EYES = 1.62
REACH = 4.5  # The survival game's, which is the shorter.
FALLING = ("sand", "gravel")
HANDLERS = {
    "DiscreteMovementCommands": ("move", "jumpmove", "strafe", "turn", "look", "use", "jumpuse", "attack"),
    "AbsoluteMovementCommands": ("setpitch",),
    "InventoryCommands": ("swapinventoryitems", *(f"hotbar.{number}" for number in range(1, 10))),
}


def item_of(element):
    return element.get("type"), element.get("variant") or element.get("colour")


def verbs_of(handler):
    """The mod lower-cases the verb that it is sent, but not the lists that it looks it up in."""
    verbs = set(HANDLERS.get(handler.tag.rpartition("}")[2], ()))
    for modifiers in handler.iterfind("{*}ModifierList"):
        listed = {command.text for command in modifiers}
        verbs = verbs & listed if modifiers.get("type") == "allow-list" else verbs - listed
    return verbs


class MalmoMission:
    def __init__(self, mission):
        self.xml = mission
        self.done = False
        self.commands = []
        self.blocks = {}
        """Position to (name, variant or colour), above the flat ground."""
        self.ignore = []
        """Commands that get lost, once each."""
        self.ticks_per_server_tick = 1
        """More, for a server that cannot keep up. The requests for grids then pile up."""
        self.is_temporary = mission.find(".//{*}FlatWorldGenerator").get("destroyAfterUse") != "false"
        start = mission.find(".//{*}Placement")
        self.feet = tuple(math.floor(float(start.get(axis))) for axis in "xyz")
        self.yaw, self.pitch = float(start.get("yaw")), float(start.get("pitch"))
        self.slots = {
            int(e.get("slot")): [item_of(e), int(e.get("quantity"))]
            for e in mission.iterfind(".//{*}InventoryItem")
        }
        self._slots_on_server = dict(self.slots)
        self.selected = 0
        self._creative = mission.find("{*}AgentSection").get("mode") == "Creative"
        self.allowed = set().union(*map(verbs_of, mission.find(".//{*}AgentHandlers")))
        grid = mission.find(".//{*}Grid")
        low, high = grid.find("{*}min"), grid.find("{*}max")
        spans = [range(int(low.get(axis)), int(high.get(axis)) + 1) for axis in "yzx"]
        self._grid_name = grid.get("name")
        self._grid_index = {(x, y, z): n for n, (y, z, x) in enumerate(itertools.product(*spans))}
        self._grid = ["air"] * len(self._grid_index)
        self._grid_json = None
        for block in mission.iterfind(".//{*}DrawBlock"):
            self.put(tuple(int(block.get(axis)) for axis in "xyz"), item_of(block))
        self._frame = bytes(int(mission.findtext(".//{*}Width")) * int(mission.findtext(".//{*}Height")) * 3)
        self._random = random.Random(0)
        self._queue, self._later = deque(), deque()
        self._key = 0
        self._aim = None
        self._ticks = 0
        self._grids_under_way, self._latest_grid = deque(), None
        self._stats = deque(maxlen=2)

    def peek(self):
        return [self._frame, bytes([self.done])]

    def step(self, commands):
        self._ticks += 1
        if self._ticks % 2000 == 3:  # No frame is ready, so the commands are not taken.
            return [b"", struct.pack("!dbb", 0, self.done, 0), b"", b""]
        self._tick()
        self.commands += commands
        self._queue += commands
        missing = self._ticks < 3 or self._random.random() < 0.05
        grid = f',"{self._grid_name}":{self._latest_grid}' if self._latest_grid else ""
        info = "" if missing else f"{self._stats[0][:-1]}{grid}}}"
        return [self._frame, struct.pack("!dbb", 0, self.done, 1), info.encode(), b""]

    def put(self, cell, block):
        x, y, z = cell
        while block and block[0] in FALLING and not self._solid((x, y - 1, z)):
            y -= 1
        self.blocks.pop((x, y, z), None)
        if block:
            self.blocks[x, y, z] = block
        if (
            block
            and block[0] == "redstone_lamp"
            and self.blocks.get((x, y - 1, z)) == ("redstone_block", None)
        ):
            block = self.blocks[x, y, z] = ("lit_redstone_lamp", None)
        if (x, y, z) in self._grid_index:
            self._grid[self._grid_index[x, y, z]] = block[0] if block else "air"
            self._grid_json = None

    def _tick(self):
        # What went by way of the server, or of a key press, lands a tick late.
        self.selected, later = self._key, ()
        if self._ticks % self.ticks_per_server_tick == 0:
            # The server answers messages as its tick starts, and sends changed slots only as it ends.
            self.slots = dict(self._slots_on_server)
            later, self._later = self._later, deque()
        self._later.append(self._write_grid)
        while self._queue and self._random.random() < 0.8:
            self._obey(self._queue.popleft())
        self._later.append(self._write_grid)
        for effect in later:
            effect()
        while self._grids_under_way and self._grids_under_way[0][0] <= self._ticks:
            _, self._latest_grid = self._grids_under_way.popleft()
        x, y, z = self.feet
        while not self._solid((x, y - 1, z)):
            y -= 1
        # A fall takes time, and is seen in mid-air.
        height = y if y == self.feet[1] else self.feet[1] - 0.4
        self.feet = x, y, z
        self._aim = self._cast(0)
        stats = {
            "XPos": x + 0.5,
            "YPos": float(height),
            "ZPos": z + 0.5,
            "Yaw": self.yaw,
            "Pitch": self.pitch,
        }
        self._stats.append(json.dumps(stats))

    def _write_grid(self):
        self._grid_json = self._grid_json or json.dumps(self._grid, separators=",:")
        self._grids_under_way.append((self._ticks + self._random.randint(1, 3), self._grid_json))

    def _obey(self, command):
        verb, _, parameter = command.lower().partition(" ")
        if command in self.ignore:
            self.ignore.remove(command)
        elif verb not in self.allowed:
            pass
        elif verb == "swapinventoryitems":
            self._later.append(lambda: self._swap(*map(int, parameter.split())))
        elif verb == "setpitch":
            self._later.append(lambda: setattr(self, "pitch", float(parameter)))
        elif verb.startswith("hotbar."):
            if parameter == "1":
                self._key = int(verb[-1]) - 1
        elif verb == "turn":
            self.yaw = (self.yaw + 90 * int(parameter)) % 360
        elif verb == "look":
            self.pitch += 45 * int(parameter)
        elif verb == "attack":
            self._attack()
        elif verb in ("use", "jumpuse"):
            self._use(jump=verb == "jumpuse")
        else:
            self._move(self.yaw + 90 * (verb == "strafe"), int(parameter), jump=verb == "jumpmove")

    def _swap(self, one, other):
        slots = self._slots_on_server
        slots[one], slots[other] = slots.get(other), slots.get(one)

    def _move(self, yaw, sign, jump):
        x, y, z = self.feet
        y += jump and not self._solid((x, y + 2, z))
        x, z = x - sign * round(math.sin(math.radians(yaw))), z + sign * round(math.cos(math.radians(yaw)))
        if not (self._solid((x, y, z)) or self._solid((x, y + 1, z))):
            self.feet = x, y, z

    def _attack(self):
        if self._aim:
            hit = self._aim[0]
            assert hit[1] >= SURFACE, "the bridge dug into the ground"
            self._later.append(lambda: self.put(hit, None))

    def _use(self, jump):
        aim, stack = self._cast(1) if jump else self._aim, self.slots.get(self.selected)
        x, y, z = self.feet
        if not aim or not stack or not stack[1] or (not jump and aim[1] in ((x, y, z), (x, y + 1, z))):
            return
        stack[1] -= not self._creative

        def land():
            self.put(aim[1], stack[0])
            if jump and aim[0] == (x, y - 1, z):
                self.feet = x, y + 1, z

        self._later.append(land)

    def _cast(self, lift):
        """The first solid cell in sight, and the cell on the near side of the face that is hit."""
        yaw, pitch = math.radians(self.yaw), math.radians(self.pitch)
        eye = self.feet[0] + 0.5, self.feet[1] + EYES, self.feet[2] + 0.5
        look = -math.sin(yaw) * math.cos(pitch), -math.sin(pitch), math.cos(yaw) * math.cos(pitch)
        way = look[0] * REACH, look[1] * REACH + lift, look[2] * REACH
        crossings = sorted(
            ((plane - start) / length, axis)
            for axis, (start, length) in enumerate(zip(eye, way, strict=True))
            for plane in range(
                math.ceil(min(start, start + length)), math.floor(max(start, start + length)) + 1
            )
        )
        cell = [math.floor(value) for value in eye]
        for _, axis in crossings:
            before = tuple(cell)
            cell[axis] += 1 if way[axis] > 0 else -1
            if self._solid(tuple(cell)):
                return tuple(cell), before
        return None

    def _solid(self, cell):
        return cell[1] < SURFACE or cell in self.blocks
