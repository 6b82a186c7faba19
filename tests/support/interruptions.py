"""Kills, restarts and reloads a daemon at random ticks of each shipped tree, and checks its work.

All 200: python -m support.interruptions 200 FIRST_SEED, with `tests` on PYTHONPATH.
"""

import itertools
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.trees.document import SHIPPED
from agentd.trees.loader import load_tree
from agentd.worlds.building.site import ObservedSite
from agentd.worlds.sim.world import Simulator
from support.building import blocks_of
from support.processes import Processes, status_when
from support.serving import served

JOBS = (
    ("craft_pickaxe.yaml", {}),
    ("stone_pickaxe.yaml", {}),
    ("iron_pickaxe.yaml", {}),
    ("chop_trees.yaml", {}),
    ("gather_and_build.yaml", {}),
    ("build_floor_plan.yaml", {}),
    *(("build.yaml", {"blueprint": f"{name}.yaml"}) for name in ("hut", "house", "courtyard", "sky_gate")),
)
RUN_UP_TICKS = 5


class Outcome(NamedTuple):
    job: str
    seed: int
    reason: str
    met_goal: bool
    resets: int
    blocks_removed: int
    slowdown: float


class Watched(Simulator):
    """Counts resets, and remembers each block that was taken off a building site."""

    def __init__(self):
        super().__init__()
        self.resets = 0

    def reset(self, seed, task):
        self.resets += 1
        self._site, self._removed = ObservedSite(), set()
        return self._watch(super().reset(seed, task))

    def step(self, action):
        return self._watch(super().step(action))

    def finished_blocks_removed(self):
        return len(self._removed & blocks_of(self._site.grid, self._site.palette.names).items())

    def _watch(self, state):
        site = self._site
        site.update(state.obs)
        self._removed |= {(tuple(cell), site.palette.names[block]) for *cell, block in site.changed or ()}
        return state


def disturb(processes, world, endpoint, tree, params, seed, undisturbed_ticks):
    """One trial. Each interruption comes while the daemon is running flat out."""
    dice, client, resets = random.Random(seed), processes.client(), world.resets
    options = ["--world", endpoint, "--seed", seed, "--on-finish", "wait", "--paused"]
    options += [word for key, value in params.items() for word in ("--set", f"{key}={value}")]

    def start():
        daemon = processes.daemon(SHIPPED / tree, *options)
        status_when(client, lambda status: status.pid == daemon.pid and status.episodes)
        return daemon

    daemon = start()
    ticks = sorted(dice.randrange(undisturbed_ticks) for _ in range(3))
    for tick, harm in zip(ticks, dice.sample(["kill", "restart", "reload"], 3), strict=True):
        status = client.pause()
        if status.state != "waiting" and tick - RUN_UP_TICKS > status.tick:
            client.step(tick - RUN_UP_TICKS - status.tick)
        client.resume()
        time.sleep(dice.uniform(0, 0.002))
        if harm == "reload":
            client.load(load_tree(tree, params))
        else:
            daemon.send_signal(signal.SIGKILL if harm == "kill" else signal.SIGTERM)
            daemon.wait(60)
            daemon = start()
    client.resume()
    result = status_when(client, lambda status: status.state == "waiting").result
    client.stop()
    daemon.result()
    return Outcome(
        " ".join([tree, *params.values()]),
        seed,
        result.reason,
        result.status == "success",
        world.resets - resets,
        world.finished_blocks_removed(),
        result.ticks / undisturbed_ticks,
    )


def trials(processes, jobs, first_seed):
    """A seed on which the tree fails undisturbed says nothing about restarts, so it is passed over."""
    seeds, models, reference = itertools.count(first_seed), Models(), Simulator()
    with served(world := Watched()) as endpoint:
        for tree, params in jobs:
            results = (play(load_tree(tree, params), reference, seed, models) for seed in seeds)
            undisturbed = next(result for result in results if result.status == "success")
            yield disturb(processes, world, endpoint, tree, params, undisturbed.seed, undisturbed.ticks)


def summary(outcomes):
    return (
        f"{sum(each.met_goal for each in outcomes)} of {len(outcomes)} met the goal, "
        f"{sum(each.resets - 1 for each in outcomes)} resets, "
        f"{sum(each.blocks_removed for each in outcomes)} finished blocks removed, "
        f"{statistics.median(each.slowdown for each in outcomes):.2f} times the ticks in the median"
    )


if __name__ == "__main__":
    count, first = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder, closing(Processes(Path(folder))) as started:
        os.environ["AGENTD_HOME"] = folder
        done = []
        for outcome in trials(started, itertools.islice(itertools.cycle(JOBS), count), first):
            print(outcome, flush=True)
            done.append(outcome)
    for job in dict.fromkeys(each.job for each in done):
        print(f"{job}: {summary([each for each in done if each.job == job])}")
    print(f"All: {summary(done)}")
