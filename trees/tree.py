"""A resolved tree, running on py_trees for one episode."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, cast

from agentd.skills.agent import Agent
from agentd.trees.calls import calls_of
from agentd.trees.grammar import CONTROLS
from agentd.trees.nodes import composites, leaves, modifiers
from agentd.trees.nodes.base import INVALID, RUNNING, SUCCESS, Change, Node, Run
from agentd.trees.outline import outline
from agentd.trees.spec import NodeSpec, TreeSpec, children_of
from agentd.trees.watchdog import Watchdog
from agentd.worlds.protocol import Action

_CLASSES: dict[str, Callable[..., Node]] = {
    "sequence": composites.Sequence,
    "selector": composites.Selector,
    "parallel": composites.Parallel,
    "invert": modifiers.Invert,
    "repeat": modifiers.Repeat,
    "until": modifiers.Until,
    "while": modifiers.While,
    "timeout": modifiers.Timeout,
    "retry": modifiers.Retry,
    "if": modifiers.If,
    "optional": modifiers.Optional,
}


class Tick(NamedTuple):
    action: Action
    """Empty if no skill is acting."""
    status: Literal["running", "success", "failure"]
    reason: str
    changes: list[Change]
    """In order. A node that ends and starts again on one tick is there twice."""
    errors: list[dict[str, Any]]
    """For each leaf that raised: `node`, `name`, `error` and `traceback`."""


class Tree:
    def __init__(self, spec: TreeSpec, agent: Agent, watchdog: Watchdog | None = None) -> None:
        self.spec = spec
        self._run = Run(agent, watchdog or Watchdog())
        self._path: list[str] | None = None
        calls, children = calls_of(spec), children_of(spec.nodes)
        built: dict[int, Node] = {}
        for number, node in reversed(list(enumerate(spec.nodes))):
            if call := calls.get(number):
                built[number] = (leaves.Skill if call.leaf.kind == "skill" else leaves.Condition)(call)
            else:
                built[number] = _control(node, [built[child] for child in children[number]])
            built[number].join(self._run, number, node)
        for row in outline(spec.nodes):
            built[row.core].title = row.name or built[row.core].title
        self.root = built[0]

    def tick(self) -> Tick:
        """Decide on the agent's current observation. A finished tree starts again."""
        run, root = self._run, self.root
        run.actor, run.changes, run.errors, run.interruption = None, [], [], ""
        for node in cast("Iterator[Node]", root.tick()):
            run.cause = node
            if node.status is not node.shown or node.feedback_message != node.shown_reason:
                node.show(node.status, node.feedback_message)
            if reason := run.interruption:
                self._halt(reason)
                return Tick({}, "failure", reason, run.changes, run.errors)
        if run.changes:
            self._path = None
        if root.status is RUNNING:
            actor = cast("Node | None", run.actor)
            # A skill that was halted after it chose, as by a timeout, does not get its action.
            action = run.action if actor and actor.status is RUNNING else {}
            return Tick(action, "running", "", run.changes, run.errors)
        if root.status is SUCCESS:
            return Tick({}, "success", "the tree succeeded", run.changes, run.errors)
        return Tick({}, "failure", root.feedback_message, run.changes, run.errors)

    def running(self) -> list[str]:
        """The names from the root down to the running leaf."""
        if self._path is None:
            node: Any = self.root.running_below() if self.root.status is RUNNING else None
            path = []
            while node:
                path.append(node.name)
                node = node.parent
            self._path = path[::-1]
        return self._path

    def close(self, reason: str = "the tree was stopped") -> list[Change]:
        """Halt whatever is running, so that skills clean up."""
        self._run.changes, self._run.errors = [], []
        self._halt(reason)
        return self._run.changes

    @property
    def actor(self) -> str:
        """What reasons call the skill that chose the last tick's action."""
        return self._run.actor.title if self._run.actor else "the tree"

    @property
    def errors(self) -> list[dict[str, Any]]:
        """Of the last `tick` or `close`."""
        return self._run.errors

    def _halt(self, reason: str) -> None:
        self._run.cause, self._path = reason, None
        # After a tick that was cut short, a node may be running under one that is not yet.
        for node in self.root.iterate():
            if node.status is RUNNING:
                node.stop(INVALID)


def _control(node: NodeSpec, children: list[Node]) -> Node:
    parameters = CONTROLS[node.type].parameters
    return _CLASSES[node.type](
        children, *(node.params.get(name, each.default) for name, each in parameters.items())
    )
