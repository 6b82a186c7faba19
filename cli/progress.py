"""Progress on standard error: a bar on a terminal, and now and then a log line anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import structlog
from rich import progress

from agentd.base.text import printable
from agentd.cli.output import console

LOG_EVERY_S = 15

log = structlog.get_logger()


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float, str], None]]:
    """Gives a function that shows a title, the share done and a note. Each title gets its own bar."""
    terminal = console(stderr=True)
    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=terminal,
        refresh_per_second=4,
    )
    tasks: dict[str, progress.TaskID] = {}
    logged = time.monotonic()

    def show(title: str, share: float, note: str) -> None:
        nonlocal logged
        if is_new := title not in tasks:
            tasks[title] = bars.add_task(printable(title), total=1, note="")
        bars.update(tasks[title], completed=share, note=printable(note))
        if not terminal.is_terminal and (is_new or time.monotonic() - logged >= LOG_EVERY_S):
            logged = time.monotonic()
            log.info(f"{title} {share:.0%} {note}")

    with bars if terminal.is_terminal else nullcontext():
        yield show
