"""Trains a folder of configs in rounds, weeds them and ranks them. It can carry on after a kill.

sweep.json    the standings after the last whole round
runs/NAME/    each config's job
ranking.csv, metrics.png, ranking.png
"""

import math
import tempfile
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, TypeAlias, cast

import msgspec
import structlog

from agentd.base.errors import AgentdError, InputError
from agentd.base.files import Outputs, digest, write_durably
from agentd.base.located import Place
from agentd.base.lookup import find
from agentd.models.package import ModelVersion
from agentd.models.store import Store
from agentd.training import require_extra
from agentd.training.config import JobConfig, load_config, training_part
from agentd.training.folders import RECEIPTS, FolderKind, csv_text, folder_to_carry_on
from agentd.training.gate import GateResult, GateRunner, publish_if_good, remove_episodes
from agentd.training.job import JOB_KINDS, Gate
from agentd.training.plots import plot_metrics, plot_scores
from agentd.training.runner import JOB_FOLDER, Job, create_job, starting_point
from agentd.training.summary import bootstrap_mean
from agentd.training.workers import Workers
from agentd.trees.plugins import load_plugin_sources

Status: TypeAlias = Literal[
    "training", "finished", "out of budget", "failed", "fell behind", "crashed", "invalid"
]
Files: TypeAlias = dict[str, bytes]

log = structlog.get_logger()


@dataclass(frozen=True)
class SweepConfigs:
    name: str
    valid: dict[str, JobConfig]
    invalid: dict[str, str]
    """Why each of these cannot be read. They are set aside, and the others go on."""
    model: str
    gate: Gate


def load_sweep(folder: Path, options: Mapping[str, Any], assignments: Mapping[str, str]) -> SweepConfigs:
    """`folder` may also name a shipped sweep. `options` and `assignments` apply to every config."""
    shipped = sorted(Path(__file__).parent.glob("*/sweeps/"))
    folder = find("sweep", str(folder), Place(str(folder)), shipped, is_folder=True)
    files = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".yaml", ".yml", ".json"))
    if not files:
        raise InputError(f"{folder}: no config files (.yaml, .yml or .json)")
    configs: dict[str, JobConfig] = {}
    invalid: dict[str, str] = {}
    for file in files:
        name = file.name if file.stem in configs or file.stem in invalid else file.stem
        try:
            configs[name] = load_config(None, file, options, assignments)
        except InputError as error:
            invalid[name] = str(error)
    if not configs:
        raise InputError("\n".join(invalid.values()))
    for name, reason in invalid.items():
        log.warning("left out a config that cannot be read", config=name, reason=reason)
    (first, judged_by), *others = ((name, _judged_by(config)) for name, config in configs.items())
    for name, other in others:
        if other != judged_by:
            raise InputError(f"{name} and {first} differ in their model or gate, so they cannot be ranked")
    return SweepConfigs(folder.resolve().name, configs, invalid, *judged_by)


def _judged_by(config: JobConfig) -> tuple[str, Gate]:
    kind = JOB_KINDS[config.job]
    return kind.model, config.gate or kind.gate


class Standing(msgspec.Struct, kw_only=True):
    config: str
    status: Status = "training"
    score: float | None = None
    """The gate's mean measure after its last round."""
    lessons: int = 0
    rounds: int = 0
    minutes: float = 0.0
    reason: str = ""

    @property
    def is_broken(self) -> bool:
        return self.status in ("crashed", "invalid")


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
        weeded = standing.status in ("failed", "fell behind")
        score = -math.inf if standing.score is None else standing.score
        return standing.is_broken, weeded, -score, -standing.lessons, standing.minutes

    return sorted(standings, key=place)


def _train_round(number: int, shares: int, plugins: Mapping[str, str], folder: Path) -> str | None:
    """For a worker: train the job in `folder` to the end of a round. Gives the reason if it crashed."""
    require_extra("train", "a sweep's worker")  # This ends the sweep, since no config is at fault.
    try:
        load_plugin_sources(plugins)
        job = Job(folder)
        threads = job.state.config.threads or 1
        if JOB_KINDS[job.state.config.job].lessons:
            job.train(threads, lambda state: state.lesson >= number)
        else:
            job.train(threads, lambda state: state.spent >= number / shares)
        job.candidate().load()
    except (Exception, SystemExit) as error:
        trace = traceback.format_exc().encode(errors="replace")
        JOB_FOLDER.outputs(folder).write(folder / "crash.txt", trace)
        return str(error) if isinstance(error, AgentdError) else f"{type(error).__name__}: {error}"
    return None


