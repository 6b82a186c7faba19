"""`agentd check` and `agentd nodes`: what is wrong with a tree, and what one can be made of."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import msgspec
from cyclopts import Parameter

from agentd.base.errors import InputError, suggest
from agentd.base.located import LocatedError, Place, Problem
from agentd.base.text import printable
from agentd.base.yamlfile import parse_assignments
from agentd.cli.options import Assignments, Flag, Json, Keys, Plugins
from agentd.cli.output import print_json, print_table, print_text
from agentd.trees.catalog import NodeInfo, ParameterInfo, catalog, tree_schema
from agentd.trees.checks import models_needed, prepared_task, unmet_needs
from agentd.trees.loader import load_tree
from agentd.trees.outline import outline
from agentd.trees.outlook import outlook
from agentd.trees.plugins import load_plugins
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Capabilities
from agentd.worlds.sim.tasks import HELLO

World: TypeAlias = Annotated[
    str | None, Parameter(help="A running world, to ask for its names. By default, the simulator's are used.")
]


def check(
    file: str,
    /,
    *,
    assignments: Assignments = None,
    plugins: Plugins = None,
    world: World = None,
    keys: Keys = None,
    json: Json = False,
) -> None:
    """Check a tree file without running it, and print the tree as it would run.

    Args:
        file: A tree file, or the name of a shipped tree.
    """
    try:
        load_plugins(plugins)
        hello = _hello(world, keys)
        spec = load_tree(file, parse_assignments(assignments), hello, is_guess=world is None)
        can_succeed, why_not, dead_steps = outlook(spec)
        if dead_steps and not can_succeed:
            raise LocatedError(Problem(place, f"the tree cannot finish: {why}") for place, why in dead_steps)
        models = models_needed(spec)
        if world:
            prepared_task(spec, hello)
        warnings = [*dead_steps, *([] if world else _doubts(spec))]
    except LocatedError as error:
        if json:
            print_json({"ok": False, "errors": _as_data(error.problems)})
        raise
    if json:
        facts = {"name": spec.name, "nodes": len(spec.nodes), "task": spec.task, "params": spec.params}
        doubts = {"warnings": _as_data(warnings), "can_succeed": can_succeed}
        print_json({"ok": True, "errors": [], **doubts, **facts, "models": models, "pins": spec.pins})
        return
    print_text("\n".join(map(printable, outline(spec.nodes))))
    if spec.params:
        print_text(
            "parameters: " + ", ".join(printable(f"{name}={value}") for name, value in spec.params.items())
        )
    for place, why in warnings:
        print_text(f"{place}: warning: {why}")
    if why_not:
        print_text(f"it can end only by failing or being stopped: {why_not}")
    verdict = "can run" if warnings else "is sound"
    print_text(f"{file} {verdict}: task {spec.task.name}, models: {', '.join(models) or 'none'}")


def _hello(world: str | None, keys: Path | None) -> Capabilities:
    if world is None:
        return HELLO
    from agentd.worlds.wire.client import RemoteWorld

    with closing(RemoteWorld(world, keys)) as remote:
        return remote.hello()


def _doubts(spec: TreeSpec) -> list[Problem]:
    """What keeps the simulator from playing a tree, which may be meant for another world."""
    if spec.task.name in HELLO.tasks:
        return unmet_needs(spec, HELLO, spec.task.name)
    message = f"the simulator has no task {spec.task.name!r}; add --world to check its items and keys"
    return [Problem(Place(spec.file), message)]


def _as_data(problems: list[Problem]) -> list[dict[str, Any]]:
    return [{**place._asdict(), "message": message} for place, message in problems]


def nodes(
    name: str | None = None,
    /,
    *,
    schema: Flag = False,
    world: World = None,
    keys: Keys = None,
    plugins: Plugins = None,
    json: Json = False,
) -> None:
    """List the nodes that trees can use.

    Args:
        name: Describe this node in full.
        schema: Print a JSON Schema of tree files, for an editor.
    """
    load_plugins(plugins)
    if schema:
        print_json(tree_schema(_hello(world, keys)))
        return
    chosen = [node for node in catalog() if name in (None, node.name)]
    if not chosen:
        raise InputError(f"unknown node {name!r}; {suggest(str(name), (node.name for node in catalog()))}")
    if json:
        print_json(chosen)
    elif name:
        _describe(chosen[0])
    else:
        print_table(("node", "kind", "parameters", "what it does"), map(_row, chosen))


def _row(node: NodeInfo) -> tuple[str, ...]:
    parameters = (each.name if each.required else f"{each.name}={_default(each)}" for each in node.parameters)
    return node.name, node.kind, " ".join(parameters), " ".join(node.help.split("\n\n")[0].split())


def _describe(node: NodeInfo) -> None:
    print_text(f"{node.name} ({node.kind})\n\n{node.help}\n")
    if node.parameters:
        rows = ((each.name, _default(each), each.type) for each in node.parameters)
        print_table(("parameter", "default", "type"), rows)


def _default(parameter: ParameterInfo) -> str:
    return "required" if parameter.required else msgspec.json.encode(parameter.default).decode().strip('"')
