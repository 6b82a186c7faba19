"""Progress on standard error: a bar on a terminal, and now and then a log line anywhere else."""

import time
from typing import Self

import structlog
from rich import progress

from agentd.base.text import printable
from agentd.cli.output import console

LOG_EVERY_S = 15

log = structlog.get_logger()


class Bar:
    def __init__(self) -> None:
        terminal = console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=24),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=terminal,
            refresh_per_second=4,
            disable=not terminal.is_terminal,
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def show(self, title: str, share: float, note: str = "") -> None:
        """Each title gets its own bar."""
        is_new = title not in self._tasks
        if is_new:
            self._tasks[title] = self._bar.add_task(printable(title), total=1, note="")
        self._bar.update(self._tasks[title], completed=share, note=printable(note))
        if self._bar.disable and (is_new or time.monotonic() - self._logged >= LOG_EVERY_S):
            self._logged = time.monotonic()
            log.info(f"{title} {share:.0%} {note}")

    def show_gate(self, played: int, episodes: int) -> None:
        self.show("gate", played / episodes, f"{played} of at most {episodes} episodes")
