"""Writing and reading replay logs: 100,000 ticks, or with `--full` a million.

The long log repeats the frames and actions of 2,000 random ticks in the simulator's forest, with a
decision on every fourth tick.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace

from agentd.models.provider import Models
from agentd.runtime.events import EpisodeEnded, Event, Ticked
from agentd.runtime.loop import play
from agentd.runtime.replay.recorder import Recorder
from agentd.trees.loader import load_tree
from agentd.worlds.sim.world import Simulator
from benchmarks.figure import Figure

PLAYED = 2000
DECISION = {"aimed": False, "trunk_column": 31, "scores": {f"move {n}": n / 7 for n in range(8)}}
# The peak that the system keeps for a child starts at its parent's, so the command reports its own.
WITH_PEAK = (
    "import sys; from agentd.cli.main import main; status = main();"
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
)


def measure(ticks: int = 100_000) -> list[Figure]:
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, AGENTD_HOME=home):
        Path(home, "tree.yaml").write_text(f"task: forest\ntree: {{random_actions: {PLAYED}}}")
        events: list[Event] = []
        recorder = Recorder("benchmark")
        play(load_tree(Path(home, "tree.yaml")), Simulator(), 3_000_000, Models(), [recorder, events.append])
        short = str(recorder.path)
        started = time.process_time()
        _record_long(recorder, events, ticks)
        cost = (time.process_time() - started) / ticks * 1e6
        size = f"{ticks:,} ticks"
        assert recorder.path
        figures = [
            Figure("Logging, CPU time on both threads", cost, "us/tick"),
            Figure("Log size", recorder.path.stat().st_size / ticks, "bytes/tick"),
        ]
        for name, arguments in {
            f"`replay verify`, {PLAYED:,} ticks": ["verify", short],
            f"`replay show`, {size}": ["show"],
            f"`replay view`, {size}": ["view", "latest", "out.html"],
            f"`replay export` as GIF, {size}": ["export", "latest", "out.gif"],
            f"`replay export` as JSON Lines, {size}": ["export", "latest", os.devnull, "--format", "jsonl"],
        }.items():
            figures += _command(name, arguments, home)
        return figures


def measure_full() -> list[Figure]:
    return measure(1_000_000)


def _record_long(recorder: Recorder, events: list[Event], ticks: int) -> None:
    start, tree, *played, end = events
    assert isinstance(end, EpisodeEnded)
    recorder(start)
    recorder(tree)
    for tick in range(ticks):
        event = played[tick % (len(played) - 1)]
        assert isinstance(event, Ticked)
        recorder(replace(event, state=replace(event.state, tick=tick), decision={} if tick % 4 else DECISION))
    recorder(EpisodeEnded(replace(end.result, ticks=ticks)))
    recorder.close(60)


def _command(name: str, arguments: list[str], folder: str) -> list[Figure]:
    started = time.perf_counter()
    command = [sys.executable, "-c", WITH_PEAK, "replay", *arguments]
    kilobytes = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout.split()[-1]
    return [
        Figure(name, time.perf_counter() - started, "s"),
        Figure(f"{name}: memory", int(kilobytes) / 1e3, "MB"),
    ]


if __name__ == "__main__":
    print(*(measure_full() if "--full" in sys.argv else measure()), sep="\n")