def _train_elsewhere(train: Callable[[Path], str | None], files: Files) -> tuple[str | None, Files]:
    """For a worker that cannot see our files: the job's folder travels there, and what changed comes back."""
    with tempfile.TemporaryDirectory() as scratch:
        _unpack(files, Path(scratch))
        crash = train(Path(scratch))
        return crash, {name: data for name, data in _pack(Path(scratch)).items() if files.get(name) != data}


def _pack(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file() and folder / RECEIPTS not in path.parents)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def _unpack(files: Files, folder: Path) -> None:
    # The state goes last, so that it never names a checkpoint that is not there yet.
    for name in sorted(files, key=lambda name: name == JOB_FOLDER.state_file):
        if name in (JOB_FOLDER.state_file, JOB_FOLDER.journal):
            write_durably(folder / name, files[name])
        else:
            JOB_FOLDER.outputs(folder).write(folder / name, files[name])


class SweepState(msgspec.Struct, kw_only=True):
    format: int = 1
    rounds: int = 0
    standings: list[Standing]
    finished: bool = False
    outcome: GateResult | None = None
    """What became of the winner."""


SWEEP_FOLDER = FolderKind(
    state_file="sweep.json",
    state=SweepState,
    files=("ranking.csv", "ranking.png", "metrics.png"),
    subfolders=("runs",),
)
# Checkpoints that are not ours may be left after --fresh, and a job's new ones get other names.
_CONFIG_FOLDER = replace(JOB_FOLDER, subfolders=())


def folder_for(configs: SweepConfigs, fresh: bool = False) -> Path:
    """The folder of the latest unfinished sweep of these configs, or else a new one."""
    fits = partial(_holds, configs=configs)
    return folder_to_carry_on("sweeps", configs.name, fits, lambda f: fresh or SWEEP_FOLDER.read(f).finished)


