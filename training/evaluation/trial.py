"""What an evaluation plays: a tree, seeds, and one or more teams of model versions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from agentd.base.errors import InputError
from agentd.models.package import BadModel, Package
from agentd.models.store import Store, split_reference
from agentd.trees.checks import models_needed
from agentd.trees.spec import TreeSpec

MAX_SEEDS = 1_000_000


@dataclass(frozen=True)
class Entrant:
    version: str
    package: Package


Team: TypeAlias = dict[str, Entrant]


@dataclass(frozen=True, kw_only=True)
class Trial:
    spec: TreeSpec
    seeds: Sequence[int]
    teams: Sequence[Team]
    """Every team plays every seed."""
    worlds: Sequence[str] = ()
    """Endpoints. Without any, each worker has a simulator of its own."""
    keys: Path | None = None
    plugins: Mapping[str, str] = field(default_factory=dict)
    """The source of each plugin file, since a cluster's workers cannot read ours."""
    record: Path | None = None
    """Where episodes are written as demonstrations."""


def parse_seeds(text: str) -> list[int]:
    """`0:100` is 0 to 99. Ranges and single seeds may be joined with commas."""
    seeds: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,18})\s*(?::\s*([0-9]{1,18})\s*)?", part)
        if not match:
            raise InputError(
                f"seeds {text!r}: expected FIRST:END, such as 0:100, or a list such as 3,7,20:30"
            )
        span = range(int(match[1]), int(match[2] or int(match[1]) + 1))
        if not span:
            raise InputError(
                f"seeds {part.strip()!r} is empty: the end must be above the first, and is left out"
            )
        if len(seeds) + len(span) > MAX_SEEDS:
            raise InputError(f"seeds {text!r}: more than {MAX_SEEDS:,}")
        seeds += span
    return list(dict.fromkeys(seeds))


def versions(team: Team) -> dict[str, str]:
    return {name: entrant.version for name, entrant in team.items()}


def label(models: Mapping[str, str]) -> str:
    return " ".join(f"{name}@{version}" for name, version in models.items())


def choose_teams(
    spec: TreeSpec, references: Iterable[str], store: Store, pins: Mapping[str, str] | None = None
) -> list[Team]:
    """Fix the versions now: `references` win, then `pins`, then the tree's pins, then the current ones.

    A reference is NAME@VERSION or a model's folder. Naming a model again adds a team.
    """
    chosen: dict[str, list[Entrant]] = {}
    for reference in references:
        entrant = _entrant(reference, store)
        chosen.setdefault(entrant.package.manifest.name, []).append(entrant)
    if len({len(entrants) for entrants in chosen.values()} - {1}) > 1:
        raise InputError("name each model once, or as many times as the other models that you compare")
    fixed = fixed_models(spec, chosen, store, pins)
    return [
        fixed | {name: entrants[number % len(entrants)] for name, entrants in chosen.items()}
        for number in range(max(map(len, chosen.values()), default=1))
    ]


def fixed_models(
    spec: TreeSpec, varied: Iterable[str], store: Store, pins: Mapping[str, str] | None = None
) -> Team:
    """The models that the tree uses beside the `varied` ones, which it must use too."""
    needed = sorted({*models_needed(spec), *spec.pins})
    if unused := set(varied).difference(needed):
        raise InputError(
            f"{spec.name} does not use a {min(unused)!r} model; it uses {', '.join(needed) or 'none'}"
        )
    pins = {**spec.pins, **(pins or {})}
    others = (name for name in needed if name not in varied)
    return {name: _entrant(f"{name}@{store.resolve(name, pins.get(name))}", store) for name in others}


def _entrant(reference: str, store: Store) -> Entrant:
    try:
        if Path(reference).is_dir() and ("/" in reference or "@" not in reference):
            entrant = Entrant(reference, Package.read(Path(reference)))
        else:
            name, version = split_reference(reference)
            entrant = Entrant(version, store.read(name, version))
        entrant.package.tensors()
    except BadModel as error:
        raise BadModel(f"{reference}: {error}") from error
    return entrant
