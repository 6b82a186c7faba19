"""Plays a daemon against a world through seeded faults, and checks what must survive them.

All 200: python -m support.chaos 200, with `tests` on PYTHONPATH.
"""

import itertools
import json
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import msgpack
import zmq

from agentd.runtime.replay.reader import Log
from support.processes import Processes, status_when
from support.serving import wait_for

STEP_TIMEOUT_S = 0.2
REPLY_FAULTS = ("drop reply", "repeat reply", "late reply", "garble reply", "drop request", "repeat request")
PROCESS_FAULTS = tuple(
    f"{harm} {side}" for side in ("world", "daemon") for harm in ("kill", "freeze", "restart")
)

# No two decisions are alike, so the world's journal shows any that was applied twice or skipped.
PLUGIN = """
import itertools, os
from agentd.skills.registry import skill

@skill()
def count(agent):
    for number in itertools.count():
        yield {"camera": [os.getpid(), number]}
"""


class Meddler(threading.Thread):
    """A proxy between the daemon and its world, which does `fault` to the next message."""

    def __init__(self, front, back, dice):
        super().__init__(daemon=True)
        self.fault = None
        self._front, self._back, self._dice = front, back, dice
        self._stopping = False
        self._held = []
        self.start()

    def run(self):
        with (
            zmq.Context() as context,
            context.socket(zmq.ROUTER) as front,
            context.socket(zmq.DEALER) as back,
        ):
            front.linger = back.linger = 0
            back.reconnect_ivl, back.sndhwm = 10, 0
            front.bind(self._front)
            back.connect(self._back)
            while not self._stopping:
                for ready in zmq.select([front, back], [], [], 0.01)[0]:
                    kind, onward = ("request", back) if ready is front else ("reply", front)
                    for frames in self._meddle(kind, ready.recv_multipart()):
                        onward.send_multipart(frames)
                while self._held and self._held[0][0] < time.monotonic():
                    front.send_multipart(self._held.pop(0)[1])

    def close(self):
        self._stopping = True
        self.join()

    def _meddle(self, kind, frames):
        if not (self.fault and self.fault.endswith(kind)):
            return [frames]
        harm, self.fault = self.fault.split()[0], None
        if harm == "late":
            self._held.append((time.monotonic() + self._dice.uniform(0.1, 2) * STEP_TIMEOUT_S, frames))
        if harm == "garble":
            return [[*frames[:-1], self._garbled(frames[-1])]]
        return [frames] * 3 if harm == "repeat" else []

    def _garbled(self, body):
        reply = msgpack.unpackb(body)
        wrong = [
            [reply],
            {**reply, "tick": -1},
            {**reply, "obs": 7},
            {**reply, "seq": 10**9},
            {**reply, "obs": {}},
        ]
        return self._dice.choice([body[:100], self._dice.randbytes(64), b"", *map(msgpack.packb, wrong)])


class Trial:
    def __init__(self, processes, seed):
        self._processes, self._dice = processes, random.Random(seed)
        folder = processes.folder
        self._journal, self._plugin = folder / "journal", folder / "count.py"
        self._plugin.write_text(PLUGIN)
        self._front, self._back = f"ipc://{folder}/front", f"ipc://{folder}/back"
        self._tree = processes.tree("tree: count")
        self._client = processes.client()
        self._running = {"world": self._start("world"), "daemon": self._start("daemon")}

    def run(self, count):
        """Every kind of fault comes equally often, and play must go on after each."""
        faults = list(itertools.islice(itertools.cycle(REPLY_FAULTS + PROCESS_FAULTS), count))
        self._dice.shuffle(faults)
        with closing(Meddler(self._front, self._back, self._dice)) as meddler:
            self._await_progress()
            for fault in faults:
                time.sleep(self._dice.uniform(0, 0.05))
                if fault in REPLY_FAULTS:
                    meddler.fault = fault
                    wait_for(lambda: meddler.fault is None)
                else:
                    self._harm(*fault.split())
                self._await_progress()
            self._client.stop()
            self._running["daemon"].result()
        self._check_journal(episodes=1 + faults.count("kill world") + faults.count("restart world"))
        return Counter(faults)

    def _start(self, side):
        if side == "world":
            return self._processes.world(
                self._back, step_timeout_s=STEP_TIMEOUT_S, journal=str(self._journal)
            )
        options = ("--world", self._front, "--plugin", self._plugin, "--on-finish", "wait", "--rate", 300)
        return self._processes.daemon(self._tree, *options)

    def _harm(self, harm, side):
        process = self._running[side]
        process.send_signal(
            {"kill": signal.SIGKILL, "restart": signal.SIGTERM, "freeze": signal.SIGSTOP}[harm]
        )
        if harm == "freeze":
            time.sleep(self._dice.uniform(0.5, 3) * STEP_TIMEOUT_S)
            process.send_signal(signal.SIGCONT)
        else:
            process.wait(60)
            self._running[side] = self._start(side)

    def _await_progress(self):
        applied = self._journal.stat().st_size if self._journal.exists() else 0
        status_when(self._client, lambda status: status.state == "running" and self._has_grown(applied))

    def _has_grown(self, size):
        return self._journal.stat().st_size > size + 300

    def _check_journal(self, episodes):
        decisions = defaultdict(list)
        for episode, _, action in map(json.loads, self._journal.read_text().splitlines()):
            pid, number = action["camera"]
            decisions[episode, pid].append(number)
        for numbers in decisions.values():
            assert numbers == list(range(len(numbers))), "an action was doubled or lost"
        assert len({episode for episode, _ in decisions}) == episodes, (
            "an episode that still existed was left"
        )


def run_trial(processes, home, faults, seed):
    done = Trial(processes, seed).run(faults)
    logs = list(home.glob("logs/**/*.mcap"))
    assert logs and all(list(Log(path).read()) for path in logs)
    return done, len(logs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Processes(Path(folder))) as started:
        os.environ["AGENTD_HOME"] = folder
        counts, readable = run_trial(
            started, Path(folder), int(sys.argv[1]), seed=int((sys.argv[2:] or [0])[0])
        )
        print(f"{counts.total()} faults, no hang, no doubled action, {readable} logs read: {dict(counts)}")
