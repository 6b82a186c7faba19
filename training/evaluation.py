"""Plays a tree on many seeds with fixed model versions, in a folder from which it can carry on after a kill.

evaluation.json  what is being played
episodes.jsonl   a row per episode, written as it ends
episodes.csv     the same rows, in order, for spreadsheets
"""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from agentd.base.errors import InputError, UnreachableError
from agentd.base.files import digest, has_content
from agentd.models.package import ModelVersion, Package, checking
from agentd.models.store import Store, split_reference
from agentd.training.episodes import EpisodeKey, Evaluation, ModelSet, RecordedResult, Scheduler
from agentd.training.folders import FolderKind, Journal, csv_text
from agentd.training.workers import Workers
from agentd.trees.checks import models_needed
from agentd.trees.spec import TreeSpec

MAX_SEEDS = 1_000_000
EPISODES = "episodes.jsonl"


class EpisodeRow(RecordedResult, kw_only=True):
    model_set: int = msgspec.field(name="team")
    models: dict[str, str]
    world: str

    @property
    def key(self) -> EpisodeKey:
        return EpisodeKey(self.model_set, self.seed)


class _Identity(msgspec.Struct, kw_only=True):
    """Rows are only ever added to a folder of the same identity."""

    format: int = 1
    tree: str
    models: list[dict[str, str]]
    weights: str
    plugins: str
    world: str


EVALUATION_FOLDER = FolderKind(
    state_file="evaluation.json",
    state=_Identity,
    journal=EPISODES,
    journal_key="team",
    files=("episodes.csv", "summary.json"),
)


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


def versions(model_set: ModelSet) -> dict[str, str]:
    return {name: one.version for name, one in model_set.items()}


def label(models: Mapping[str, str]) -> str:
    return " ".join(f"{name}@{version}" for name, version in models.items())


def choose_model_sets(
    spec: TreeSpec, references: Iterable[str], store: Store, pins: Mapping[str, str] | None = None
) -> list[ModelSet]:
    """Fix the versions now: `references` win, then `pins`, then the tree's pins, then the current ones.

    A reference is NAME@VERSION or a model's folder. Naming a model again adds a set.
    """
    chosen: dict[str, list[ModelVersion]] = {}
    for reference in references:
        model = _read_version(reference, store)
        chosen.setdefault(model.package.manifest.name, []).append(model)
    if len({len(listed) for listed in chosen.values()} - {1}) > 1:
        raise InputError("name each model once, or as many times as the other models that you compare")
    fixed = fixed_models(spec, chosen, store, pins)
    return [
        fixed | {name: listed[number % len(listed)] for name, listed in chosen.items()}
        for number in range(max(map(len, chosen.values()), default=1))
    ]


def fixed_models(
    spec: TreeSpec, varied: Iterable[str], store: Store, pins: Mapping[str, str] | None = None
) -> ModelSet:
    """The models that the tree uses beside the `varied` ones, which it must use too."""
    needed = sorted({*models_needed(spec), *spec.pins})
    if unused := set(varied).difference(needed):
        raise InputError(
            f"{spec.name} does not use a {min(unused)!r} model; it uses {', '.join(needed) or 'none'}"
        )
    pins = {**spec.pins, **(pins or {})}
    others = (name for name in needed if name not in varied)
    return {name: _read_version(f"{name}@{store.resolve(name, pins.get(name))}", store) for name in others}


def _read_version(reference: str, store: Store) -> ModelVersion:
    with checking(reference):
        if Path(reference).is_dir() and ("/" in reference or "@" not in reference):
            model = ModelVersion(reference, Package.read(Path(reference)))
        else:
            name, version = split_reference(reference)
            model = ModelVersion(version, store.read(name, version))
        model.package.tensors()
    return model


