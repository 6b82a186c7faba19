"""What every node adds to a py_trees behaviour, and the leaves, which give plain functions its life cycle."""

import inspect
import math
import traceback
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, cast

from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Parallel, Selector

from agentd.skills.agent import Agent
from agentd.skills.registry import Failed, Steps
from agentd.trees.plugins import Call
from agentd.trees.spec import NodeSpec
from agentd.trees.watchdog import Interrupted, Watchdog, describe, is_signal
from agentd.worlds.protocol import Action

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


class _Leaf(Node):
    def __init__(self, call: Call) -> None:
        super().__init__(call.leaf.name)
        self._function = partial(call.leaf.function, **call.arguments)

    def tick(self) -> Iterator[Behaviour]:
        # Behaviour.tick without its logging and validation, which cost more than most leaves do.
        self.feedback_message = ""
        self.status = self._decide()
        yield self

    def _decide(self) -> Status:
        try:
            return self.context.watchdog.run(self.name, self.update)
        except Failed as failure:
            reason = f"{self.title}: {str(failure) or 'failed'}"
            return self.fail(reason, refused=isinstance(self, Condition))
        except BaseException as error:
            return self.fail(self._record(error))

    def _record(self, error: BaseException) -> str:
        if is_signal(error):
            raise error
        if isinstance(error, Interrupted):
            reason = self.context.interruption = f"{self.title}: {error}"
        else:
            reason = f"{self.title}: raised {describe(error)}"
        if reason != self.shown_reason:
            trace = "".join(traceback.format_exception(error))
            self.context.errors.append(
                {"node": self.number, "name": self.name, "error": reason, "traceback": trace}
            )
        return reason


class Condition(_Leaf):
    def update(self) -> Status:
        answer = self._function(self.context.agent)
        if isinstance(answer, Generator):
            raise TypeError("a condition must return its answer, not yield")
        return SUCCESS if answer else self.fail(f"{self.name}: false", refused=True)


class Skill(_Leaf):
    """py_trees halts a branch only after it has ticked the one that takes over, so a skill that is about
    to start closes the skills in its way itself. Their nodes are halted afterwards, as usual.
    """

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._acts = call.leaf.acts
        self._is_generator = inspect.isgeneratorfunction(inspect.unwrap(call.leaf.function))
        self._steps: Steps | None = None
        self._ended_at_once = -math.inf
        """The tick on which it last started, if it ended on that tick too."""

    def tick(self) -> Iterator[Behaviour]:
        context, starts = self.context, self._steps is None
        self.feedback_message = ""
        if starts and self.status is RUNNING:
            self.show(INVALID, "it made way for a skill that then took no time")
        # One that ended at once on the last tick is being polled, as a condition is, and probably will again.
        if starts and context.open_skills and context.agent.tick - self._ended_at_once > 1:
            self._clear_the_way(takes_time=self._is_generator)
        self.status = self.fail(context.interruption) if context.interruption else self._decide()
        if self.status is not RUNNING:
            self.close()
            self._ended_at_once = context.agent.tick if starts else -math.inf
        elif starts:
            self._clear_the_way(takes_time=True)
        yield self

    def update(self) -> Status:
        if self._steps is None:
            steps = self._function(self.context.agent)
            if steps is None:
                return SUCCESS
            if not isinstance(steps, Generator):
                raise TypeError("a skill must yield its actions, not return them")
            self._steps = steps
            self.context.open_skills.append(self)
        try:
            action = next(self._steps)
        except StopIteration:
            return SUCCESS
        if self._acts:
            if not isinstance(action, dict):
                raise TypeError(f"a skill must yield a dict of action keys, not {type(action).__name__}")
            self.context.action, self.context.actor = action, self
        return RUNNING

    def terminate(self, new_status: Status) -> None:
        self.close()
        super().terminate(new_status)

    def close(self) -> None:
        if steps := self._steps:
            self._steps = None
            self.context.open_skills.remove(self)
            try:
                self.context.watchdog.run(self.name, steps.close)
            except BaseException as error:
                self._record(error)

    def _clear_the_way(self, takes_time: bool) -> None:
        for other in [each for each in self.context.open_skills if each.number > self.number]:
            fork: Node = other
            while fork.number > self.number:
                fork = cast(Node, fork.parent)
            # A sequence goes on after a success, so there only a skill that runs takes over.
            if isinstance(fork, Selector) or (takes_time and not isinstance(fork, Parallel)):
                other.close()
