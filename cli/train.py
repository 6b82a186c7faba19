"""`agentd train`: run one job."""

import signal
from pathlib import Path
from types import FrameType
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from agentd.base.overrides import parse_assignments
from agentd.base.text import printable
from agentd.cli.options import Flag, Force, Json, Plugins, Settings
from agentd.cli.output import print_json, print_table, print_text
from agentd.cli.progress import Bar
from agentd.training import train as jobs
from agentd.training.config import load_config
from agentd.training.job import Progress
from agentd.training.run import Run, RunState
from agentd.training.workers import carry_plugins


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

    Parameters
    ----------
    job
        survival, builder, or a plugin's kind of job. A config can name it instead.
    config
        A YAML file, or the name of a shipped one.
    minutes
        The time budget of training. The gate's play comes on top.
    steps
        A budget in units of work, for a run that repeats exactly.
    start
        A version, `current` or `none`. By default `current` with --demos or --world, else `none`.
    demos
        Learn from this folder of MineRL demonstrations.
    world
        Learn by self-play in the world at this endpoint.
    seed
        The seed of training.
    device
        A torch device, such as cuda.
    threads
        How many cores to use. By default, all.
    no_gate
        Make the result current without comparing it with the current model.
    out
        The folder for checkpoints, metrics and plots. By default, one in AGENTD_HOME/jobs.
    fresh
        Start again, even if an unfinished job has the same settings or --out holds a job.
    show_config
        Print every setting as a config file, and do not train.
    """
    sources = carry_plugins(plugins or [])
    options = {
        "minutes": minutes,
        "steps": steps,
        "from": start,
        "demos": demos and str(demos),
        "world": world,
    }
    options |= {"seed": seed, "device": device, "threads": threads, "gate": False if no_gate else None}
    settings = load_config(job, config, options, parse_assignments(assignments))
    if show_config:
        shown = msgspec.to_builtins(settings) | ({} if settings.gate else {"gate": False})
        print_json(shown) if json else print_text(msgspec.yaml.encode(shown).decode().rstrip())
        return
    folder = out or jobs.folder_for(settings, fresh)
    with Bar() as bar:
        watcher = _Watcher(bar)
        outcome = jobs.train(
            settings,
            folder,
            sources,
            lambda _: watcher.stopping,
            watcher.after_step,
            bar.show_gate,
            fresh=fresh,
            force=force,
        )
    state = Run(folder).state
    facts = {"ending": state.ending, "steps": state.steps, "seconds": round(state.seconds, 1), "out": folder}
    if json:
        print_json(msgspec.structs.asdict(outcome) | facts)
        return
    print_text(f"Trained for {state.steps} steps, {state.seconds / 60:.1f} minutes ({state.ending}).")
    if scores := _flatten({key: value for key, value in outcome.scores.items() if key != "gate"}):
        print_table(("score", "value"), scores)
    print_text(f"Metrics and plots: {folder}")
    print_text(printable(outcome))


class _Watcher:
    """Shows each step. During training, the first Ctrl-C or SIGTERM ends the step and saves the job."""

    _SIGNALS = (signal.SIGINT, signal.SIGTERM)

    def __init__(self, bar: Bar) -> None:
        self._bar = bar
        self.stopping = False

    def after_step(self, state: RunState, progress: Progress) -> None:
        metrics = [f"{key} {float(value):.3g}" for key, value in list(progress.metrics.items())[:3]]
        self._bar.show("training", 1 if state.ending else state.spent, "  ".join([progress.stage, *metrics]))
        for number in self._SIGNALS:
            signal.signal(number, signal.default_int_handler if state.ending or self.stopping else self._stop)

    def _stop(self, _number: int, _frame: FrameType | None) -> None:
        if self.stopping:
            raise KeyboardInterrupt
        self.stopping = True


def _flatten(scores: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for key, value in scores.items():
        if isinstance(value, dict):
            rows += _flatten(value, f"{prefix}{key}: ")
        else:
            rows.append((prefix + key, f"{value:.4g}" if isinstance(value, float) else str(value)))
    return rows
