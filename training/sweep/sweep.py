"""Runs a sweep in a folder, from which it can carry on after a kill.

sweep.json    the standings after the last whole round
runs/NAME/    each config's run
ranking.csv, metrics.png, ranking.png
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import msgspec
import structlog

from agentd.base.errors import InputError
from agentd.base.files import Outputs, digest
from agentd.models.store import Store
from agentd.training.config import JobConfig, training_part
from agentd.training.evaluation.trial import Entrant
from agentd.training.folders import FolderKind, latest_folder, new_folder
from agentd.training.gate import Judge, Outcome, publish_if_good
from agentd.training.gate_matches import remove_episodes
from agentd.training.plots import plot_metrics, plot_scores
from agentd.training.records import csv_text
from agentd.training.run import JOB_FOLDER, Run, starting_point
from agentd.training.sweep.configs import Field
from agentd.training.sweep.rounds import Round, pack, train_round, train_round_elsewhere, unpack
from agentd.training.sweep.standings import Standing, laggards, ranked
from agentd.training.workers import Workers

log = structlog.get_logger()


class SweepState(msgspec.Struct, kw_only=True):
    format: int = 1
    rounds: int = 0
    standings: list[Standing]
    finished: bool = False
    outcome: Outcome | None = None
    """What became of the winner."""


SWEEP_FOLDER = FolderKind(
    state_file="sweep.json",
    state=SweepState,
    files=("ranking.csv", "ranking.png", "metrics.png"),
    subfolders=("runs",),
)
# Checkpoints that are not ours may be left after --fresh, and a run's new ones get other names.
_RUN_FOLDER = replace(JOB_FOLDER, subfolders=())


def folder_for(field: Field, fresh: bool = False) -> Path:
    """The folder of the latest unfinished sweep of these configs, or else a new one."""
    latest = None if fresh else latest_folder("sweeps", field.name, lambda folder: _holds(folder, field))
    return latest if latest and not SWEEP_FOLDER.read(latest).finished else new_folder("sweeps", field.name)


def _holds(folder: Path, field: Field) -> bool:
    """Whether `folder` holds a sweep of configs that train as these do, and are ranked by the same play."""

    def essence(config: JobConfig) -> str:
        gate = config.gate or field.gate
        return digest([training_part(config), gate.tree, gate.set, gate.world, gate.measure])

    state = SWEEP_FOLDER.find(folder)
    if not state or {one.config for one in state.standings} != {*field.configs, *field.invalid}:
        return False
    runs = ((JOB_FOLDER.find(folder / "runs" / name), config) for name, config in field.configs.items())
    return all(essence(run.config) == essence(config) for run, config in runs if run)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    field: Field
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
        judge = Judge(self.field.gate, self.field.model, store, self.plugins, force=force)
        with SWEEP_FOLDER.claim(self.folder, force) as outputs, ExitStack() as claims:
            state = self._open(fresh, force)
            if state.finished and (state.outcome or not self.publish):
                state.outcome = state.outcome and state.outcome.retold(store)
                return state
            for standing in state.standings:
                if standing.status == "training":
                    claims.enter_context(_RUN_FOLDER.claim(self._run_folder(standing.config), force))
                    self._prepare(standing, store)
            while training := [standing for standing in state.standings if standing.status == "training"]:
                state.rounds += 1
                self._play_round(Round(state.rounds, self.shares, self.plugins), training, judge)
                SWEEP_FOLDER.save(self.folder, state)
            self._finish(state, judge, store, outputs)
        return state

    def _open(self, fresh: bool, force: bool) -> SweepState:
        state = SWEEP_FOLDER.find(self.folder)
        if state and not fresh:
            if not _holds(self.folder, self.field):
                raise InputError(
                    f"{self.folder} holds a sweep of other configs; use another folder, or --fresh"
                )
            log.info("carrying on", rounds_done=state.rounds, folder=str(self.folder))
            return state
        for folder in filter(Path.exists, map(self._run_folder, self.field.configs)):
            with _RUN_FOLDER.claim(folder, force):
                pass  # Whatever is refused, is refused before anything is deleted.
        for standing in state.standings if state else ():
            JOB_FOLDER.remove(self._run_folder(standing.config))
        remove_episodes(self.folder)
        SWEEP_FOLDER.clear(self.folder)
        invalid = [
            Standing(config=name, status="invalid", reason=why) for name, why in self.field.invalid.items()
        ]
        state = SweepState(standings=[*invalid, *(Standing(config=name) for name in self.field.configs)])
        SWEEP_FOLDER.save(self.folder, state)
        return state

    def _prepare(self, standing: Standing, store: Store) -> None:
        folder, config = self._run_folder(standing.config), self.field.configs[standing.config]
        try:
            if state := JOB_FOLDER.find(folder):
                JOB_FOLDER.save(folder, msgspec.structs.replace(state, config=config))
            else:
                Run.create(folder, config, starting_point(config, store))
        except InputError as error:
            standing.status, standing.reason = "invalid", str(error)

    def _play_round(self, round_: Round, standings: list[Standing], judge: Judge) -> None:
        self.progress(round_.number, 0, len(standings))
        for done, (standing, crash) in enumerate(self._train(round_, standings), 1):
            run = Run(self._run_folder(standing.config)).state
            standing.rounds, standing.lessons = round_.number, run.lesson
            standing.minutes = round(run.seconds / 60, 3)
            standing.status = "crashed" if crash else run.ending or "training"
            standing.reason = crash or (
                f"did not pass lesson {run.lesson + 1}" if run.ending == "failed" else ""
            )
            self.progress(round_.number, done, len(standings))
        whole = {standing.config: standing for standing in standings if standing.status != "crashed"}
        if not whole:
            return
        entrants = [Entrant(name, Run(self._run_folder(name)).candidate()) for name in whole]
        scores = dict(zip(whole, judge.scores(entrants, self.folder, self.workers), strict=True))
        for name, standing in whole.items():
            standing.score = fmean(scores[name])
        in_the_race = {name: scores[name] for name, standing in whole.items() if standing.status != "failed"}
        for name in laggards(in_the_race, self.keep):
            if whole[name].status == "training":
                whole[name].status = "fell behind"
                whole[name].reason = f"the leader scored {max(map(fmean, in_the_race.values())):.3g}"

    def _train(self, round_: Round, standings: list[Standing]) -> Iterator[tuple[Standing, str | None]]:
        """Each standing as its round ends, with the reason if it crashed."""
        waiting = deque(standings)
        running: dict[Future[Any], Standing] = {}
        submit = self.workers.executor.submit
        while waiting or running:
            while waiting and len(running) < self.workers.size:
                standing = waiting.popleft()
                folder = self._run_folder(standing.config)
                if self.workers.share_files:
                    running[submit(train_round, folder, round_)] = standing
                else:
                    running[submit(train_round_elsewhere, pack(folder), round_)] = standing
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                standing = running.pop(future)
                yield standing, self._collect(future, self._run_folder(standing.config))

    def _collect(self, future: Future[Any], folder: Path) -> str | None:
        try:
            answer = future.result()
        except self.workers.deaths:
            return "its worker process died"
        if not self.workers.share_files:
            answer, files = answer
            unpack(files, folder)
            Run(folder).drop_old_checkpoints()
        return cast(str | None, answer)

    def _finish(self, state: SweepState, judge: Judge, store: Store, outputs: Outputs) -> None:
        state.standings = ranked(state.standings)
        rows = ({"rank": rank, **msgspec.structs.asdict(one)} for rank, one in enumerate(state.standings, 1))
        outputs.write(self.folder / "ranking.csv", csv_text(rows))
        folders = {one.config: self._run_folder(one.config) for one in state.standings}
        runs = {name: Run(folder) for name, folder in folders.items() if JOB_FOLDER.find(folder)}
        if plot := plot_metrics({name: run.metrics().rows for name, run in runs.items()}):
            outputs.write(self.folder / "metrics.png", plot)
        scores = {f"{one.config} ({one.status})": one.score or 0.0 for one in state.standings}
        outputs.write(self.folder / "ranking.png", plot_scores(scores, f"mean {self.field.gate.measure}"))
        winner = state.standings[0]
        if self.publish and winner.status not in ("crashed", "invalid"):
            candidate = runs[winner.config].candidate()
            state.outcome = publish_if_good(candidate, judge, store, self.folder, self.workers)
        state.finished = True
        SWEEP_FOLDER.save(self.folder, state)

    def _run_folder(self, config: str) -> Path:
        return self.folder.absolute() / "runs" / config
