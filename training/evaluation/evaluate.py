"""Runs a trial in a folder, from which it can carry on after a kill.

evaluation.json  what is being played
episodes.jsonl   a row per episode, written as it ends
episodes.csv     the same rows, in order, for spreadsheets
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from agentd.base.errors import InputError, UnreachableError
from agentd.models.files import read_json, write_json
from agentd.runtime.events import Result
from agentd.training.evaluation.schedule import Schedule, Turn
from agentd.training.evaluation.trial import Trial, label, versions
from agentd.training.records import Journal, claim, digest, write_csv
from agentd.training.workers import Workers

IDENTITY = "evaluation.json"


class Row(Result, kw_only=True):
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


def evaluate(
    trial: Trial, folder: Path, workers: Workers, progress: Callable[[int, int], None] = lambda *_: None
) -> list[list[Row]]:
    """Each team's rows, by seed. `progress` is told how many episodes are played, and how many succeeded."""
    with claim(folder):
        _check_identity(trial, folder)
        journal = Journal(folder / "episodes.jsonl", Row)
        turns = dict.fromkeys(Turn(team, seed) for seed in trial.seeds for team in range(len(trial.teams)))
        earlier = [row for row in journal.rows if (row.team, row.seed) in turns and not row.world_fault]
        played = {Turn(row.team, row.seed) for row in earlier}
        successes = sum(row.status == "success" for row in earlier)
        progress(len(played), successes)
        try:
            remaining = [turn for turn in turns if turn not in played]
            for turn, world, result in Schedule(trial, remaining, workers).results():
                facts, models = msgspec.structs.asdict(result), versions(trial.teams[turn.team])
                journal.append(Row(**facts, team=turn.team, models=models, world=world or "sim"))
                if not result.world_fault:
                    played.add(turn)
                    successes += result.status == "success"
                    progress(len(played), successes)
        finally:
            rows = sorted(journal.rows, key=lambda row: (row.team, row.seed))
            write_csv(folder / "episodes.csv", map(_flat, rows))
    if not played:
        raise UnreachableError(f"the world failed in every episode: {journal.rows[-1].reason}")
    wanted = [row for row in rows if (row.team, row.seed) in turns]
    return [[row for row in wanted if row.team == team] for team in range(len(trial.teams))]


def earlier_versions(folder: Path) -> dict[str, str]:
    """The versions that an evaluation in `folder` fixed, which it keeps when it carries on."""
    return read_json(folder / IDENTITY, _Identity, 1).models[0] if (folder / IDENTITY).exists() else {}


def _check_identity(trial: Trial, folder: Path) -> None:
    manifests = [[entrant.package.manifest for entrant in team.values()] for team in trial.teams]
    identity = _Identity(
        tree=f"{trial.spec.name} {digest(trial.spec.to_data())}",
        models=[versions(team) for team in trial.teams],
        weights=digest([[(one.sha256, one.settings) for one in team] for team in manifests]),
        plugins=digest(sorted(trial.plugins.values())),
        world="connected" if trial.worlds else "sim",
    )
    episodes = folder / "episodes.jsonl"
    if not (episodes.exists() and episodes.stat().st_size):
        write_json(folder / IDENTITY, identity)
    earlier = read_json(folder / IDENTITY, _Identity, 1)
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
