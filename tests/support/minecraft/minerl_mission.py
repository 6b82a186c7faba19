"""A MineRL mission. The simulator plays it, but its delays and its endings are the mod's."""

import json
import struct
from collections import Counter, deque
from functools import cache

from msgspec.structs import replace

from agentd.worlds.protocol import Task
from agentd.worlds.sim.world import Simulator

KEYS = ("forward", "back", "left", "right", "jump", "sneak", "sprint", "attack")
VERBS = {
    "place": "place",
    "equip": "equip",
    "craft": "craft",
    "craftNearby": "nearbyCraft",
    "smeltNearby": "nearbySmelt",
}
SLOTS = 41
# The mod's quit handlers see an item at once. Inventory and reward take the way round by the server.
LAG = 2
# The server's clock runs while the first frame is drawn.
RESET_TICKS = 2
# A player drops everything on dying, and the mission goes on until the body has gone.
DYING_TICKS = 20

simulator = cache(Simulator)


class MineRLMission:
    def __init__(self, mission, seed):
        self.xml = mission
        self.name = mission.findtext("{*}About/{*}Summary")
        self.seed = seed
        self.steps = []
        """The commands of each step, as they arrived."""
        self.done = False
        self._reports_inventory = mission.find(".//{*}ObservationFromFullInventory") is not None
        self._pressed = dict.fromkeys(KEYS, 0)
        self._server_is_due = False
        self.start = [
            (e.get("type"), int(e.get("quantity"))) for e in mission.iterfind(".//{*}InventoryObject")
        ]
        inventory = Counter()
        for item, count in self.start:
            inventory[item] += count
        self._time_up = int(float(mission.find(".//{*}ServerQuitFromTimeUp").get("timeLimitMs"))) // 50
        self._quit_after_gaining = {
            item.get("type"): int(item.get("amount"))
            for handler in ("AgentQuitFromCraftingItem", "AgentQuitFromPossessingItem")
            for item in mission.iterfind(f".//{{*}}{handler}/{{*}}Item")
        }
        self._gained = Counter()
        self._ticks_dead = 0
        name = "forest" if "Treechop" in self.name else "survival"
        task = Task(name, 10**9, dict(inventory), options={"inventory_lag": 0})
        self.state = simulator().reset(seed, task)
        self._late = deque([self.state] * (LAG + 1), maxlen=LAG + 1)

    def peek(self):
        return [self._frame(), self._json(), bytes([self.done])]

    def step(self, commands):
        assert not self._server_is_due, "the game waits for <StepServer>"
        self._server_is_due = True
        self.steps.append(commands)
        once = {}
        for verb, _, value in (command.partition(" ") for command in commands):
            if verb in KEYS and value in ("0", "1"):  # Other words are ignored, and the key stays as it was.
                self._pressed[verb] = int(value)
            elif verb == "camera":
                once[verb] = [float(angle) for angle in value.split()]
            elif verb in VERBS:
                once[VERBS[verb]] = value
        before = self.state
        if before.done:
            self.state = replace(before, reward=0, obs=before.obs | {"inventory": {}, "equipped": "air"})
        else:
            self.state = simulator().step(self._pressed | once)
        self._ticks_dead += self.state.done
        self._late.append(self.state)
        self._gained += Counter(self.state.obs["inventory"]) - Counter(before.obs["inventory"])
        self.done = (
            self.done
            or self._ticks_dead > DYING_TICKS
            or RESET_TICKS + len(self.steps) >= self._time_up
            or any(self._gained[item] >= count for item, count in self._quit_after_gaining.items())
        )
        return [self._frame(), struct.pack("!dbb", self._late[0].reward, self.done, 1), self._json()]

    def step_server(self):
        self._server_is_due = False
        return []

    def _frame(self):
        return self.state.obs["pov"][::-1].tobytes()

    def _json(self):
        (x, y, z), yaw, pitch = (self.state.debug[key] for key in ("position", "yaw", "pitch"))
        report = {"xpos": x, "ypos": y, "zpos": z, "yaw": yaw, "pitch": pitch}
        if self._ticks_dead == 1:
            harm = {"damage_type": "fall", "damage_pitch": float("nan")}  # The mod does write NaN there.
            report |= {"living_death_event_fired": True, "damage_source": harm}
        if self._reports_inventory:
            stacks = [
                {"type": item, "metadata": 0, "quantity": min(left, 64)}
                for item, count in self._late[0].obs["inventory"].items()
                for left in range(count, 0, -64)
            ]
            empty = [{"type": "air", "metadata": 0, "quantity": 0}] * (SLOTS - len(stacks))
            held = self._late[0].obs["equipped"]
            in_hand = {"type": "dirt" if held == "other" else held, "metadata": 0, "quantity": 1}
            hand = {} if held == "air" else {**in_hand, "currentDamage": 0, "maxDamage": -1}
            report |= {"inventory": stacks + empty, "equipped_items": {"mainhand": hand}}
        return json.dumps(report).encode()
