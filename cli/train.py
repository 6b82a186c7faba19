"""`agentd train` and `agentd sweep`: run one job, or a folder of them."""

import signal
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from cyclopts import Parameter, validators

from agentd.base.errors import AgentdError
from agentd.base.text import printable
from agentd.base.yamlfile import parse_assignments
from agentd.cli.options import Cluster, Flag, Force, Json, Plugins, Settings, WorkerCount
from agentd.cli.output import print_json, print_table, print_text
from agentd.cli.progress import progress_bars
from agentd.training import require_extra, runner
from agentd.training.config import load_config
from agentd.training.job import Progress
from agentd.training.sweep import Standing, Sweep, folder_for, load_sweep
from agentd.training.workers import cores, open_workers
from agentd.trees.plugins import load_plugins

METRICS_SHOWN = 3


def train(
    job: str | None = None,
    /,
    *,
    config: Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    assignments: Settings = None,
    start: Annotated[str | None, Parameter(name="--from")] = None,
    demos: Path | None = None,
    world: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    no_gate: Flag = False,
    out: Path | None = None,
    fresh: Flag = False,
    force: Force = False,
    show_config: Flag = False,
    plugins: Plugins = None,
    json: Json = False,
) -> None:
    """Train a model, and publish it if it plays well enough. The same command carries on after a kill.

    Args:
        job: survival, builder, or a plugin's kind of job. A config can name it instead.
        config: A YAML file, or the name of a shipped one.
        minutes: The time budget of training. The gate's play comes on top.
        steps: A budget in units of work, for a run that repeats exactly.
        start: A version, `current` or `none`. By default `current` with --demos or --world, else `none`.
        demos: Learn from this folder of MineRL demonstrations.
        world: Learn by self-play in the world at this endpoint.
        seed: The seed of training.
        device: A torch device, such as cuda.
        threads: How many cores to use. By default, all.
        no_gate: Make the result current without comparing it with the current model.
        out: The folder for checkpoints, metrics and plots. By default, one in AGENTD_HOME/jobs.
        fresh: Start again, even if an unfinished job has the same settings or --out holds a job.
        show_config: Print every setting as a config file, and do not train.
    """
    require_extra("train", "`agentd train`")
    sources = load_plugins(plugins)
    options: dict[str, Any] = {"minutes": minutes, "steps": steps, "gate": False if no_gate else None}
    options |= {"from": start, "demos": demos and str(demos), "world": world}
    options |= {"seed": seed, "device": device, "threads": threads}
    settings = load_config(job, config, options, parse_assignments(assignments))
    if show_config:
        shown = msgspec.to_builtins(settings) | ({} if settings.gate else {"gate": False})
        print_json(shown) if json else print_text(msgspec.yaml.encode(shown).decode().rstrip())
        return
    folder = out or runner.folder_for(settings, fresh)
    with progress_bars() as show, _StopSignals() as stop:

        def show_step(state: runner.JobState, progress: Progress) -> None:
            stop.can_wait = not state.ending
            metrics = [
                f"{key} {float(value):.3g}" for key, value in islice(progress.metrics.items(), METRICS_SHOWN)
            ]
            show("training", 1 if state.ending else state.spent, "  ".join([progress.stage, *metrics]))

        def show_gate(played: int, most: int) -> None:
            show("gate", played / most, f"{played} of at most {most} episodes")

        outcome = runner.train(
            settings, folder, sources, lambda _: stop.asked, show_step, show_gate, fresh=fresh, force=force
        )
    state = runner.JOB_FOLDER.read(folder)
    facts = {"ending": state.ending, "steps": state.steps, "seconds": round(state.seconds, 1), "out": folder}
    if json:
        print_json(msgspec.structs.asdict(outcome) | facts)
        return
    print_text(f"Trained for {state.steps} steps, {state.seconds / 60:.1f} minutes ({state.ending}).")
    if scores := _flatten({key: value for key, value in outcome.scores.items() if key != "gate"}):
        print_table(("score", "value"), scores)
    print_text(f"Metrics and plots: {folder}")
    print_text(printable(outcome))


class _StopSignals:
    """Ctrl-C and SIGTERM end a job with a message. During the steps, the first waits for a checkpoint."""

    asked = can_wait = False

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is KeyboardInterrupt:
            raise AgentdError("stopped before the job was done; run the same command to carry on") from None

    def _stop(self, *_: object) -> None:
        if self.asked or not self.can_wait:
            raise KeyboardInterrupt
        self.asked = True


def _flatten(scores: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for key, value in scores.items():
        if isinstance(value, dict):
            rows += _flatten(value, f"{prefix}{key}: ")
        else:
            rows.append((prefix + key, f"{value:.4g}" if isinstance(value, float) else str(value)))
    return rows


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

    Args:
        folder: A folder of job configs, or the name of a shipped sweep.
        minutes: The time budget of each config.
        steps: Each config's budget in units of work.
        rounds: How many rounds share the budget of a job that has no lessons. With lessons, a round is a
            lesson.
        keep: The share of configs that is safe from weeding in each round. 1 weeds only those that fail.
        no_publish: Do not put the winner through the gate and into the store.
        out: The folder for runs, the ranking and plots. By default, one in AGENTD_HOME/sweeps.
        fresh: Start again, even if an unfinished sweep has the same configs or --out holds a sweep.
    """
    require_extra("train", "`agentd sweep`")
    sources = load_plugins(plugins)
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
