"""Loading and ticking trees, small and of 5,000 nodes."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from timeit import repeat

from agentd.models.provider import Models
from agentd.skills.agent import Agent
from agentd.trees.loader import load_tree
from agentd.trees.tree import Tree
from agentd.worlds.protocol import Capabilities, State
from benchmarks.figure import Figure

TICKS = 200
GUARD = "  - {act: {jump: 1}, if: {has: dirt}}\n"
GUARDED = "tree:\n  memory: false\n  selector:\n{}  - {{wait: forever}}\n"
LONG_PLAN = (
    "tree:\n"
    + "- {name: A step, act: {forward: 1, ticks: 2}, if: {invert: {has: dirt}}, timeout: 9}\n" * 1000
)


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        small, plan, reactive = (Path(folder, f"{name}.yaml") for name in ("small", "plan", "reactive"))
        small.write_text(GUARDED.format(GUARD * 8))
        plan.write_text(LONG_PLAN)
        reactive.write_text(GUARDED.format(GUARD * 1666))
        return [
            Figure("`agentd check craft_pickaxe.yaml`", _check_s("craft_pickaxe.yaml"), "s"),
            Figure("`agentd check`, 5,000 nodes", _check_s(plan), "s"),
            Figure("`load_tree`, 5,000 nodes", min(repeat(lambda: load_tree(plan), number=1, repeat=3)), "s"),
            Figure("A tick of 26 nodes without memory", _tick_us(small), "us"),
            Figure("A tick of a plan of 5,000 nodes", _tick_us(plan), "us"),
            Figure("A tick of 5,000 nodes without memory", _tick_us(reactive), "us"),
        ]


def _check_s(tree: Path | str) -> float:
    command = [sys.executable, "-m", "agentd.cli", "check", str(tree)]
    return min(repeat(lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=3))


def _tick_us(path: Path) -> float:
    spec = load_tree(path)
    world = Capabilities(version=1, name="none", tasks=[], observations=[], actions=[])
    tree = Tree(spec, Agent(State(seed=0, task=spec.task, tick=0, obs={}), world, Models()))
    return min(repeat(tree.tick, timer=time.process_time, number=TICKS, repeat=5)) / TICKS * 1e6


if __name__ == "__main__":
    print(*measure(), sep="\n")
