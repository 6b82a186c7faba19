"""When a candidate's play is worse beyond noise, and when enough has been played to say that it is not."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple, TypeAlias

from agentd.runtime.events import Result

Finding: TypeAlias = Literal["worse", "unsure", "fine"]
Pairs: TypeAlias = Sequence[tuple[Result, Result]]
"""For each seed, the candidate's episode and that of the version in use."""

SEED_COUNTS = (10, 20, 40, 80)
"""How many seeds have been played each time that the rule is asked."""
FEWEST_TO_PASS = 20
Z_WORSE = 2.75
"""High, because a gate asks of several trees, measures and seed counts, and one alarm refuses."""
Z_FINE = 2.0
SPEED = "ticks to success"


class Scale(NamedTuple):
    small: float
    """A mean loss up to this does not count, however sure it is."""
    large: float
    """Play goes on until a loss of this size is ruled out."""


SUCCESS_SCALE = Scale(0.0, 0.2)
SPEED_SCALE = Scale(math.log(1.25), math.log(1.4))
MEASURE_SCALE = Scale(0.005, 0.1)
"""As shares of the mean of the version in use."""


def assess(pairs: Pairs, measure: str, last: bool) -> Finding:
    """`last` means that there are no more seeds, so the answer cannot be `unsure`."""
    losses, scale = _losses(pairs, measure)
    total, squares = sum(losses), sum(loss**2 for loss in losses)
    # Between equals each loss might as well have been a gain, which makes `squares` the total's variance.
    if total > scale.small * len(losses) and total >= Z_WORSE * math.sqrt(squares):
        return "worse"
    if last:
        # A handful of seeds can prove nothing, and must not let a collapse through for that.
        return "worse" if total > 0 and total >= 2 * scale.large * len(pairs) else "fine"
    if len(pairs) < FEWEST_TO_PASS:
        return "unsure"
    if not losses:
        return "fine"
    spread = math.sqrt(max(0.0, squares - total**2 / len(losses)))
    return "fine" if total + Z_FINE * spread <= scale.large * len(losses) else "unsure"


def value_of(result: Result, measure: str) -> float:
    if measure == "success":
        return float(result.status == "success")
    value = result.details.get(measure, result.inventory.get(measure, 0))
    return float(value) if isinstance(value, int | float) else 0.0


def means(pairs: Pairs, measure: str) -> tuple[float, float]:
    """The candidate's and the other's. Those of ticks are geometric, and on the seeds that both solved."""
    values = _values(pairs, measure)
    if not values:
        return 0.0, 0.0
    ours, theirs = map(fmean, zip(*values, strict=True))
    return (math.exp(-ours), math.exp(-theirs)) if measure == SPEED else (ours, theirs)


def _values(pairs: Pairs, measure: str) -> list[tuple[float, float]]:
    """Higher is better."""
    if measure != SPEED:
        return [(value_of(ours, measure), value_of(theirs, measure)) for ours, theirs in pairs]
    solved = [(ours, theirs) for ours, theirs in pairs if ours.status == theirs.status == "success"]
    return [(-math.log(max(1, ours.ticks)), -math.log(max(1, theirs.ticks))) for ours, theirs in solved]


def _losses(pairs: Pairs, measure: str) -> tuple[list[float], Scale]:
    values = _values(pairs, measure)
    losses = [theirs - ours for ours, theirs in values]
    if measure in ("success", SPEED):
        return losses, SPEED_SCALE if measure == SPEED else SUCCESS_SCALE
    size = abs(fmean(theirs for _, theirs in values))
    return losses, Scale(*(share * size for share in MEASURE_SCALE))
