"""A MineRL mission, played in the simulator, whose inventory is already late as the game's is."""

import json
import struct
from collections import Counter
from functools import cache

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

simulator = cache(Simulator)


class MineRLMission:
    def __init__(self, mission, seed):
        self.name = mission.findtext("{*}About/{*}Summary")
        self.seed = seed
        self.steps = []
        """The commands of each step, as they arrived."""
        self.done = False
        self._reports_inventory = mission.find(".//{*}ObservationFromFullInventory") is not None
        self._pressed = dict.fromkeys(KEYS, 0)
        self._server_is_due = False
        inventory = Counter()
        for item in mission.iterfind(".//{*}InventoryObject"):
            inventory[item.get("type")] += int(item.get("quantity"))
        ticks = int(float(mission.find(".//{*}ServerQuitFromTimeUp").get("timeLimitMs"))) // 50
        task = Task("forest" if "Treechop" in self.name else "survival", ticks, dict(inventory))
        self.state = simulator().reset(seed, task)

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
        self.state = simulator().step(self._pressed | once)
        self.done = self.state.done
        return [self._frame(), struct.pack("!dbb", self.state.reward, self.done, 1), self._json()]

    def step_server(self):
        self._server_is_due = False
        return []

    def _frame(self):
        return self.state.obs["pov"][::-1].tobytes()

    def _json(self):
        (x, y, z), yaw, pitch = (self.state.debug[key] for key in ("position", "yaw", "pitch"))
        report = {"xpos": x, "ypos": y, "zpos": z, "yaw": yaw, "pitch": pitch}
        if self._reports_inventory:
            stacks = [
                {"type": item, "metadata": 0, "quantity": min(left, 64)}
                for item, count in self.state.obs["inventory"].items()
                for left in range(count, 0, -64)
            ]
            empty = [{"type": "air", "metadata": 0, "quantity": 0}] * (SLOTS - len(stacks))
            held = self.state.obs["equipped"]
            in_hand = {"type": "dirt" if held == "other" else held, "metadata": 0, "quantity": 1}
            hand = {} if held == "air" else {**in_hand, "currentDamage": 0, "maxDamage": -1}
            report |= {"inventory": stacks + empty, "equipped_items": {"mainhand": hand}}
        return json.dumps(report).encode()
