"""Runs a trial in a folder, from which it can carry on after a kill.

evaluation.json  what is being played
episodes.jsonl   a row per episode, written as it ends
episodes.csv     the same rows, in order, for spreadsheets
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from agentd.base.errors import InputError, UnreachableError
from agentd.base.files import digest, has_content
from agentd.training.evaluation.episodes import Played
from agentd.training.evaluation.schedule import Schedule, Turn
from agentd.training.evaluation.trial import Trial, label, versions
from agentd.training.folders import FolderKind
from agentd.training.records import Journal, csv_text
from agentd.training.workers import Workers

EPISODES = "episodes.jsonl"


class Row(Played, kw_only=True):
    team: int
    models: dict[str, str]
    world: str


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


def evaluate(
    trial: Trial,
    folder: Path,
    workers: Workers,
    progress: Callable[[int, int], None] = lambda *_: None,
    known: Iterable[Row] = (),
) -> list[list[Row]]:
    """Each team's rows, by seed. The caller has claimed `folder`.

    `progress` is told how many episodes are played, and how many succeeded. `known` rows save playing them.
    """
    _check_identity(trial, folder)
    journal = Journal(folder / EPISODES, Row)
    turns = dict.fromkeys(Turn(team, seed) for seed in trial.seeds for team in range(len(trial.teams)))
    played = {
        turn: row
        for turn, row in _latest(journal.rows).items()
        if turn in turns and (not trial.record or _is_recorded(row, trial.record))
    }
    for turn, row in _latest(known).items():
        if turn in turns and turn not in played:
            journal.append(played.setdefault(turn, row))
    successes = sum(row.status == "success" for row in played.values())
    progress(len(played), successes)
    try:
        remaining = [turn for turn in turns if turn not in played]
        for turn, world, result in Schedule(trial, remaining, workers).results():
            facts, models = msgspec.structs.asdict(result), versions(trial.teams[turn.team])
            journal.append(row := Row(**facts, team=turn.team, models=models, world=world or "sim"))
            if not row.world_fault:
                played[turn] = row
                successes += row.status == "success"
                progress(len(played), successes)
    finally:
        faults = (row for row in journal.rows if row.world_fault)
        rows = sorted([*faults, *_latest(journal.rows).values()], key=lambda row: (row.team, row.seed))
        EVALUATION_FOLDER.outputs(folder).write(folder / "episodes.csv", csv_text(map(_flat, rows)))
    if not played:
        raise UnreachableError(f"the world failed in every episode: {journal.rows[-1].reason}")
    wanted = [row for row in rows if (row.team, row.seed) in turns]
    return [[row for row in wanted if row.team == team] for team in range(len(trial.teams))]


def earlier_versions(folder: Path) -> dict[str, str]:
    """The versions that an evaluation in `folder` fixed, which it keeps when it carries on."""
    identity = EVALUATION_FOLDER.find(folder)
    return identity.models[0] if identity and has_content(folder / EPISODES) else {}


def _latest(rows: Iterable[Row]) -> dict[Turn, Row]:
    """An episode that was played again to record it counts once."""
    return {Turn(row.team, row.seed): row for row in rows if not row.world_fault}


def _is_recorded(row: Row, root: Path) -> bool:
    return bool(row.recording and Path(row.recording).is_relative_to(root) and Path(row.recording).is_dir())


def _check_identity(trial: Trial, folder: Path) -> None:
    manifests = [[entrant.package.manifest for entrant in team.values()] for team in trial.teams]
    identity = _Identity(
        tree=f"{trial.spec.name} {digest(trial.spec.to_data())}",
        models=[versions(team) for team in trial.teams],
        weights=digest([[(one.sha256, one.settings) for one in team] for team in manifests]),
        plugins=digest(sorted(trial.plugins.values())),
        world="connected" if trial.worlds else "sim",
    )
    if not has_content(folder / EPISODES):
        EVALUATION_FOLDER.save(folder, identity)
    earlier = EVALUATION_FOLDER.read(folder)
    for part in identity.__struct_fields__:
        if getattr(earlier, part) != getattr(identity, part):
            raise InputError(f"{folder} holds an evaluation that differs in its {part}; use another folder")


def _flat(row: Row) -> dict[str, Any]:
    return {
        "seed": row.seed,
        "models": label(row.models),
        "status": "world_fault" if row.world_fault else row.status,
        "reason": row.reason,
        "ticks": row.ticks,
        "world": row.world,
        **{f"inventory.{item}": count for item, count in row.inventory.items()},
        **{f"reached.{item}": tick for item, tick in row.reached.items()},
        **{
            f"details.{key}": value
            for key, value in row.details.items()
            if not isinstance(value, dict | list)
        },
    }
