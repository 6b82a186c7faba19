"""`agentd eval`: play a tree on many seeds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeAlias

import msgspec
import structlog
from cyclopts import Parameter

from agentd.base.errors import InputError
from agentd.base.files import json_text
from agentd.base.text import printable
from agentd.base.yamlfile import parse_assignments
from agentd.cli.options import Assignments, Cluster, Force, Json, Keys, Plugins, WorkerCount
from agentd.cli.output import print_json, print_table, print_text
from agentd.cli.progress import progress_bars
from agentd.models.store import Store
from agentd.training import evaluation as evaluations
from agentd.training.episodes import Evaluation
from agentd.training.evaluation import EVALUATION_FOLDER, label, versions
from agentd.training.folders import new_folder
from agentd.training.summary import Difference, Summary, compare, summarise
from agentd.training.workers import cores, open_workers
from agentd.trees.loader import load_tree
from agentd.trees.plugins import load_plugins
from agentd.trees.spec import TreeSpec
from agentd.worlds.sim.tasks import HELLO
from agentd.worlds.wire.messages import world_endpoint

Repeated: TypeAlias = Annotated[list[str] | None, Parameter(negative=())]

log = structlog.get_logger()


def evaluate(
    *,
    tree: str,
    seeds: str = "0:100",
    assignments: Assignments = None,
    world: Repeated = None,
    model: Repeated = None,
    out: Path | None = None,
    record: Path | None = None,
    force: Force = False,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    plugins: Plugins = None,
    keys: Keys = None,
    json: Json = False,
) -> None:
    """Play a tree on many seeds and report its success rate.

    Args:
        tree: A tree file, or the name of a shipped one.
        seeds: FIRST:END without the end, or a list such as 3,7,20:30.
        world: The endpoint of a world to play in, instead of the simulator. Repeat it to spread the episodes.
        model: NAME@VERSION, or a model's folder. Give a name twice to compare two versions on the same seeds.
        out: The folder for the rows. An unfinished evaluation there is carried on.
        record: Also write each episode into this folder as a MineRL demonstration.
    """
    if record and cluster:
        raise InputError("--record writes on this machine, so it cannot be used with --cluster")
    if record and record.exists() and not record.is_dir():
        raise InputError(f"--record {record}: expected a folder, but this is a file")
    sources = load_plugins(plugins)
    # Each worker checks the tree against its world before a reset, since only it may be able to reach it.
    spec = load_tree(tree, parse_assignments(assignments), None if world else HELLO)
    store, earlier = Store(), evaluations.earlier_versions(out) if out else {}
    evaluation = Evaluation(
        spec=spec,
        seeds=evaluations.parse_seeds(seeds),
        model_sets=evaluations.choose_model_sets(spec, model or [], store, earlier),
        worlds=list(dict.fromkeys(str(world_endpoint(endpoint)) for endpoint in world or [])),
        keys=keys,
        plugins=sources,
        record=record and record.resolve(),
    )
    folder = out or new_folder("evals", "eval")
    with EVALUATION_FOLDER.claim(folder, force) as outputs:
        log.info("to carry on after a kill, give this folder as --out", folder=str(folder))
        total = len(evaluation.seeds) * len(evaluation.model_sets)
        count = min(workers or len(evaluation.worlds) or cores(), total)
        with open_workers(count, cluster) as pool, progress_bars() as show:

            def show_played(played: int, successes: int) -> None:
                show(spec.name, played / total, f"{successes} of {played} succeeded")

            results = evaluations.play_evaluation(evaluation, folder, pool, show_played)
        first, *others = map(summarise, map(versions, evaluation.model_sets), results)
        for other, rows in zip(others, results[1:], strict=True):
            other.difference = compare(results[0], rows)
        report = {"tree": spec.name, "seeds": seeds, **msgspec.to_builtins(first), "compared": others}
        outputs.write(folder / "summary.json", json_text(report))
    if now := _superseded(earlier, spec, model or [], store):
        log.warning(
            f"{folder} keeps to {label(first.models)}, which it started with, "
            f"but {label(now)} is current now; to evaluate that, give another --out"
        )
    if json:
        print_json(report | {"out": folder, "current_now": now})
        return
    for summary in (first, *others):
        _print_summary(f"{spec.name}, seeds {seeds}", summary)
        if summary.difference:
            _print_difference(printable(label(first.models)), summary.difference)
    print_text(f"Rows: {folder / 'episodes.csv'}")


def _superseded(earlier: dict[str, str], spec: TreeSpec, asked: list[str], store: Store) -> dict[str, str]:
    """The current version of each model that only the folder holds to another one."""
    chosen = {*spec.pins, *(reference.partition("@")[0] for reference in asked)}
    followed = (name for name in earlier if name not in chosen and earlier[name] not in asked)
    return {name: now for name in followed if (now := store.current(name)) and now != earlier[name]}


def _print_summary(title: str, summary: Summary) -> None:
    rate = summary.success_rate
    ticks = "" if summary.median_ticks is None else f", in a median of {summary.median_ticks:,.0f} ticks"
    print_text(printable(f"{title}, with {label(summary.models)}" if summary.models else title))
    interval = f"{rate.value:.1%}, 95% interval {rate.low:.1%} to {rate.high:.1%}"
    print_text(f"{summary.successes} of {summary.episodes} succeeded ({interval}){ticks}\n")
    items = [
        (item, f"{got.share:.1%}", f"{got.median_tick:,.0f}", f"{summary.mean_inventory.get(item, 0):.2f}")
        for item, got in summary.reached.items()
    ]
    tables: dict[tuple[str, ...], Sequence[Sequence[object]]] = {
        ("item", "reached", "median tick", "mean at the end"): items,
        ("detail", "mean"): [(key, f"{value:.4g}") for key, value in summary.mean_details.items()],
        ("failed", "cause"): [(count, cause) for cause, count in summary.causes.items()],
        ("world faults", "cause"): [(count, cause) for cause, count in summary.world_faults.items()],
    }
    for columns, rows in tables.items():
        if rows:
            print_table(columns, rows)
            print_text("")


def _print_difference(baseline: str, difference: Difference) -> None:
    rate, ticks = difference.success_rate, difference.ticks
    print_text(
        f"Against {baseline} on {difference.pairs} seeds: {difference.gained} gained, {difference.lost} lost"
    )
    print_text(f"  success rate {rate.value:+.1%} (95% interval {rate.low:+.1%} to {rate.high:+.1%})")
    if ticks:
        interval = f"95% interval {ticks.low:+.0f} to {ticks.high:+.0f}"
        print_text(f"  ticks when both succeed {ticks.value:+.0f} ({interval})")
    print_text("")
