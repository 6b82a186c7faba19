"""A whole job: find or start its run, train, plot, judge and publish."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

import msgspec
import structlog

from agentd.base.errors import AgentdError, InputError
from agentd.base.files import digest
from agentd.models.store import Store
from agentd.training.config import JobConfig, training_part
from agentd.training.folders import latest_folder, new_folder
from agentd.training.gate import BadCandidate, Judge, Outcome, publish_if_good
from agentd.training.gate_matches import remove_episodes
from agentd.training.job import JOB_KINDS, Progress
from agentd.training.plots import plot_metrics
from agentd.training.run import JOB_FOLDER, Run, RunState, starting_point
from agentd.training.workers import cores, open_workers
from agentd.worlds.protocol import WorldError
from agentd.worlds.wire.client import RemoteWorld

log = structlog.get_logger()


def folder_for(config: JobConfig, fresh: bool = False) -> Path:
    """The folder of the latest unfinished job that trains the same way, or else a new one."""
    name = f"{config.job}-{digest(training_part(config))[:6]}"
    latest = None if fresh else latest_folder("jobs", name)
    if latest and (state := JOB_FOLDER.find(latest)) and not state.judged:
        return latest
    return new_folder("jobs", name)


def train(
    config: JobConfig,
    folder: Path,
    plugins: Mapping[str, str],
    pause: Callable[[RunState], bool] = lambda _: False,
    watch: Callable[[RunState, Progress], None] = lambda *_: None,
    gate_progress: Callable[[int, int], None] = lambda *_: None,
    *,
    fresh: bool = False,
    force: bool = False,
) -> Outcome:
    """`watch` and `pause` follow each step. If `pause` says so, the job saves its state and raises."""
    store, threads = Store(), config.threads or cores()
    model = JOB_KINDS[config.job].model
    judge = Judge(config.gate, model, store, plugins, gate_progress, force) if config.gate else None
    with JOB_FOLDER.claim(folder, force) as outputs:
        run = _open_run(folder, config, store, fresh)
        if run.state.outcome:
            return msgspec.convert(run.state.outcome, Outcome).retold(store)
        if run.state.steps:
            log.info("carrying on from a checkpoint", step=run.state.steps, folder=str(folder))
        if config.world and not run.state.ending:
            _check_world(config.world)
        run.train(threads, pause, watch)
        if plot := plot_metrics({config.job: run.metrics().rows}):
            outputs.write(folder / "metrics.png", plot)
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


def _check_world(endpoint: str) -> None:
    """Self-play comes last, and a world that is absent or taken should not cost the whole budget first."""
    with closing(RemoteWorld(endpoint)) as world:
        try:
            world.hello()
            world.claim()
        except WorldError as error:
            raise InputError(str(error)) from error


def _open_run(folder: Path, config: JobConfig, store: Store, fresh: bool) -> Run:
    """The run in `folder`, which must train the same way, or a new one there."""
    state = JOB_FOLDER.find(folder)
    if fresh or not (state and state.steps):
        start = starting_point(config, store)
        remove_episodes(folder)
        JOB_FOLDER.clear(folder)
        return Run.create(folder, config, start)
    earlier, now = training_part(state.config), training_part(config)
    if differences := [key for key in now if digest(earlier[key]) != digest(now[key])]:
        raise InputError(
            f"{folder} holds a job that differs in {', '.join(differences)}; use another folder, or --fresh"
        )
    run = Run(folder)
    run.state.config = config
    return run
