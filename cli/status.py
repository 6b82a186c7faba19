"""A daemon's status in words, and as a live display on a terminal."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from agentd.base.text import printable
from agentd.cli.output import console
from agentd.runtime.control.messages import Status


def describe_inventory(inventory: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {item}" for item, count in sorted(inventory.items())) or "empty"


def describe_status(status: Status) -> dict[str, str]:
    """Lines by their label. Those with nothing to say are left out."""
    result = status.result
    rate = f" at {status.rate:g} ticks/s" if status.rate and status.state == "running" else ""
    lines = {
        "State": f"{status.state}{rate}, tick {status.tick:,} on seed {status.seed}",
        "Busy": status.busy,
        "World fault": status.fault,
        "Tree": status.tree,
        "Running": " > ".join(status.running),
        "Inventory": describe_inventory(status.inventory),
        "Models": ", ".join(f"{name}@{version}" for name, version in status.models.items()),
        "Refused": "; ".join(f"{name}: {why}" for name, why in status.refused_models.items()),
        "Last result": result and f"{result.status} after {result.ticks:,} ticks: {result.reason}",
        "View": status.view,
    }
    return {label: printable(text) for label, text in lines.items() if text}


def status_text(status: Status) -> str:
    return "\n".join(f"{label:<12} {text}" for label, text in describe_status(status).items())


@contextmanager
def showing_progress(status: Callable[[], Status]) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.live import Live
    from rich.text import Text

    def picture() -> Text:
        return Text(status_text(status()), no_wrap=True, overflow="ellipsis")

    with Live(console=console(stderr=True), get_renderable=picture, refresh_per_second=8, transient=True):
        yield
