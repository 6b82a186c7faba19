"""A whole job: find or start its run, train, plot, judge and publish."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
import structlog

from agentd.base.errors import AgentdError, InputError
from agentd.models.store import Store
from agentd.training.config import JobConfig
from agentd.training.gate import BadCandidate, Judge, Outcome, publish_if_good
from agentd.training.job import Progress, job_kind
from agentd.training.plots import plot_metrics
from agentd.training.records import claim, digest, new_folder, unfinished_folder
from agentd.training.run import STATE, Run, RunState
from agentd.training.workers import cores, open_workers

log = structlog.get_logger()


def folder_for(config: JobConfig, fresh: bool = False) -> Path:
    """The folder of the latest unfinished job that trains the same way, or else a new one."""
    name = f"{config.job}-{digest(_training_part(config))[:6]}"
    earlier = None if fresh else unfinished_folder("jobs", name, lambda folder: not Run(folder).state.judged)
    return earlier or new_folder("jobs", name)


def train(
    config: JobConfig,
    folder: Path,
    plugins: Mapping[str, str],
    pause: Callable[[RunState], bool] = lambda _: False,
    watch: Callable[[RunState, Progress], None] = lambda *_: None,
    gate_progress: Callable[[int, int], None] = lambda *_: None,
) -> Outcome:
    """`watch` and `pause` follow each step. If `pause` says so, the job saves its state and raises."""
    store, threads = Store(), config.threads or cores()
    model = job_kind(config.job).model
    judge = Judge(config.gate, model, store, plugins, gate_progress) if config.gate else None
    with claim(folder):
        run = open_run(folder, config, store)
        if run.state.outcome:
            log.info("this job has already finished", folder=str(folder))
            return msgspec.convert(run.state.outcome, Outcome)
        if run.state.steps:
            log.info("carrying on from a checkpoint", step=run.state.steps, folder=str(folder))
        run.train(threads, pause, watch)
        plot_metrics({config.job: run.metrics().rows}, folder / "metrics.png")
        if not run.state.ending:
            raise AgentdError(f"stopped at step {run.state.steps}; run the same command to carry on")
        try:
            with open_workers(threads) as workers:
                outcome = publish_if_good(run.candidate(), judge, store, folder, workers)
        except BadCandidate:
            run.finish(None)
            raise
        run.finish(msgspec.to_builtins(outcome))
    return outcome


def open_run(folder: Path, config: JobConfig, store: Store) -> Run:
    """The run in `folder`, which must train the same way, or a new one there."""
    if not (folder / STATE).exists():
        return Run.create(folder, config, store)
    run = Run(folder)
    if not run.state.steps:
        return Run.create(folder, config, store)
    earlier, now = _training_part(run.state.config), _training_part(config)
    if differences := [key for key in now if digest(earlier[key]) != digest(now[key])]:
        raise InputError(f"{folder} holds a job that differs in {', '.join(differences)}; use another folder")
    run.state.config = config
    return run


def _training_part(config: JobConfig) -> dict[str, object]:
    """What must not change while a job is under way."""
    free = ("gate", "threads", "device", "checkpoint_s")
    return {key: value for key, value in msgspec.to_builtins(config).items() if key not in free}
