"""A fishing pond, written from docs/world-protocol.md alone. It imports nothing from agentd.

Run it as `python page_world.py ENDPOINT [JSON]`. The map in JSON replaces keys of the reply to `hello`.
"""

import json
import random
import sys

import msgpack
import numpy as np
import zmq

HEIGHT, WIDTH = 96, 128
FISH = ["perch", "eel"]
HELLO = {
    "version": 1,
    "name": "pond",
    "tasks": ["angling", "rowing"],
    "observations": ["pov", "inventory", "bite", "ripples"],
    "actions": ["reel", "bait", "cook"],
    "items": ["worm", "fly", *FISH, "supper"],
    "commands": {"bait": ["worm", "fly"], "cook": FISH},
    "frame": [HEIGHT, WIDTH],
    "revision": 1,
    "by_task": {"rowing": {"observations": ["pov", "distance"], "actions": ["row"], "commands": {}}},
}


class RefusedError(Exception):
    """Its arguments are an error code and a message."""


def packed(array):
    return {"dtype": str(array.dtype), "shape": list(array.shape), "data": array.tobytes()}


class Episode:
    """Bait the hook, wait for the bite, and reel: a worm catches a perch, and a fly an eel. Or row across."""

    def __init__(self, name, seed, task, hello):
        self.name, self.seed, self.hello = name, seed, hello
        self.task = {"max_ticks": 400, "inventory": {"worm": 5, "fly": 2}, **task}
        self.inventory = dict(self.task["inventory"])
        self.random = random.Random(f"{seed} {hello.get('revision')}")
        self.tick = self.distance = 0
        self.hooked = self.bite_at = None

    def biting(self):
        return self.hooked is not None and self.tick >= self.bite_at

    def take(self, item):
        if not self.inventory.get(item):
            return False
        self.inventory[item] -= 1
        return True

    def give(self, item):
        self.inventory[item] = self.inventory.get(item, 0) + 1

    def step(self, action):
        reward = 0.0
        if action.get("reel") and self.hooked:
            if self.biting():
                self.give(self.hooked)
                reward = 1.0
            self.hooked = None
        if not self.hooked and self.take(action.get("bait")):
            self.hooked = "perch" if action["bait"] == "worm" else "eel"
            self.bite_at = self.tick + self.random.randint(3, 30)
        if self.take(action.get("cook")):
            self.give("supper")
        self.distance += bool(action.get("row"))
        self.tick += 1
        return reward

    def frame(self):
        frame = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        frame[:40], frame[40:] = (170, 210, 250), (20, 70, 140)
        frame[8:20, 8 + self.distance : 20 + self.distance] = (255, 220, 0)
        if self.hooked:
            top = 70 if self.biting() else 50
            frame[top : top + 8, 60:68] = (230, 30, 30)
        return frame

    def declared(self, key):
        return self.hello.get("by_task", {}).get(self.task["name"], {}).get(key, self.hello[key])

    def state(self):
        everything = {
            "pov": packed(self.frame()),
            "inventory": dict(self.inventory),
            "bite": self.biting(),
            "ripples": packed(np.array([self.tick % 4, self.biting()], np.float32)),
            "distance": self.distance,
        }
        state = {"tick": self.tick, "obs": {key: everything[key] for key in self.declared("observations")}}
        if self.distance >= 20:
            return {**state, "done": True, "reason": "far bank"}
        if self.tick >= self.task["max_ticks"]:
            return {**state, "done": True, "reason": "time limit"}
        return {**state, "done": False}


class Pond:
    def __init__(self, hello):
        self.declaration = hello
        self.episode = self.last_reset = self.last_step = None
        self.used = set()

    def hello(self, request):
        if request["version"] != 1:
            raise RefusedError("unsupported", "the pond speaks version 1")
        return self.declaration

    def reset(self, request):
        name, task = request["episode"], request["task"]
        if self.episode and name == self.episode.name:
            return self.last_reset
        if name in self.used:
            raise RefusedError("stale", "that episode is over")
        if task["name"] not in self.declaration["tasks"]:
            raise RefusedError("unsupported", f"no task {task['name']}")
        print("reset", task["name"], flush=True)
        self.used.add(name)
        self.episode, self.last_step = Episode(name, request["seed"], task, self.declaration), None
        self.last_reset = self.observe(request)
        return self.last_reset

    def observe(self, _request):
        episode = self.episode
        if not episode:
            raise RefusedError("lost", "no episode")
        return {"episode": episode.name, "seed": episode.seed, "task": episode.task, **episode.state()}

    def step(self, request):
        episode, tick, action = self.episode, request["tick"], request["action"]
        if not episode or request["episode"] != episode.name:
            raise RefusedError("lost", "no such episode")
        if self.last_step and tick == episode.tick - 1:
            if action != self.last_step[0]:
                raise RefusedError("conflict", "that tick had another action")
            return self.last_step[1]
        if tick != episode.tick or episode.state()["done"]:
            raise RefusedError("stale", f"the tick is {episode.tick}")
        if unknown := set(action) - set(episode.declared("actions")):
            raise RefusedError("unsupported", f"no action {sorted(unknown)}")
        reward = episode.step(action)
        self.last_step = action, {"reward": reward, **episode.state()}
        return self.last_step[1]

    def answer(self, request):
        try:
            if request.get("op") not in {"hello", "reset", "observe", "step"}:
                raise RefusedError("bad_request", "no such op")
            reply = {"ok": True, **getattr(self, request["op"])(request)}
        except RefusedError as refusal:
            reply = {"ok": False, "error": dict(zip(("code", "message"), refusal.args, strict=True))}
        return {**reply, "seq": request["seq"]}


def serve(pond, endpoint):
    socket = zmq.Context().socket(zmq.REP)
    socket.bind(endpoint)
    print("ready", flush=True)
    while True:
        socket.send(msgpack.packb(pond.answer(msgpack.unpackb(socket.recv()))))


if __name__ == "__main__":
    serve(Pond(HELLO | json.loads(sys.argv[2] if sys.argv[2:] else "{}")), sys.argv[1])
