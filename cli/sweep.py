"""`agentd sweep`: train a folder of configs and rank them."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from agentd.base.overrides import parse_assignments
from agentd.base.text import printable
from agentd.cli.options import Cluster, Flag, Force, Json, Plugins, Settings, WorkerCount
from agentd.cli.output import print_json, print_table, print_text
from agentd.cli.progress import progress_bars
from agentd.training import require_extra
from agentd.training.sweep import Standing, Sweep, folder_for, load_sweep
from agentd.training.workers import cores, load_plugin_files, open_workers


def sweep(
    folder: Path,
    /,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    assignments: Settings = None,
    rounds: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 3,
    keep: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1))] = 0.5,
    no_publish: Flag = False,
    out: Path | None = None,
    fresh: Flag = False,
    force: Force = False,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    plugins: Plugins = None,
    json: Json = False,
) -> int:
    """Train a folder of configs in rounds and rank them. The same command carries on after a kill.

    Parameters
    ----------
    folder
        A folder of job configs, or the name of a shipped sweep.
    minutes
        The time budget of each config.
    steps
        Each config's budget in units of work.
    rounds
        How many rounds share the budget of a job that has no lessons. With lessons, a round is a lesson.
    keep
        The share of configs that is safe from weeding in each round. 1 weeds only those that fail.
    no_publish
        Do not put the winner through the gate and into the store.
    out
        The folder for runs, the ranking and plots. By default, one in AGENTD_HOME/sweeps.
    fresh
        Start again, even if an unfinished sweep has the same configs or --out holds a sweep.
    """
    require_extra("train", "`agentd sweep`")
    sources = load_plugin_files(plugins or [])
    configs = load_sweep(folder, {"minutes": minutes, "steps": steps}, parse_assignments(assignments))
    out = out or folder_for(configs, fresh)
    with open_workers(workers or cores(), cluster, isolated=True) as pool, progress_bars() as show:
        state = Sweep(
            configs=configs,
            folder=out,
            workers=pool,
            plugins=sources,
            shares=rounds,
            keep=keep,
            publish=not no_publish,
            progress=lambda n, done, total: show(f"round {n}", done / total, f"{done} of {total} configs"),
        ).run(fresh, force)
    all_broken, outcome = state.standings[0].is_broken, state.outcome
    reason = "no config gave a model" if all_broken else "publishing was turned off"
    if json:
        published = {"version": None, "published": None, "reason": reason}
        if outcome:
            published = {"version": outcome.version, "published": outcome.published, "reason": outcome.reason}
        print_json({"model": configs.model, **published, "ranking": state.standings, "out": out})
    else:
        _print_ranking(state.standings, configs.gate.measure)
        print_text(f"Ranking, metrics and plots: {out}")
        print_text(printable(outcome or f"Nothing was published: {reason}"))
    return int(all_broken)


def _print_ranking(standings: list[Standing], measure: str) -> None:
    rows = []
    for rank, one in enumerate(standings, 1):
        score = "" if one.score is None else f"{one.score:.3g}"
        rows.append((rank, one.config, score, one.lessons, one.rounds, f"{one.minutes:.1f}", one.status))
    print_table(("rank", "config", measure, "lessons", "rounds", "minutes", "status"), rows)
    for one in standings:
        if one.reason:
            print_text(printable(f"{one.config}: {one.reason}"))
