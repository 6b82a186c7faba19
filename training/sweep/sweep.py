"""Runs a sweep in a folder, from which it can carry on after a kill.

sweep.json    the standings after the last whole round
runs/NAME/    each config's run
ranking.csv, metrics.png, ranking.png
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import msgspec
import structlog

from agentd.base.errors import InputError
from agentd.models.files import read_json, write_json
from agentd.models.store import Store
from agentd.training.evaluation.trial import Entrant
from agentd.training.gate import Judge, Outcome, publish_if_good
from agentd.training.plots import plot_metrics, plot_scores
from agentd.training.records import claim, digest, new_folder, unfinished_folder, write_csv
from agentd.training.run import STATE, Run
from agentd.training.sweep.configs import Field
from agentd.training.sweep.rounds import Round, pack, train_round, train_round_elsewhere, unpack
from agentd.training.sweep.standings import Standing, laggards, ranked
from agentd.training.workers import Workers

SWEEP_STATE = "sweep.json"

log = structlog.get_logger()


class SweepState(msgspec.Struct, kw_only=True):
    format: int = 1
    configs: str
    """A digest, so that a folder is only ever used for one sweep."""
    rounds: int = 0
    standings: list[Standing]
    finished: bool = False
    outcome: Outcome | None = None
    """What became of the winner."""


def folder_for(field: Field, fresh: bool = False) -> Path:
    """The folder of the latest unfinished sweep of these configs, or else a new one."""
    name = f"{field.name}-{digest(field.configs)[:6]}"
    earlier = None if fresh else unfinished_folder("sweeps", name, lambda folder: not _read(folder).finished)
    return earlier or new_folder("sweeps", name)


def _read(folder: Path) -> SweepState:
    return read_json(folder / SWEEP_STATE, SweepState, 1)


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

    def run(self) -> SweepState:
        store = Store()
        judge = Judge(self.field.gate, self.field.model, store, self.plugins)
        with claim(self.folder):
            state = self._open(store)
            while training := [standing for standing in state.standings if standing.status == "training"]:
                state.rounds += 1
                self._play_round(Round(state.rounds, self.shares, self.plugins), training, judge)
                write_json(self.folder / SWEEP_STATE, state)
            if not state.finished:
                self._finish(state, judge, store)
        return state

    def _open(self, store: Store) -> SweepState:
        configs = digest(self.field.configs)
        if (self.folder / SWEEP_STATE).exists():
            state = _read(self.folder)
            if state.configs != configs:
                raise InputError(f"{self.folder} holds a sweep of other configs; use another folder")
            log.info("carrying on", rounds_done=state.rounds, folder=str(self.folder))
            return state
        standings = [
            Standing(config=name, status="invalid", reason=why) for name, why in self.field.invalid.items()
        ]
        for name, config in self.field.configs.items():
            try:
                Run.create(self._run_folder(name), config, store)
                standings.append(Standing(config=name))
            except InputError as error:
                standings.append(Standing(config=name, status="invalid", reason=str(error)))
        state = SweepState(configs=configs, standings=standings)
        write_json(self.folder / SWEEP_STATE, state)
        return state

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

    def _finish(self, state: SweepState, judge: Judge, store: Store) -> None:
        state.standings = ranked(state.standings)
        rows = ({"rank": rank, **msgspec.structs.asdict(one)} for rank, one in enumerate(state.standings, 1))
        write_csv(self.folder / "ranking.csv", rows)
        folders = {one.config: self._run_folder(one.config) for one in state.standings}
        runs = {name: Run(folder) for name, folder in folders.items() if (folder / STATE).exists()}
        plot_metrics({name: run.metrics().rows for name, run in runs.items()}, self.folder / "metrics.png")
        scores = {f"{one.config} ({one.status})": one.score or 0.0 for one in state.standings}
        plot_scores(scores, f"mean {self.field.gate.measure}", self.folder / "ranking.png")
        winner = state.standings[0]
        if self.publish and winner.status not in ("crashed", "invalid"):
            candidate = runs[winner.config].candidate()
            state.outcome = publish_if_good(candidate, judge, store, self.folder, self.workers)
        state.finished = True
        write_json(self.folder / SWEEP_STATE, state)

    def _run_folder(self, config: str) -> Path:
        return self.folder.absolute() / "runs" / config
