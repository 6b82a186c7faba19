"""Runs a job: trains, plots, plays the gate and publishes. It can carry on from its folder after a kill.

job.json       the config and how far training got
start/         the version that it started from
checkpoint-N/  the trainer's state after N steps
candidate/     the model at the last pause or at the end
metrics.*      a row per step
"""

import os
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import structlog
from threadpoolctl import threadpool_limits

from agentd.base.errors import AgentdError, InputError
from agentd.base.files import digest, numbered
from agentd.base.plain import plain_data
from agentd.models.package import MANIFEST, WEIGHTS, ModelVersion, Package
from agentd.models.store import Store
from agentd.runtime.builds import TrialWorld
from agentd.training.config import CURRENT, SCRATCH, JobConfig, training_part, without_folders
from agentd.training.folders import FolderKind, Journal, csv_text, folder_to_carry_on
from agentd.training.gate import BadCandidate, GateResult, GateRunner, publish_if_good, remove_episodes
from agentd.training.job import JOB_KINDS, Context, Progress, Trainer
from agentd.training.plots import plot_metrics
from agentd.training.workers import cores, open_workers
from agentd.worlds.protocol import WorldError

METRICS = "metrics.jsonl"
CHECKPOINT_SHARE = 0.1
"""Of the budget: the most that a kill can cost, however long `checkpoint_s` is."""

log = structlog.get_logger()


class JobState(msgspec.Struct, kw_only=True):
    format: int = 1
    config: JobConfig
    parent: str | None = None
    steps: int = 0
    checkpoint: str | None = None
    """Its folder: checkpoint-N, unless the user has something of that name."""
    seconds: float = 0.0
    lesson: int = 0
    ending: Literal["finished", "failed", "out of budget"] | None = None
    candidate_steps: int = 0
    judged: bool = False
    """The candidate has been through the gate, so there is nothing left to resume."""
    outcome: GateResult | None = None

    @property
    def spent(self) -> float:
        by_time = self.seconds / (60 * self.config.minutes) if self.config.minutes else 0.0
        by_steps = self.steps / self.config.steps if self.config.steps else 0.0
        return min(1.0, max(by_time, by_steps))


Watch: TypeAlias = Callable[[JobState, Progress], None]
Pause: TypeAlias = Callable[[JobState], bool]
"""Both are called after each step. If `Pause` says so, the job saves its state and stops."""

JOB_FOLDER = FolderKind(
    state_file="job.json",
    state=JobState,
    journal=METRICS,
    journal_key="lesson",
    files=(
        "metrics.csv",
        "metrics.png",
        "crash.txt",
        *(f"{model}/{file}" for model in ("start", "candidate") for file in (MANIFEST, WEIGHTS)),
    ),
    subfolders=("checkpoint-*",),
)


def starting_point(config: JobConfig, store: Store) -> ModelVersion | None:
    """The version that a new job of `config` starts from, if any."""
    if config.start in (None, SCRATCH):
        return None
    model = JOB_KINDS[config.job].model
    version = str(config.start).removeprefix(f"{model}@")
    version = store.in_use(model).version if version == CURRENT else version
    store.load(model, version)
    return ModelVersion(version, store.read(model, version))


def create_job(folder: Path, config: JobConfig, start: ModelVersion | None) -> None:
    if start:
        start.package.write(folder / "start", JOB_FOLDER.outputs(folder).write)
    JOB_FOLDER.save(folder, JobState(config=config, parent=start.version if start else None))


