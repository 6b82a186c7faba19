"""`agentd check`: find every mistake in a tree file without running it."""

from agentd.base.located import LocatedError
from agentd.cli.options import Assignments, Json, Plugins, parse_assignments
from agentd.cli.output import print_json, print_text
from agentd.trees.checks import models_needed
from agentd.trees.loader import load_tree
from agentd.trees.outline import outline
from agentd.trees.plugins import load_plugins


def check(
    file: str, /, *, assignments: Assignments = None, plugins: Plugins = None, json: Json = False
) -> None:
    """Check a tree file without running it, and print the tree as it would run.

    Parameters
    ----------
    file
        A tree file, or the name of a shipped tree.
    """
    try:
        load_plugins(plugins or ())
        spec = load_tree(file, parse_assignments(assignments))
    except LocatedError as error:
        if json:
            errors = [{**place._asdict(), "message": message} for place, message in error.problems]
            print_json({"ok": False, "errors": errors})
        raise
    models = models_needed(spec)
    if json:
        facts = {"name": spec.name, "nodes": len(spec.nodes), "task": spec.task, "params": spec.params}
        print_json({"ok": True, "errors": [], **facts, "models": models, "pins": spec.pins})
        return
    print_text("\n".join(map(str, outline(spec.nodes))))
    if spec.params:
        print_text("parameters: " + ", ".join(f"{name}={value}" for name, value in spec.params.items()))
    print_text(f"{file} is sound: task {spec.task.name}, models: {', '.join(models) or 'none'}")
