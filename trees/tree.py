"""A resolved tree, running on py_trees for one episode."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, cast

from agentd.skills.agent import Agent
from agentd.trees import controls
from agentd.trees.grammar import CONTROLS
from agentd.trees.nodes import INVALID, RUNNING, SUCCESS, Change, Condition, Node, Skill, TreeContext
from agentd.trees.outline import outline
from agentd.trees.plugins import calls_of
from agentd.trees.spec import NodeSpec, TreeSpec, children_of
from agentd.trees.watchdog import Watchdog
from agentd.worlds.protocol import Action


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
        self._context = TreeContext(agent, watchdog or Watchdog())
        self._path: list[str] | None = None
        calls, children = calls_of(spec, agent.world), children_of(spec.nodes)
        built: dict[int, Node] = {}
        for number, node in reversed(list(enumerate(spec.nodes))):
            if call := calls.get(number):
                built[number] = (Skill if call.leaf.kind == "skill" else Condition)(call)
            else:
                built[number] = _control(node, [built[child] for child in children[number]])
            built[number].join(self._context, number, node)
        for row in outline(spec.nodes):
            built[row.core].title = row.name or built[row.core].title
        self.root = built[0]

    def tick(self) -> Tick:
        """Decide on the agent's current observation. A finished tree starts again."""
        context, root = self._context, self.root
        context.actor, context.changes, context.errors, context.interruption = None, [], [], ""
        for node in cast("Iterator[Node]", root.tick()):
            context.cause = node
            if node.status is not node.shown or node.feedback_message != node.shown_reason:
                node.show(node.status, node.feedback_message)
            if reason := context.interruption:
                self._halt(reason)
                return Tick({}, "failure", reason, context.changes, context.errors)
        if context.changes:
            self._path = None
        if root.status is RUNNING:
            actor = cast("Node | None", context.actor)
            # A skill that was halted after it chose, as by a timeout, does not get its action.
            action = context.action if actor and actor.status is RUNNING else {}
            return Tick(action, "running", "", context.changes, context.errors)
        if root.status is SUCCESS:
            return Tick({}, "success", "the tree succeeded", context.changes, context.errors)
        return Tick({}, "failure", root.feedback_message, context.changes, context.errors)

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
        self._context.changes, self._context.errors = [], []
        self._halt(reason)
        return self._context.changes

    @property
    def actor(self) -> str:
        """What reasons call the skill that chose the last tick's action."""
        return self._context.actor.title if self._context.actor else "the tree"

    @property
    def errors(self) -> list[dict[str, Any]]:
        """Of the last `tick` or `close`."""
        return self._context.errors

    def _halt(self, reason: str) -> None:
        self._context.cause, self._path = reason, None
        # After a tick that was cut short, a node may be running under one that is not yet.
        for node in self.root.iterate():
            if node.status is RUNNING:
                node.stop(INVALID)


def _control(node: NodeSpec, children: list[Node]) -> Node:
    parameters = CONTROLS[node.type].parameters
    kind: Callable[..., Node] = getattr(controls, node.type.title())
    return kind(children, *(node.params.get(name, each.default) for name, each in parameters.items()))
