"""What every node adds to a py_trees behaviour: a number, a reason, and a report of its changes."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from agentd.skills.agent import Agent
from agentd.trees.spec import NodeSpec
from agentd.trees.watchdog import Watchdog
from agentd.worlds.protocol import Action

if TYPE_CHECKING:
    from agentd.trees.nodes.leaves import Skill

RUNNING, SUCCESS, FAILURE, INVALID = Status.RUNNING, Status.SUCCESS, Status.FAILURE, Status.INVALID
WORDS = {RUNNING: "running", SUCCESS: "success", FAILURE: "failure", INVALID: "halted"}

Change: TypeAlias = tuple[int, str, str]


@dataclass(slots=True)
class TreeContext:
    """What the nodes of one tree share."""

    agent: Agent
    watchdog: Watchdog
    action: Action = field(default_factory=dict)
    actor: "Node | None" = None
    """The leaf that wrote `action` on this tick."""
    cause: "Node | str" = ""
    """Whatever would be to blame if a node were halted now: the last node to finish its tick."""
    changes: list[Change] = field(default_factory=list)
    errors: list[dict[str, Any]] = field(default_factory=list)
    open_skills: list["Skill"] = field(default_factory=list)
    """Started, and neither ended nor closed."""
    interruption: str = ""
    """Why a leaf was interrupted. That ends the tree, whatever its nodes would make of a failure."""


class Node(Behaviour):
    """The reason for a failure is its `feedback_message`."""

    context: TreeContext
    number: int
    title: str
    """What reasons call it: the author's name, or else its type."""
    shown: Status = INVALID
    shown_reason = ""
    refused = False
    """It failed only because a condition did not hold."""

    def join(self, context: TreeContext, number: int, spec: NodeSpec) -> None:
        self.context, self.number, self.name, self.title = context, number, spec.name, spec.type

    def show(self, status: Status, reason: str) -> None:
        self.shown, self.shown_reason = status, reason
        self.context.changes.append((self.number, WORDS[status], reason))

    def terminate(self, new_status: Status) -> None:
        # py_trees also invalidates finished nodes whenever their parent restarts, which is not news.
        if new_status is INVALID and self.shown is RUNNING:
            cause = self.context.cause
            self.show(INVALID, cause if isinstance(cause, str) else f"preempted by {cause.name}")

    def fail(self, reason: str, *, refused: bool = False) -> Status:
        self.feedback_message, self.refused = reason, refused
        return FAILURE

    def fail_with(self, child: "Node") -> Status:
        return self.fail(child.feedback_message, refused=child.refused)

    def running_below(self) -> "Node":
        """The deepest running node under this one, or itself. Under a parallel, the one that acts."""
        found = actor = self.context.actor
        while found and found is not self:
            found = found.parent if isinstance(found.parent, Node) else None
        if found and actor and actor.status is RUNNING:
            return actor
        child = next((child for child in self.children if child.status is RUNNING), None)
        return child.running_below() if isinstance(child, Node) else self
