"""Gives skills and conditions, which are plain functions, the tree's life cycle."""

import traceback
from collections.abc import Generator, Iterator
from functools import partial

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from agentd.skills.registry import Failed, Steps
from agentd.trees.calls import Call
from agentd.trees.nodes.base import RUNNING, SUCCESS, Node
from agentd.trees.watchdog import Interrupted, describe, is_signal


class _Leaf(Node):
    def __init__(self, call: Call) -> None:
        super().__init__(call.leaf.name)
        self._function = partial(call.leaf.function, **call.arguments)
        self._acts = call.leaf.acts

    def tick(self) -> Iterator[Behaviour]:
        # Behaviour.tick without its logging and validation, which cost more than most leaves do.
        self.feedback_message = ""
        try:
            self.status = self.run.watchdog.run(self.name, self.update)
        except Failed as failure:
            reason = f"{self.title}: {str(failure) or 'failed'}"
            self.status = self.fail(reason, refused=isinstance(self, Condition))
        except BaseException as error:
            self.status = self.fail(self._record(error))
        yield self

    def _record(self, error: BaseException) -> str:
        if is_signal(error):
            raise error
        if isinstance(error, Interrupted):
            reason = self.run.interruption = f"{self.title}: {error}"
        else:
            reason = f"{self.title}: raised {describe(error)}"
        if reason != self.shown_reason:
            trace = "".join(traceback.format_exception(error))
            self.run.errors.append(
                {"node": self.number, "name": self.name, "error": reason, "traceback": trace}
            )
        return reason


class Condition(_Leaf):
    def update(self) -> Status:
        answer = self._function(self.run.agent)
        if isinstance(answer, Generator):
            raise TypeError("a condition must return its answer, not yield")
        return SUCCESS if answer else self.fail(f"{self.name}: false", refused=True)


class Skill(_Leaf):
    _steps: Steps

    def update(self) -> Status:
        if self.status is not RUNNING:
            steps = self._function(self.run.agent)
            if steps is None:
                return SUCCESS
            if not isinstance(steps, Generator):
                raise TypeError("a skill must yield its actions, not return them")
            self._steps = steps
        try:
            action = next(self._steps)
        except StopIteration:
            return SUCCESS
        if self._acts:
            if not isinstance(action, dict):
                self._steps.close()
                raise TypeError(f"a skill must yield a dict of action keys, not {type(action).__name__}")
            self.run.action, self.run.actor = action, self
        return RUNNING

    def terminate(self, new_status: Status) -> None:
        if self.status is RUNNING:
            try:
                self.run.watchdog.run(self.name, self._steps.close)
            except BaseException as error:
                self._record(error)
        super().terminate(new_status)
