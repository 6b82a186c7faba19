"""`agentd ctl watch`: the tree and the inventory, drawn from the event stream."""

import sys
from collections import deque
from typing import Any

import msgspec
from rich.live import Live
from rich.text import Text

from agentd.base.text import printable
from agentd.cli.output import console, print_json
from agentd.cli.status import status_text
from agentd.runtime.control.client import Client
from agentd.runtime.control.messages import Status

MARKS = {
    "running": (">", "bold yellow"),
    "success": ("+", "green"),
    "failure": ("x", "red"),
    "halted": ("-", "dim"),
}
NOT_YET = (" ", "dim")
RECENT_NOTES = 4


class Dashboard:
    def __init__(self) -> None:
        self._nodes: list[dict[str, Any]] = []
        self._statuses: dict[int, tuple[str, str]] = {}
        self._header = ""
        self._notes: deque[str] = deque(maxlen=RECENT_NOTES)

    def take(self, event: dict[str, Any]) -> None:
        if event["type"] == "tree_loaded":
            self._nodes, self._statuses = event["nodes"], {}
        elif event["type"] == "status":
            self._header = status_text(msgspec.convert(event["status"], Status))
            self._statuses = {number: (status, reason) for number, status, reason in event["nodes"]}
        else:
            facts = " ".join(f"{key}={fact}" for key, fact in event["facts"].items() if key != "traceback")
            self._notes.append(printable(f"tick {event['tick']}: {event['kind'].replace('_', ' ')}: {facts}"))

    def picture(self, height: int) -> Text:
        picture = Text(f"{self._header}\n\n", no_wrap=True, overflow="ellipsis")
        room = max(height - picture.plain.count("\n") - len(self._notes) - 2, 3)
        running = [number for number, (status, _) in self._statuses.items() if status == "running"]
        first = max(min(max(running, default=0) - room // 2, len(self._nodes) - room), 0)
        for number, node in enumerate(self._nodes[first : first + room], first):
            status, reason = self._statuses.get(number, ("", ""))
            mark, style = MARKS.get(status, NOT_YET)
            picture.append(f"{mark} {'  ' * node['depth']}{printable(node['name'])}", style)
            picture.append(f"  {printable(reason)}\n" if reason else "\n", "dim")
        return picture.append("".join(f"\n{note}" for note in self._notes))

    def outline(self) -> object:
        """What must change before a pipe gets a new picture."""
        return self._header.partition(",")[0], self._statuses, list(self._notes)


def watch_daemon(client: Client, *, json: bool) -> None:
    if json:
        for event in client.events():
            print_json(event)
        return
    dashboard, screen, shown = Dashboard(), console(), None
    with Live(console=screen, auto_refresh=False) as live:
        for event in client.events("tree_loaded", "status", "noted"):
            dashboard.take(event)
            if event["type"] == "status" and sys.stdout.isatty():
                live.update(dashboard.picture(screen.height), refresh=True)
            elif event["type"] == "status" and dashboard.outline() != shown:
                shown = dashboard.outline()
                screen.print(dashboard.picture(100), soft_wrap=True)
