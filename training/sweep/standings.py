"""How each config stands, who is weeded out, and the order at the end."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal, TypeAlias

import msgspec

from agentd.training.evaluation.summary import bootstrap_mean

Status: TypeAlias = Literal[
    "training", "finished", "out of budget", "failed", "fell behind", "crashed", "invalid"
]


class Standing(msgspec.Struct, kw_only=True):
    config: str
    status: Status = "training"
    score: float | None = None
    """The gate's mean measure after its last round."""
    lessons: int = 0
    rounds: int = 0
    minutes: float = 0.0
    reason: str = ""


def laggards(scores: Mapping[str, Sequence[float]], keep: float) -> list[str]:
    """Those outside the best share `keep` that the leader beats by more than chance, seed for seed."""
    order = sorted(scores, key=lambda name: -fmean(scores[name]))
    kept = order[: max(1, math.ceil(keep * len(order)))]
    return [
        name
        for name in order[len(kept) :]
        if fmean(scores[name]) < fmean(scores[kept[-1]])
        and bootstrap_mean([a - b for a, b in zip(scores[name], scores[order[0]], strict=True)]).high < 0
    ]


def ranked(standings: Sequence[Standing]) -> list[Standing]:
    """Those that lasted, then those weeded out, then the broken; each by score, lessons and speed."""

    def place(standing: Standing) -> tuple[float, ...]:
        broken, weeded = (
            standing.status in ("crashed", "invalid"),
            standing.status in ("failed", "fell behind"),
        )
        score = -math.inf if standing.score is None else standing.score
        return broken, weeded, -score, -standing.lessons, standing.minutes

    return sorted(standings, key=place)
