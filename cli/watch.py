"""`agentd ctl watch`: the tree and the inventory, drawn from the event stream."""

import sys
from collections import deque
from typing import Any

import msgspec
from rich.live import Live
from rich.text import Text

from agentd.base.located import Place
from agentd.base.text import printable
from agentd.cli.output import console, print_json
from agentd.cli.status import status_text
from agentd.runtime.control.client import Client
from agentd.runtime.control.messages import Status
from agentd.trees.outline import NodeState, TreeStatus, in_focus
from agentd.trees.spec import NodeSpec

STYLES = {"running": "bold yellow", "success": "green", "failure": "red"}
RECENT_NOTES = 4


class Dashboard:
    def __init__(self) -> None:
        self._nodes: list[NodeSpec] = []
        self._states: dict[int, NodeState] = {}
        self._header = ""
        self._notes: deque[str] = deque(maxlen=RECENT_NOTES)

    def take(self, event: dict[str, Any]) -> None:
        if event["type"] == "tree_loaded":
            self._nodes, self._states = [_spec_of(node) for node in event["nodes"]], {}
        elif event["type"] == "status":
            self._header = status_text(msgspec.convert(event["status"], Status))
            self._states = {number: NodeState(status, reason) for number, status, reason in event["nodes"]}
        else:
            facts = " ".join(f"{key}={fact}" for key, fact in event["facts"].items() if key != "traceback")
            self._notes.append(printable(f"tick {event['tick']}: {event['kind'].replace('_', ' ')}: {facts}"))

    def picture(self, height: int) -> Text:
        picture = Text(f"{self._header}\n\n", no_wrap=True, overflow="ellipsis")
        room = max(height - picture.plain.count("\n") - len(self._notes) - 2, 3)
        for each in in_focus(TreeStatus(self._nodes, self._states).rows(), room):
            picture.append(f"{each.mark} {printable(each.row)}", STYLES.get(each.status, "dim"))
            picture.append(f"  {printable(each.reason)}\n" if each.reason else "\n", "dim")
        return picture.append("".join(f"\n{note}" for note in self._notes))

    def gist(self) -> object:
        """What must change before a pipe gets a new picture."""
        return self._header.partition(",")[0], self._states, list(self._notes)


def _spec_of(node: dict[str, Any]) -> NodeSpec:
    """The stream gives only what an outline needs. Release 0.1.0 sent no label."""
    name, label = node["name"], node.get("label", node["name"])
    return NodeSpec(
        type=node["type"], name=name, label=label, depth=node["depth"], params={}, source=Place("")
    )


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
            elif event["type"] == "status" and dashboard.gist() != shown:
                shown = dashboard.gist()
                screen.print(dashboard.picture(100), soft_wrap=True)
