"""`agentd nodes`: what a tree can be made of."""

import msgspec

from agentd.base.errors import InputError, suggest
from agentd.cli.options import Flag, Json, Plugins
from agentd.cli.output import print_json, print_table, print_text
from agentd.trees.catalog import NodeInfo, ParameterInfo, catalog
from agentd.trees.plugins import load_plugins
from agentd.trees.schema import tree_schema


def nodes(
    name: str | None = None, /, *, schema: Flag = False, plugins: Plugins = None, json: Json = False
) -> None:
    """List the nodes that trees can use.

    Parameters
    ----------
    name
        Describe this node in full.
    schema
        Print a JSON Schema of tree files, for an editor.
    """
    load_plugins(plugins or ())
    if schema:
        print_json(tree_schema())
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
