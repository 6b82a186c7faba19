"""Works out, without running a tree, whether it can succeed and which of its steps can never be done.

It speaks only of what is certain. A leaf that it knows nothing about may end either way at any time.
"""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterable
from functools import cache
from math import inf
from typing import Any, NamedTuple

from agentd.base.located import Problem
from agentd.trees.grammar import MODIFIERS
from agentd.trees.plugins import Call, calls_of
from agentd.trees.spec import NodeSpec, TreeSpec, children_of

NEVER = inf
_TIMED = ("wait", "act", "random_actions")
"""They last for their `ticks`, and cannot fail."""
_NEVER_DONE_ALREADY = ("chop", "mine", "tunnel")


class Ends(NamedTuple):
    """The fewest ticks from a node's start to each of its ends."""

    success: float
    failure: float
    why: str = ""
    """What keeps it from an end, unless that is simply what it says, as with `fail`."""

    def swapped(self) -> "Ends":
        return Ends(self.failure, self.success, self.why)


class Outlook(NamedTuple):
    can_succeed: bool
    why_not: str
    dead_steps: list[Problem]


def outlook(spec: TreeSpec) -> Outlook:
    calls, children = calls_of(spec), children_of(spec.nodes)
    ends: dict[int, Ends] = {}
    dead: list[Problem] = []
    for number, node in reversed(list(enumerate(spec.nodes))):
        below = [ends[child] for child in children[number]]
        if number in calls:
            ends[number] = _of_leaf(node, calls[number])
        elif node.type in ("sequence", "selector"):
            steps = [_core(spec, children, child) for child in children[number]]
            ends[number] = _in_turn(node, steps, below, dead)
        else:
            ends[number] = _of_control(node, _core(spec, children, number), below)
    can_succeed = ends[0].success < NEVER
    return Outlook(can_succeed, "" if can_succeed else ends[0].why, dead[::-1])


def _core(spec: TreeSpec, children: list[list[int]], number: int) -> NodeSpec:
    """The node inside its modifiers, which is what its author would call it."""
    while spec.nodes[number].type in MODIFIERS:
        number = children[number][-1]
    return spec.nodes[number]


def _in_turn(node: NodeSpec, steps: list[NodeSpec], below: list[Ends], dead: list[Problem]) -> Ends:
    """A selector is a sequence with success and failure swapped."""
    is_sequence, remembers = node.type == "sequence", node.params.get("memory", True)
    elapsed, way_out, why = 0.0, NEVER, ""
    restarted: NodeSpec | None = None
    for index, (step, ends) in enumerate(zip(steps, below, strict=True)):
        onward, out, _ = ends if is_sequence else ends.swapped()
        cut_short = ""
        if restarted and ends.success > 0 and (ends.success < NEVER or ends.why):
            cut_short = (
                f"{step.name!r} is halted after one tick, every time: with 'memory: false' the {node.type} "
                f"goes back to {restarted.name!r}, which starts again"
            )
            dead.append(Problem(step.source, f"{cut_short}; use 'memory: true', or give that step an 'if'"))
        if restarted:
            onward, out = NEVER if onward else 0, NEVER if out else 0
        way_out, elapsed = min(way_out, elapsed + out), elapsed + onward
        why = cut_short or ends.why or ("" if is_sequence else why)
        if onward == NEVER:
            is_stuck = ends.why and ends.success == NEVER and not cut_short
            if is_stuck and index + 1 < len(steps):
                following = steps[index + 1]
                dead.append(Problem(following.source, f"{following.name!r} is never reached: {ends.why}"))
            break
        if onward and not remembers:
            restarted = step
    return Ends(elapsed, way_out, why) if is_sequence else Ends(way_out, elapsed, why)


def _of_control(node: NodeSpec, core: NodeSpec, below: list[Ends]) -> Ends:
    test, (success, failure, why) = below[0], below[-1]
    count = next(iter(node.params.values()), None)
    match node.type:
        case "parallel":
            whole = min if node.params.get("succeed_on") == "one" else max
            why = next((each.why for each in below if each.success == NEVER), "")
            return Ends(whole(each.success for each in below), min(each.failure for each in below), why)
        case "invert":
            return Ends(failure, success, why)
        case "optional":
            return Ends(min(success, failure), NEVER, why)
        case "if" | "while":
            return Ends(test.success + success, min(test.failure, failure), why)
        case "until":
            return Ends(test.success, failure, f"the 'until' of {core.name!r} can never hold")
        case "timeout":
            ticks = node.params["ticks"]
            if ticks < success < NEVER:
                success, why = NEVER, f"{core.name!r} needs {success:g} ticks, and its timeout is {ticks}"
            return Ends(success, min(failure, ticks), why)
        case "repeat" if count == "forever":
            return Ends(NEVER, failure, f"{core.name!r} repeats for ever")
        case "retry" if count == "forever":
            return Ends(success, NEVER, why or f"{core.name!r} is tried again for ever")
        case "repeat":
            return Ends(success * node.params["times"], failure, why)
    return below[-1]


def _of_leaf(node: NodeSpec, call: Call) -> Ends:
    if node.type in _TIMED:
        ticks = call.arguments["ticks"]
        return Ends(NEVER, NEVER, f"{node.name!r} never ends") if ticks == "forever" else Ends(ticks, NEVER)
    if node.type in ("succeed", "set"):
        return Ends(0, NEVER)
    if node.type == "fail":
        return Ends(NEVER, 0)
    takes_time = node.type in _NEVER_DONE_ALREADY or _must_yield(_body(call.leaf.function), call.arguments)
    return Ends(int(takes_time), 0)


@cache
def _body(function: Callable[..., Any]) -> list[ast.stmt]:
    """Empty unless it is a generator whose own source can be read."""
    if not inspect.isgeneratorfunction(function):
        return []
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body
    except (AttributeError, OSError, SyntaxError, ValueError):
        return []
    return definition.body if isinstance(definition, ast.FunctionDef) else []


def _must_yield(body: Iterable[ast.stmt], arguments: dict[str, Any]) -> bool:
    """Whether these statements cannot return before they have yielded."""
    for statement in body:
        inner: list[ast.stmt] = []
        match statement:
            case ast.Expr(ast.Yield()):
                return True
            case ast.With() | ast.Try(handlers=[]) | ast.While(ast.Constant(True)):
                inner = statement.body
            case ast.For(iter=ast.Call(ast.Name("range"), [ast.Constant(int(times))])) if times > 0:
                inner = statement.body
            case ast.For(iter=ast.Call(ast.Name("range"), [ast.Name(name)])) if arguments.get(name):
                inner = statement.body
        if inner and _must_yield(inner, arguments):
            return True
        for part in ast.walk(statement):
            is_rebound = (
                isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store) and part.id in arguments
            )
            if is_rebound or isinstance(part, ast.Return | ast.Break | ast.Continue):
                return False
    return False
