"""Nodes with children: py_trees' composites, which here also pass a child's reason up, and our modifiers.

Each class is named after its word in a tree file. Modifiers count world ticks, never seconds, so pauses and
replays change nothing. A loop restarts its body on the tick that the body ends, so no tick is lost. A body
that began and ended on one tick is restarted on the next, so no tick lasts for ever.
"""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from typing import Literal, TypeAlias, cast

from py_trees import composites
from py_trees.behaviour import Behaviour
from py_trees.common import ParallelPolicy, Status
from py_trees.composites import Composite

from agentd.trees.nodes import FAILURE, INVALID, RUNNING, SUCCESS, Node


class _Composite(Node, composites.Composite):
    def initialise(self) -> None:
        self.feedback_message = ""

    def terminate(self, new_status: Status) -> None:
        if new_status is FAILURE:
            self.fail_with(self.culprit())
        super().terminate(new_status)

    def culprit(self) -> Node:
        return cast(Node, self.current_child)


class Sequence(_Composite, composites.Sequence):
    def __init__(self, children: list[Node], memory: bool) -> None:
        super().__init__("sequence", memory, children)


class Selector(_Composite, composites.Selector):
    def __init__(self, children: list[Node], memory: bool) -> None:
        super().__init__("selector", memory, children)

    def culprit(self) -> Node:
        """The last child that really tried: a guard that did not apply explains nothing."""
        children = cast(list[Node], self.children)
        return next((child for child in reversed(children) if not child.refused), children[-1])


class Parallel(_Composite, composites.Parallel):
    def __init__(self, children: list[Node], memory: bool, succeed_on: str) -> None:
        policy = ParallelPolicy.SuccessOnAll(memory) if succeed_on == "all" else ParallelPolicy.SuccessOnOne()
        super().__init__("parallel", policy, children)

    def stop(self, new_status: Status = Status.INVALID) -> None:
        if new_status is not Status.INVALID:
            self.context.cause = self.culprit()
        super().stop(new_status)


Ticking: TypeAlias = Generator[Behaviour, None, Status]


class _Modifier(Node, Composite):
    def __init__(self, children: list[Node]) -> None:
        super().__init__(type(self).__name__, children)
        self.condition, self.body = children[0], children[-1]

    def tick(self) -> Iterator[Behaviour]:
        if self.status is not RUNNING:
            self.feedback_message = ""
            self.initialise()
        self.status = yield from self.advance()
        if self.status is not RUNNING and self.body.status is RUNNING:
            self.body.stop(INVALID)
        yield self

    @abstractmethod
    def advance(self) -> Ticking:
        """Tick the children, and return the new status."""

    def as_body(self) -> Status:
        return self.fail_with(self.body) if self.body.status is FAILURE else self.body.status


class Invert(_Modifier):
    def advance(self) -> Ticking:
        yield from self.body.tick()
        if self.body.status is SUCCESS:
            return self.fail(f"{self.body.name}: succeeded, and is inverted", refused=True)
        return SUCCESS if self.body.status is FAILURE else RUNNING


class Optional(_Modifier):
    def advance(self) -> Ticking:
        yield from self.body.tick()
        return RUNNING if self.body.status is RUNNING else SUCCESS


class If(_Modifier):
    def advance(self) -> Ticking:
        if self.status is not RUNNING:
            yield from self.condition.tick()
            if self.condition.status is FAILURE:
                return self.fail_with(self.condition)
        yield from self.body.tick()
        return self.as_body()


class While(_Modifier):
    def advance(self) -> Ticking:
        yield from self.condition.tick()
        if self.condition.status is FAILURE:
            return self.fail_with(self.condition)
        yield from self.body.tick()
        return self.as_body()


class Until(_Modifier):
    def advance(self) -> Ticking:
        while True:
            yield from self.condition.tick()
            if self.condition.status is SUCCESS:
                return SUCCESS
            resumed = self.body.status is RUNNING
            yield from self.body.tick()
            if self.body.status is not SUCCESS:
                return self.as_body()
            if not resumed:
                return RUNNING


class Timeout(_Modifier):
    def __init__(self, children: list[Node], ticks: int) -> None:
        super().__init__(children)
        self._ticks = ticks

    def initialise(self) -> None:
        self._deadline = self.context.agent.tick + self._ticks

    def advance(self) -> Ticking:
        yield from self.body.tick()
        if self.body.status is RUNNING and self.context.agent.tick >= self._deadline:
            self.context.cause = f"timed out after {self._ticks} ticks"
            return self.fail(f"{self.body.running_below().title}: {self.context.cause}")
        return self.as_body()


class _Counted(_Modifier):
    again_after: Status

    def __init__(self, children: list[Node], limit: int | Literal["forever"]) -> None:
        super().__init__(children)
        self._limit = limit

    def initialise(self) -> None:
        self._rounds = 0

    def advance(self) -> Ticking:
        while True:
            resumed = self.body.status is RUNNING
            yield from self.body.tick()
            if self.body.status is not self.again_after:
                return self.as_body()
            self._rounds += 1
            if self._rounds == self._limit:
                return self.as_body()
            if not resumed:
                return RUNNING


class Repeat(_Counted):
    again_after = SUCCESS


class Retry(_Counted):
    again_after = FAILURE
