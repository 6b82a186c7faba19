"""`agentd check`: find every mistake in a tree file without running it."""

from typing import Any

from agentd.base.located import LocatedError, Problem
from agentd.base.text import plain
from agentd.cli.options import Assignments, Json, Plugins, parse_assignments
from agentd.cli.output import print_json, print_text
from agentd.trees.checks import models_needed
from agentd.trees.loader import load_tree
from agentd.trees.outline import outline
from agentd.trees.outlook import outlook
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
        can_succeed, why_not, dead_steps = outlook(spec)
        if dead_steps and not can_succeed:
            raise LocatedError(Problem(place, f"the tree cannot finish: {why}") for place, why in dead_steps)
        models = models_needed(spec)
    except LocatedError as error:
        if json:
            print_json({"ok": False, "errors": _as_data(error.problems)})
        raise
    if json:
        facts = {"name": spec.name, "nodes": len(spec.nodes), "task": spec.task, "params": spec.params}
        doubts = {"warnings": _as_data(dead_steps), "can_succeed": can_succeed}
        print_json({"ok": True, "errors": [], **doubts, **facts, "models": models, "pins": spec.pins})
        return
    print_text("\n".join(map(plain, outline(spec.nodes))))
    if spec.params:
        print_text(
            "parameters: " + ", ".join(plain(f"{name}={value}") for name, value in spec.params.items())
        )
    for place, why in dead_steps:
        print_text(f"{place}: warning: {why}")
    if why_not:
        print_text(f"it can end only by failing or being stopped: {why_not}")
    verdict = "can run" if dead_steps else "is sound"
    print_text(f"{file} {verdict}: task {spec.task.name}, models: {', '.join(models) or 'none'}")


def _as_data(problems: list[Problem]) -> list[dict[str, Any]]:
    return [{**place._asdict(), "message": message} for place, message in problems]