class Job:
    """The training in one folder. A sweep has one for each config."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = JOB_FOLDER.read(folder)
        self.outputs = JOB_FOLDER.outputs(folder)

    def metrics(self) -> Journal[dict[str, Any]]:
        """Rows that came after the last checkpoint are dropped, since those steps will be taken again."""
        return Journal(self.folder / METRICS, dict[str, Any], keep=self.state.steps)

    def candidate(self) -> Package:
        return Package.read(self.folder / "candidate")

    def save_state(self) -> None:
        JOB_FOLDER.save(self.folder, self.state)

    def drop_old_checkpoints(self) -> None:
        for older in set(self.folder.glob("checkpoint-*")) - {self._checkpoint_folder()}:
            self.outputs.remove(older)

    def finish(self, outcome: GateResult | None) -> None:
        """Nothing is left to resume, so the checkpoint, which may be large, can go."""
        self.state.judged, self.state.outcome = True, outcome
        self.save_state()
        self.outputs.remove(self._checkpoint_folder())

    def train(self, threads: int, pause: Pause, watch: Watch = lambda *_: None) -> None:
        """Train to the end, or until `pause` says so. Either way, there is a candidate afterwards."""
        state = self.state
        if state.steps and state.candidate_steps == state.steps and (state.ending or pause(state)):
            return
        config = state.config
        kind = JOB_KINDS[config.job]
        if kind.uses_torch:
            _set_up_torch(config.device, threads, config.seed + state.steps)
        context = Context(
            seed=config.seed,
            device=config.device,
            threads=threads,
            start=Package.read(self.folder / "start") if state.parent else None,
            demos=Path(config.demos) if config.demos else None,
            world=config.world,
        )
        origin = time.monotonic() - state.seconds
        with threadpool_limits(threads):
            trainer = kind.trainer(msgspec.convert(config.settings, kind.settings), context)
            try:
                if state.steps:
                    trainer.restore(self._checkpoint_folder())
                self._advance(trainer, origin, pause, watch)
                self._keep_candidate(kind.model, trainer)
            finally:
                getattr(trainer, "close", lambda: None)()

    def _advance(self, trainer: Trainer, origin: float, pause: Pause, watch: Watch) -> None:
        state, metrics = self.state, self.metrics()
        saved = msgspec.structs.replace(state)
        while not state.ending:
            progress = trainer.advance(state.spent)
            state.steps += 1
            state.seconds = time.monotonic() - origin
            state.lesson = progress.lesson
            row = {"step": state.steps, "seconds": round(state.seconds, 3), "lesson": state.lesson}
            metrics.append(plain_data({**row, "stage": progress.stage, **progress.metrics}))
            if progress.state != "training":
                state.ending = progress.state
            elif state.spent >= 1:
                state.ending = "out of budget"
            watch(state, progress)
            pausing = pause(state)
            due = state.seconds - saved.seconds >= state.config.checkpoint_s
            if due or state.spent - saved.spent >= CHECKPOINT_SHARE or pausing or state.ending:
                saved = msgspec.structs.replace(state)
                self._checkpoint(trainer)
                self.outputs.write(self.folder / "metrics.csv", csv_text(metrics.rows))
            if pausing:
                return

    def _checkpoint(self, trainer: Trainer) -> None:
        drafts = JOB_FOLDER.drafts(self.folder)
        drafts.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=drafts) as scratch:
            (draft := Path(scratch, "checkpoint")).mkdir()
            trainer.save(draft)
            names = numbered(self.folder / f"checkpoint-{self.state.steps}")
            folder = next(name for name in names if not os.path.lexists(name))
            self.outputs.move_in(draft, folder)
        self.state.checkpoint = folder.name
        self.save_state()
        self.drop_old_checkpoints()

    def _checkpoint_folder(self) -> Path:
        return self.folder / (self.state.checkpoint or f"checkpoint-{self.state.steps}")

    def _keep_candidate(self, model: str, trainer: Trainer) -> None:
        trained, state = trainer.result(), self.state
        config = without_folders(state.config)
        candidate = Package.of(
            model,
            trained.tensors,
            settings=dict(trained.settings),
            seed=config.seed,
            parent=state.parent,
            scores=dict(trained.report),
            job={"config": config, "steps": state.steps, "seconds": round(state.seconds, 1)},
        )
        candidate.write(self.folder / "candidate", self.outputs.write)
        state.candidate_steps = state.steps
        self.save_state()


def _set_up_torch(device: str, threads: int, seed: int) -> None:
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"torch cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
    torch.set_num_threads(threads)
    torch.manual_seed(seed)


def folder_for(config: JobConfig, fresh: bool = False) -> Path:
    """The folder of the latest unfinished job that trains the same way, or else a new one."""

    def fits(folder: Path) -> bool:
        state = None if fresh else JOB_FOLDER.find(folder)
        return bool(state and not _differences(state.config, config))

    return folder_to_carry_on("jobs", config.job, fits, lambda folder: JOB_FOLDER.read(folder).judged)


def train(
    config: JobConfig,
    folder: Path,
    plugins: Mapping[str, str],
    pause: Pause = lambda _: False,
    watch: Watch = lambda *_: None,
    gate_progress: Callable[[int, int], None] = lambda *_: None,
    *,
    fresh: bool = False,
    force: bool = False,
) -> GateResult:
    """Do whatever is left of the job in `folder`. A pause is an `AgentdError`."""
    store, threads = Store(), config.threads or cores()
    model = JOB_KINDS[config.job].model
    gate = GateRunner(config.gate, model, store, plugins, gate_progress, force) if config.gate else None
    with JOB_FOLDER.claim(folder, force) as outputs:
        job = _open_job(folder, config, store, fresh)
        if job.state.outcome:
            return job.state.outcome.as_already_finished(store)
        if job.state.steps:
            log.info("carrying on from a checkpoint", step=job.state.steps, folder=str(folder))
        if config.world and not job.state.ending:
            _check_world(config.world)
        job.train(threads, pause, watch)
        if plot := plot_metrics({config.job: job.metrics().rows}):
            outputs.write(folder / "metrics.png", plot)
        if not job.state.ending or pause(job.state):
            raise AgentdError(f"stopped at step {job.state.steps}; run the same command to carry on")
        try:
            with open_workers(threads) as workers:
                outcome = publish_if_good(job.candidate(), gate, store, folder, workers)
        except BadCandidate:
            job.finish(None)
            raise
        job.finish(outcome)
    return outcome


def _check_world(endpoint: str) -> None:
    """Self-play comes last, and a world that is absent or taken should not cost the whole budget first."""
    with closing(TrialWorld(endpoint)) as world:
        try:
            world.take_over()
        except WorldError as error:
            raise InputError(str(error)) from error


def _differences(earlier: JobConfig, now: JobConfig) -> list[str]:
    before, after = training_part(earlier), training_part(now)
    return [key for key in after if digest(before[key]) != digest(after[key])]


def _open_job(folder: Path, config: JobConfig, store: Store, fresh: bool) -> Job:
    """The job in `folder`, which must train the same way, or a new one there."""
    state = JOB_FOLDER.find(folder)
    if fresh or not (state and state.steps):
        start = starting_point(config, store)
        remove_episodes(folder)
        JOB_FOLDER.clear(folder)
        create_job(folder, config, start)
    elif differences := _differences(state.config, config):
        raise InputError(
            f"{folder} holds a job that differs in {', '.join(differences)}; use another folder, or --fresh"
        )
    job = Job(folder)
    job.state.config = config
    return job
