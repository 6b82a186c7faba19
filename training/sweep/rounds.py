"""The worker's side of a sweep: one round of one config's training."""

import tempfile
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from agentd.base.errors import AgentdError
from agentd.base.files import write_durably
from agentd.training.folders import RECEIPTS
from agentd.training.job import JOB_KINDS
from agentd.training.run import JOB_FOLDER, Run
from agentd.training.workers import load_carried

Files: TypeAlias = dict[str, bytes]


@dataclass(frozen=True)
class Round:
    number: int
    shares: int
    """How many rounds make up the budget of a job that has no lessons."""
    plugins: Mapping[str, str]


def train_round(folder: Path, round_: Round) -> str | None:
    """Train the run in `folder` to the end of the round. Gives the reason if it crashed."""
    try:
        load_carried(round_.plugins)
        run = Run(folder)
        threads = run.state.config.threads or 1
        if JOB_KINDS[run.state.config.job].lessons:
            run.train(threads, lambda state: state.lesson >= round_.number)
        else:
            run.train(threads, lambda state: state.spent >= round_.number / round_.shares)
        run.candidate().load()
    except (Exception, SystemExit) as error:
        JOB_FOLDER.outputs(folder).write(
            folder / "crash.txt", traceback.format_exc().encode(errors="replace")
        )
        return str(error) if isinstance(error, AgentdError) else f"{type(error).__name__}: {error}"
    return None


def train_round_elsewhere(files: Files, round_: Round) -> tuple[str | None, Files]:
    """For a worker that cannot see our files: the run's folder travels there, and what changed comes back."""
    with tempfile.TemporaryDirectory() as scratch:
        unpack(files, Path(scratch))
        crash = train_round(Path(scratch), round_)
        return crash, {name: data for name, data in pack(Path(scratch)).items() if files.get(name) != data}


def pack(folder: Path) -> Files:
    paths = (
        path for path in folder.rglob("*") if path.is_file() and not path.is_relative_to(folder / RECEIPTS)
    )
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def unpack(files: Files, folder: Path) -> None:
    # The state goes last, so that it never names a checkpoint that is not there yet.
    for name in sorted(files, key=lambda name: name == JOB_FOLDER.state_file):
        if name in (JOB_FOLDER.state_file, JOB_FOLDER.journal):
            write_durably(folder / name, files[name])
        else:
            JOB_FOLDER.outputs(folder).write(folder / name, files[name])
