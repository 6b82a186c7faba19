"""A building world written from the protocol's description alone. It imports nothing of agentd."""

import struct
import threading
from contextlib import contextmanager
from itertools import product

import msgpack
import zmq


class PlainWorld:
    def __init__(self, place_depth=4, task="build"):
        self.place_depth, self.task_name = place_depth, task
        self.episode = None
        self.blocks = {}

    def answer(self, request):
        if request["op"] == "hello":
            keys = {
                "tasks": [self.task_name],
                "observations": ["grid", "palette", "pose"],
                "actions": ["build", "block"],
            }
            return {"ok": True, "version": 1, "name": "plain", "place_depth": self.place_depth, **keys}
        if request["op"] == "reset" and request["episode"] != self.episode:
            self.episode, self.seed, self.task = request["episode"], request["seed"], request["task"]
            self.blocks, self.pose, self.tick, self.left = {}, [0, 0, 0, 0], 0, False
        if self.episode is None:
            return {"ok": False, "error": {"code": "lost", "message": "no episode"}}
        if request["op"] != "step":
            facts = {"episode": self.episode, "seed": self.seed, "task": self.task, "tick": self.tick}
            return {"ok": True, "obs": self.whole(), "done": False, **facts}
        if request["tick"] == self.tick:
            self.changes = self.act(request["action"].get("build"), request["action"].get("block"))
            self.tick += 1
        obs = {"pose": self.pose, "changes": self.changes}
        return {"ok": True, "tick": self.tick, "obs": obs, "reward": 0, "done": self.left, "reason": "left"}

    def whole(self):
        palette = ["air", *sorted(set(self.blocks.values()), reverse=True)]
        cells = [
            palette.index(self.blocks.get(cell, "air")) for cell in product(*map(range, self.task["size"]))
        ]
        grid = {"dtype": "uint16", "shape": self.task["size"], "data": struct.pack(f"<{len(cells)}H", *cells)}
        return {"grid": grid, "palette": palette, "pose": self.pose}

    def act(self, verb, block):
        x, y, z, facing = self.pose
        x, z = x + [0, -1, 0, 1][facing], z + [1, 0, -1, 0][facing]
        on_top = max([level + 1 for level in range(y + 1) if (x, level, z) in self.blocks], default=0)
        size_x, size_y, size_z = self.task["size"]
        within = 0 <= x < size_x and 0 <= z < size_z
        assert verb in (None, "left", "right", "forward", "place")
        if verb in ("left", "right"):
            self.pose[3] = (facing + (1 if verb == "right" else -1)) % 4
        if verb == "forward" and not {(x, y + 1, z), (x, y + 2, z)} & self.blocks.keys():
            self.pose, self.left = [x, on_top, z, facing], not within
        in_depth = y - max(on_top - 1, 0) <= self.place_depth
        if verb == "place" and within and on_top <= min(y, size_y - 1) and in_depth:
            self.blocks[x, on_top, z] = block
            return [[x, on_top, z, block]]
        return []


@contextmanager
def listening(world):
    """Serve on a REP socket from a thread, and give the endpoint."""
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            if socket.poll(50):
                request = msgpack.unpackb(socket.recv())
                socket.send(msgpack.packb(world.answer(request) | {"seq": request.get("seq")}))

    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.linger = 0
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield f"tcp://127.0.0.1:{port}"
        finally:
            stop.set()
            thread.join()
