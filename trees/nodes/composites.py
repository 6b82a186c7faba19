"""py_trees' own composites, which here also pass a child's reason up."""

from typing import cast

from py_trees import composites
from py_trees.common import ParallelPolicy, Status

from agentd.trees.nodes.base import FAILURE, Node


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
            self.run.cause = self.culprit()
        super().stop(new_status)
