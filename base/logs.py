"""Log lines go to standard error: JSON under systemd, readable lines elsewhere."""

import logging
import os
import sys
import textwrap
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from agentd.base.text import printable, printable_lines


class _StandardError:
    """Looks `sys.stderr` up each time, so that a progress display can keep lines above itself."""

    def msg(self, line: str) -> None:
        with suppress(OSError):  # A full disk or a closed terminal must not stop the agent.
            print(line, file=sys.stderr, flush=True)

    debug = info = warning = error = critical = exception = msg


def configure_logs() -> None:
    """Follow AGENTD_LOG_LEVEL (debug, info, warning, error) and AGENTD_LOG_FORMAT (json, text)."""
    level = logging.getLevelNamesMapping().get(os.environ.get("AGENTD_LOG_LEVEL", "").upper(), logging.INFO)
    form = os.environ.get("AGENTD_LOG_FORMAT", "json" if _writes_to_journal() else "text").lower()
    ending: list[Processor]
    if form == "json":
        ending = [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
    else:
        lines = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty() and "NO_COLOR" not in os.environ,
            sort_keys=False,
            pad_level=False,
            exception_formatter=structlog.dev.plain_traceback,
        )
        ending = [structlog.processors.TimeStamper("%H:%M:%S", utc=False), _escape, lines]
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.format_exc_info, *ending],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(),
    )


def _writes_to_journal() -> bool:
    # Terminals in a desktop session inherit JOURNAL_STREAM too, so it must name our own stream.
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _escape(_logger: WrappedLogger, _level: str, event: EventDict) -> EventDict:
    escaped = {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}
    if "exception" in event:  # Indented, so that no line of a traceback can pass for a log line.
        escaped["exception"] = textwrap.indent(printable_lines(event["exception"]), "    ")
    return escaped
