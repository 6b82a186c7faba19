"""Checks of a resolved tree: that it is sound, and that a world has what it needs."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
import structlog

from agentd.base.errors import InputError, suggest
from agentd.base.located import LocatedError, Place, Problem, Value, error_at
from agentd.skills.registry import Names
from agentd.trees.document import checked_task
from agentd.trees.grammar import COMPOSITES, CONTROLS
from agentd.trees.outlook import outlook
from agentd.trees.parameters import check_arguments, parameters_of
from agentd.trees.plugins import calls_of, leaves
from agentd.trees.spec import MAX_DEPTH, MAX_NODES, VERSION, NodeSpec, TreeSpec, children_of
from agentd.trees.watchdog import blaming
from agentd.worlds import survival
from agentd.worlds.building import verbs
from agentd.worlds.protocol import Capabilities, Task

TOO_DEEP = f"the tree is more than {MAX_DEPTH} nodes deep here; flatten it"

log = structlog.get_logger()


def spec_from_data(data: Any) -> TreeSpec:
    """Check a tree that was resolved elsewhere. It reads no file."""
    try:
        if isinstance(data, dict) and data.get("version", VERSION) != VERSION:
            raise InputError(f"the tree is of version {data['version']!r:.20}; this agentd reads {VERSION}")
        spec = msgspec.convert(data, TreeSpec)
        msgspec.json.encode(spec)  # The log must be able to hold it.
        if not 0 < len(spec.nodes) <= MAX_NODES:
            raise InputError(f"a tree has from 1 to {MAX_NODES:,} nodes, not {len(spec.nodes):,}")
        nodes = [_checked(node) for node in spec.nodes]
    except (msgspec.MsgspecError, TypeError, RecursionError) as error:
        raise InputError(f"not a resolved tree: {error}") from None
    check_structure(nodes)
    spec = msgspec.structs.replace(spec, nodes=nodes)
    calls_of(spec)
    return spec


def check_structure(nodes: Sequence[NodeSpec]) -> None:
    for number, node in enumerate(nodes):
        if not (0 < node.depth <= nodes[number - 1].depth + 1 if number else node.depth == 0):
            raise error_at(node.source, f"node {number} has no parent at depth {node.depth - 1}")
        if node.depth > MAX_DEPTH:
            raise error_at(node.source, TOO_DEEP)
    children = children_of(nodes)
    actor: list[NodeSpec | None] = [None] * len(nodes)
    not_a_test: list[NodeSpec | None] = [None] * len(nodes)
    problems = []
    for number in reversed(range(len(nodes))):
        node, below = nodes[number], children[number]
        leaf = leaves().get(node.type)
        wanted = 0 if leaf else CONTROLS[node.type].children
        if len(below) != (max(len(below), 1) if wanted is None else wanted):
            raise error_at(node.source, f"{node.type} cannot have {len(below)} children")
        actors = [found for child in below if (found := actor[child])]
        actor[number] = node if leaf and leaf.acts else next(iter(actors), None)
        is_test = leaf.kind == "condition" if leaf else node.type in COMPOSITES
        not_a_test[number] = (
            next(filter(None, (not_a_test[child] for child in below)), None) if is_test else node
        )
        if node.type == "parallel" and len(actors) > 1:
            first, second = actors[:2]
            message = (
                f"{first.type!r} and {second.type!r} both act under one parallel, and a tick has one action"
            )
            problems.append(Problem(second.source, f"{message}; use a sequence or a selector"))
        if wanted == 2 and (stranger := not_a_test[below[0]]):
            conditions = [name for name, each in leaves().items() if each.kind == "condition"]
            message = f"{node.type!r} takes a condition, and {stranger.type!r} is not one"
            problems.append(
                Problem(stranger.source, f"{message}; use one of: {', '.join(sorted(conditions))}")
            )
    if problems:
        raise LocatedError(reversed(problems))


def models_needed(spec: TreeSpec) -> list[str]:
    needed: set[str] = set()
    for number, (leaf, arguments) in calls_of(spec).items():
        needed |= _names(leaf.models, arguments, spec.nodes[number])
    return sorted(needed)


def task_for(spec: TreeSpec, world: Capabilities) -> Task:
    """The task to ask `world` for. Refuses a tree that needs something the world lacks.

    A step that can never be done gets only a warning, since the rest of the tree may still be of use.
    """
    task = prepared_task(spec, world)
    for place, message in outlook(spec).dead_steps:
        _warn_once(f"{place}: {message}")
    return task


def prepared_task(spec: TreeSpec, world: Capabilities) -> Task:
    task = checked_task(Value.of(msgspec.to_builtins(spec.task), Place(spec.file)), world)
    if problems := unmet_needs(spec, world, task.name):
        raise LocatedError(problems)
    world = world.for_task(task.name)
    for number, (leaf, arguments) in calls_of(spec, world).items():
        if leaf.prepare:
            with blaming(f"{leaf.name}: its prepare", spec.nodes[number].source):
                task = leaf.prepare(world, task, **arguments)
                if not isinstance(task, Task):
                    raise TypeError(f"it must return a Task, not {type(task).__name__}")
    return task


def unmet_needs(spec: TreeSpec, world: Capabilities, task: str) -> list[Problem]:
    """One problem for each set of keys that nodes need and the task lacks."""
    known = {*world.observations, *world.actions, *survival.OBSERVATIONS, *survival.ACTIONS, *verbs.ACTIONS}
    world = world.for_task(task)
    offered = {*world.observations, *world.actions}
    problems: dict[str, Problem] = {}
    for number, (leaf, arguments) in calls_of(spec, world).items():
        node = spec.nodes[number]
        if lacking := sorted(_names(leaf.needs, arguments, node) - offered):
            keys = ", ".join(lacking)
            hint = "" if lacking[0] in (*known, *verbs.OBSERVATIONS) else f"; {suggest(lacking[0], offered)}"
            message = f"{leaf.name} needs {keys}, which the world {world.name!r} lacks in the task {task!r}"
            problems.setdefault(keys, Problem(node.source, message + hint))
    return list(problems.values())


@cache
def _warn_once(reason: str) -> None:
    log.warning("a step of the tree can never be done", reason=reason)


def _names(names: Names, arguments: dict[str, Any], node: NodeSpec) -> set[str]:
    if not callable(names):
        return set(names)
    with blaming(f"{node.type}: naming what it needs", node.source):
        return set(names(**arguments))


def _checked(node: NodeSpec) -> NodeSpec:
    if node.type in CONTROLS:
        parameters = CONTROLS[node.type].parameters
    elif node.type in leaves():
        parameters = parameters_of(leaves()[node.type])
    else:
        hint = suggest(node.type, [*CONTROLS, *leaves()])
        raise error_at(
            node.source, f"unknown node {node.type!r}; give the daemon its --plugin too, or: {hint}"
        )
    given = {name: Value.of(value, node.source) for name, value in node.params.items()}
    return msgspec.structs.replace(node, params=check_arguments(given, parameters, node.type, node.source))