def _holds(folder: Path, configs: SweepConfigs) -> bool:
    """Whether `folder` holds a sweep of configs that train as these do, and are ranked by the same play."""

    def essence(config: JobConfig) -> str:
        gate = config.gate or configs.gate
        return digest([training_part(config), gate.tree, gate.set, gate.world, gate.measure])

    state = SWEEP_FOLDER.find(folder)
    if not state or {one.config for one in state.standings} != {*configs.valid, *configs.invalid}:
        return False
    jobs = ((JOB_FOLDER.find(folder / "runs" / name), config) for name, config in configs.valid.items())
    return all(essence(job.config) == essence(config) for job, config in jobs if job)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    configs: SweepConfigs
    folder: Path
    workers: Workers
    plugins: Mapping[str, str]
    shares: int = 3
    """How many rounds make up the budget of a job that has no lessons."""
    keep: float = 0.5
    """The share of configs that is safe from weeding in each round."""
    publish: bool = True
    progress: Callable[[int, int, int], None] = lambda *_: None
    """Told the round, how many configs have trained in it, and how many there are."""

    def run(self, fresh: bool = False, force: bool = False) -> SweepState:
        store = Store()
        gate = GateRunner(self.configs.gate, self.configs.model, store, self.plugins, force=force)
        with SWEEP_FOLDER.claim(self.folder, force) as outputs, ExitStack() as claims:
            state = self._open(fresh, force)
            if state.finished and (state.outcome or not self.publish):
                state.outcome = state.outcome and state.outcome.as_already_finished(store)
                return state
            for standing in state.standings:
                if standing.status == "training":
                    claims.enter_context(_CONFIG_FOLDER.claim(self._job_folder(standing.config), force))
                    self._prepare(standing, store)
            while training := [standing for standing in state.standings if standing.status == "training"]:
                state.rounds += 1
                self._play_round(state.rounds, training, gate)
                SWEEP_FOLDER.save(self.folder, state)
            self._finish(state, gate, store, outputs)
        return state

    def _open(self, fresh: bool, force: bool) -> SweepState:
        state = SWEEP_FOLDER.find(self.folder)
        if state and not fresh:
            if not _holds(self.folder, self.configs):
                raise InputError(
                    f"{self.folder} holds a sweep of other configs; use another folder, or --fresh"
                )
            log.info("carrying on", rounds_done=state.rounds, folder=str(self.folder))
            return state
        for folder in filter(Path.exists, map(self._job_folder, self.configs.valid)):
            with _CONFIG_FOLDER.claim(folder, force):
                pass  # Whatever is refused, is refused before anything is deleted.
        for standing in state.standings if state else ():
            JOB_FOLDER.remove(self._job_folder(standing.config))
        remove_episodes(self.folder)
        SWEEP_FOLDER.clear(self.folder)
        invalid = [
            Standing(config=name, status="invalid", reason=why) for name, why in self.configs.invalid.items()
        ]
        state = SweepState(standings=[*invalid, *(Standing(config=name) for name in self.configs.valid)])
        SWEEP_FOLDER.save(self.folder, state)
        return state

    def _prepare(self, standing: Standing, store: Store) -> None:
        folder, config = self._job_folder(standing.config), self.configs.valid[standing.config]
        try:
            if state := JOB_FOLDER.find(folder):
                JOB_FOLDER.save(folder, msgspec.structs.replace(state, config=config))
            else:
                create_job(folder, config, starting_point(config, store))
        except InputError as error:
            standing.status, standing.reason = "invalid", str(error)

    def _play_round(self, number: int, standings: list[Standing], gate: GateRunner) -> None:
        self.progress(number, 0, len(standings))
        for done, (standing, crash) in enumerate(self._train(number, standings), 1):
            job = JOB_FOLDER.read(self._job_folder(standing.config))
            standing.rounds, standing.lessons = number, job.lesson
            standing.minutes = round(job.seconds / 60, 3)
            standing.status = "crashed" if crash else job.ending or "training"
            failure = f"did not pass lesson {job.lesson + 1}" if job.ending == "failed" else ""
            standing.reason = crash or failure
            self.progress(number, done, len(standings))
        whole = {standing.config: standing for standing in standings if standing.status != "crashed"}
        if not whole:
            return
        candidates = [ModelVersion(name, Job(self._job_folder(name)).candidate()) for name in whole]
        scores = dict(zip(whole, gate.scores(candidates, self.folder, self.workers), strict=True))
        for name, standing in whole.items():
            standing.score = fmean(scores[name])
        in_the_race = {name: scores[name] for name, standing in whole.items() if standing.status != "failed"}
        for name in laggards(in_the_race, self.keep):
            if whole[name].status == "training":
                whole[name].status = "fell behind"
                whole[name].reason = f"the leader scored {max(map(fmean, in_the_race.values())):.3g}"

    def _train(self, number: int, standings: list[Standing]) -> Iterator[tuple[Standing, str | None]]:
        """Each standing as its round ends, with the reason if it crashed."""
        waiting = deque(standings)
        running: dict[Future[Any], Standing] = {}
        submit, train = self.workers.executor.submit, partial(_train_round, number, self.shares, self.plugins)
        while waiting or running:
            while waiting and len(running) < self.workers.size:
                standing = waiting.popleft()
                folder = self._job_folder(standing.config)
                if self.workers.share_files:
                    running[submit(train, folder)] = standing
                else:
                    running[submit(_train_elsewhere, train, _pack(folder))] = standing
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                standing = running.pop(future)
                yield standing, self._collect(future, self._job_folder(standing.config))

    def _collect(self, future: Future[Any], folder: Path) -> str | None:
        try:
            answer = future.result()
        except self.workers.deaths:
            return "its worker process died"
        if not self.workers.share_files:
            answer, files = answer
            _unpack(files, folder)
            Job(folder).drop_old_checkpoints()
        return cast(str | None, answer)

    def _finish(self, state: SweepState, gate: GateRunner, store: Store, outputs: Outputs) -> None:
        state.standings = ranked(state.standings)
        rows = ({"rank": rank, **msgspec.structs.asdict(one)} for rank, one in enumerate(state.standings, 1))
        outputs.write(self.folder / "ranking.csv", csv_text(rows))
        folders = {one.config: self._job_folder(one.config) for one in state.standings}
        jobs = {name: Job(folder) for name, folder in folders.items() if JOB_FOLDER.find(folder)}
        if plot := plot_metrics({name: job.metrics().rows for name, job in jobs.items()}):
            outputs.write(self.folder / "metrics.png", plot)
        scores = {f"{one.config} ({one.status})": one.score or 0.0 for one in state.standings}
        outputs.write(self.folder / "ranking.png", plot_scores(scores, f"mean {self.configs.gate.measure}"))
        winner = state.standings[0]
        if self.publish and not winner.is_broken:
            candidate = jobs[winner.config].candidate()
            state.outcome = publish_if_good(candidate, gate, store, self.folder, self.workers)
        state.finished = True
        SWEEP_FOLDER.save(self.folder, state)

    def _job_folder(self, config: str) -> Path:
        return self.folder.absolute() / "runs" / config
