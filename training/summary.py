"""What a set of episodes says: rates, causes and differences, with 95% intervals."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median

import msgspec
import numpy as np

from agentd.runtime.events import Result

Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations.
RESAMPLES = 2000
DURING = "ended_during"
"""The detail that names the leaf that was running when the world ended an episode."""


class Estimate(msgspec.Struct):
    value: float
    low: float
    high: float


class Reached(msgspec.Struct):
    share: float
    median_tick: float


class Difference(msgspec.Struct, kw_only=True):
    """These models minus the first ones, on the seeds that both played."""

    pairs: int
    gained: int
    """Seeds that only these models solved."""
    lost: int
    success_rate: Estimate
    ticks: Estimate | None
    """On the seeds that both solved."""


class Summary(msgspec.Struct, kw_only=True):
    models: dict[str, str]
    episodes: int
    """Played to the end. An attempt that a world's fault cut short is not one."""
    successes: int
    success_rate: Estimate
    median_ticks: float | None
    """Of the successful episodes."""
    failures: dict[str, int]
    causes: dict[str, int]
    """The same failures, split by what the agent was doing when the world ended the episode."""
    world_faults: dict[str, int]
    reached: dict[str, Reached]
    mean_inventory: dict[str, float]
    mean_details: dict[str, float]
    difference: Difference | None = None


def summarise(models: Mapping[str, str], results: Sequence[Result]) -> Summary:
    played = [result for result in results if not result.world_fault]
    solved = [result.ticks for result in played if result.status == "success"]
    failed = [result for result in played if result.status == "failure"]
    reached = {
        item: Reached(len(ticks) / len(played), median(ticks))
        for item, ticks in _gather(result.reached for result in played).items()
    }
    inventories = _gather(result.inventory for result in played)
    return Summary(
        models=dict(models),
        episodes=len(played),
        successes=len(solved),
        success_rate=wilson(len(solved), len(played)),
        median_ticks=median(solved) if solved else None,
        failures=_count(result.reason for result in failed),
        causes=_count(map(_cause, failed)),
        world_faults=_count(result.reason for result in results if result.world_fault),
        reached=dict(sorted(reached.items(), key=lambda entry: (entry[1].median_tick, entry[0]))),
        mean_inventory={
            item: sum(counts) / len(played) for item, counts in inventories.items() if any(counts)
        },
        mean_details={key: fmean(values) for key, values in _gather(r.details for r in played).items()},
    )


def compare(first: Iterable[Result], other: Iterable[Result]) -> Difference:
    by_seed = {result.seed: result for result in first if not result.world_fault}
    pairs = [(by_seed[b.seed], b) for b in other if b.seed in by_seed and not b.world_fault]
    outcomes = Counter((a.status, b.status) for a, b in pairs)
    gained, lost = outcomes["failure", "success"], outcomes["success", "failure"]
    slower = [b.ticks - a.ticks for a, b in pairs if a.status == b.status == "success"]
    return Difference(
        pairs=len(pairs),
        gained=gained,
        lost=lost,
        success_rate=paired_rates(gained, lost, len(pairs)),
        ticks=bootstrap_mean(slower) if len(slower) > 1 else None,
    )


def wilson(successes: int, episodes: int) -> Estimate:
    if not episodes:
        return Estimate(0.0, 0.0, 1.0)
    centre = (successes + Z**2 / 2) / (episodes + Z**2)
    half = Z * math.sqrt(successes * (episodes - successes) / episodes + Z**2 / 4) / (episodes + Z**2)
    rate = successes / episodes
    return Estimate(rate, min(rate, max(0.0, centre - half)), max(rate, min(1.0, centre + half)))


def paired_rates(gained: int, lost: int, pairs: int) -> Estimate:
    """Bonett and Price's interval, which stays honest when few or no pairs disagree."""
    up, down = (gained + 1) / (pairs + 2), (lost + 1) / (pairs + 2)
    half = Z * math.sqrt((up + down - (up - down) ** 2) / (pairs + 2))
    difference = (gained - lost) / pairs if pairs else 0.0
    return Estimate(difference, max(-1.0, up - down - half), min(1.0, up - down + half))


def bootstrap_mean(values: Sequence[float]) -> Estimate:
    random, sample = np.random.default_rng(0), np.array(values)
    means = [random.choice(sample, len(sample)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return Estimate(fmean(values), low, high)


def _gather(entries: Iterable[Mapping[str, object]]) -> dict[str, list[float]]:
    numbers = defaultdict(list)
    for entry in entries:
        for key, value in entry.items():
            if isinstance(value, int | float):
                numbers[key].append(value)
    return dict(sorted(numbers.items()))


def _cause(result: Result) -> str:
    return f"{result.reason}, during {result.details[DURING]}" if DURING in result.details else result.reason


def _count(reasons: Iterable[str]) -> dict[str, int]:
    """Most common first. Reasons that differ only in their numbers are one cause, with N for those."""
    alike = defaultdict(list)
    for reason in reasons:
        parts = re.split(r"(-?\b\d+(?:[.,]\d+)*\b)", reason)
        alike[tuple(parts[::2])].append(parts)
    counts = {}
    for group in alike.values():
        columns = zip(*group, strict=True)
        counts["".join(column[0] if len(set(column)) == 1 else "N" for column in columns)] = len(group)
    return dict(sorted(counts.items(), key=lambda cause: (-cause[1], cause[0])))