def play_evaluation(
    evaluation: Evaluation,
    folder: Path,
    workers: Workers,
    progress: Callable[[int, int], None] = lambda *_: None,
    known: Iterable[EpisodeRow] = (),
) -> list[list[EpisodeRow]]:
    """Each model set's rows, by seed. The caller has claimed `folder`.

    `progress` is told how many episodes are played, and how many succeeded. `known` rows save playing them.
    """
    _check_identity(evaluation, folder)
    journal = Journal(folder / EPISODES, EpisodeRow)
    numbers = range(len(evaluation.model_sets))
    wanted = dict.fromkeys(EpisodeKey(number, seed) for seed in evaluation.seeds for number in numbers)
    played = {
        key: row
        for key, row in _latest(journal.rows).items()
        if key in wanted and (not evaluation.record or _is_recorded(row, evaluation.record))
    }
    for key, row in _latest(known).items():
        if key in wanted and key not in played:
            journal.append(played.setdefault(key, row))
    successes = sum(row.status == "success" for row in played.values())
    progress(len(played), successes)
    remaining = [key for key in wanted if key not in played]
    revisions = {row.revision for row in journal.rows} - {msgspec.UNSET}
    try:
        for key, world, result in Scheduler(evaluation, remaining, workers).results():
            if revisions and result.revision not in revisions:
                raise InputError(
                    f"{folder} holds episodes under other rules of the world; use another folder"
                )
            facts, models = msgspec.structs.asdict(result), versions(evaluation.model_sets[key.model_set])
            row = EpisodeRow(**facts, model_set=key.model_set, models=models, world=world or "sim")
            journal.append(row)
            if not row.world_fault:
                played[key] = row
                successes += row.status == "success"
                progress(len(played), successes)
    finally:
        faults = (row for row in journal.rows if row.world_fault)
        rows = sorted([*faults, *_latest(journal.rows).values()], key=lambda row: row.key)
        EVALUATION_FOLDER.outputs(folder).write(folder / "episodes.csv", csv_text(map(_flat, rows)))
    if not played:
        raise UnreachableError(f"the world failed in every episode: {journal.rows[-1].reason}")
    return [[row for row in rows if row.key in wanted and row.model_set == number] for number in numbers]


def earlier_versions(folder: Path) -> dict[str, str]:
    """The versions that an evaluation in `folder` fixed, which it keeps when it carries on."""
    identity = EVALUATION_FOLDER.find(folder)
    return identity.models[0] if identity and has_content(folder / EPISODES) else {}


def _latest(rows: Iterable[EpisodeRow]) -> dict[EpisodeKey, EpisodeRow]:
    """An episode that was played again to record it counts once."""
    return {row.key: row for row in rows if not row.world_fault}


def _is_recorded(row: EpisodeRow, root: Path) -> bool:
    return bool(row.recording and Path(row.recording).is_relative_to(root) and Path(row.recording).is_dir())


def _check_identity(evaluation: Evaluation, folder: Path) -> None:
    manifests = [[one.package.manifest for one in model_set.values()] for model_set in evaluation.model_sets]
    identity = _Identity(
        tree=f"{evaluation.spec.name} {digest(evaluation.spec.to_data())}",
        models=[versions(model_set) for model_set in evaluation.model_sets],
        weights=digest([[(one.sha256, one.settings) for one in each] for each in manifests]),
        plugins=digest(sorted(evaluation.plugins.values())),
        world="connected" if evaluation.worlds else "sim",
    )
    if not has_content(folder / EPISODES):
        EVALUATION_FOLDER.save(folder, identity)
    earlier = EVALUATION_FOLDER.read(folder)
    for part in identity.__struct_fields__:
        if getattr(earlier, part) != getattr(identity, part):
            raise InputError(f"{folder} holds an evaluation that differs in its {part}; use another folder")


def _flat(row: EpisodeRow) -> dict[str, Any]:
    details = {key: value for key, value in row.details.items() if not isinstance(value, dict | list)}
    groups: dict[str, Mapping[str, Any]] = {
        "inventory": row.inventory,
        "reached": row.reached,
        "details": details,
    }
    return {
        "seed": row.seed,
        "models": label(row.models),
        "status": "world_fault" if row.world_fault else row.status,
        "reason": row.reason,
        "ticks": row.ticks,
        "world": row.world,
        **{f"{name}.{key}": value for name, group in groups.items() for key, value in group.items()},
    }
