"""What happened in a log and why, for `agentd replay show`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from agentd.base.text import printable
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.sites import site_at
from agentd.trees.outline import MARKS, NodeState, RowStatus, TreeStatus
from agentd.worlds.protocol import Action, Task

_LONGEST_VALUE = 1000
_EXACT_DIGITS, _ROUNDED_DIGITS, _LEAST_DECIMALS = 12, 6, 3


class NodeReport(NodeState, kw_only=True):
    """Its `ticks` include the present run."""

    number: int
    depth: int
    type: str
    name: str
    source: str


class Report(msgspec.Struct, kw_only=True):
    """The whole episode's outcome, and from `tick` on, how things stood at the tick that was asked for."""

    log: str
    status: str
    reason: str
    complete: bool
    ticks: int
    first_tick: int
    seed: int
    task: Task
    world: str
    started: str
    details: dict[str, Any]
    tick: int
    tree: str
    path: list[str]
    """The nodes down to the one that was running, or that brought the end."""
    models: dict[str, str]
    inventory: dict[str, int]
    equipped: str | None
    observations: dict[str, Any]
    reached: dict[str, int]
    site: dict[str, int] | None
    """How many blocks are placed, missing and wrong."""
    pose: list[int] | None
    action: Action | None
    debug: dict[str, Any] | None
    decision: records.Decision | None
    notes: list[records.Note]
    note_counts: dict[str, int]
    nodes: list[NodeReport]


def report(log: Log, tick: int | None = None) -> tuple[Report, list[RowStatus]]:
    end = log.scene_at(log.last)
    scene = end if tick is None else log.scene_at(log.window(tick, None)[0])
    result, now, tree = end.result, scene.now, scene.tree_status()
    step, site = now.step or records.Step(tick=now.tick), site_at(log, now.tick)
    made = Report(
        log=str(log.path),
        status=result.status if result else "incomplete",
        reason=result.reason if result else "the log ends before the episode does",
        complete=result is not None,
        ticks=log.last,
        first_tick=log.first,
        seed=log.episode.seed,
        task=log.episode.task,
        world=log.episode.world.name,
        started=log.episode.started,
        details=result.details if result else {},
        tick=now.tick,
        tree=scene.tree.tree.name if scene.tree else "",
        path=[tree.nodes[number].name for number in tree.path()],
        models=now.models,
        inventory=step.inventory,
        equipped=step.equipped,
        observations=step.observations,
        reached=now.reached,
        site=site.counts() if site.known else None,
        pose=step.pose,
        action=step.action,
        debug=step.debug,
        decision=now.decision,
        notes=now.notes,
        note_counts=now.note_counts,
        nodes=list(_nodes(tree, now.tick)),
    )
    return made, tree.rows()


def _nodes(tree: TreeStatus, tick: int) -> Iterator[NodeReport]:
    for number, node in enumerate(tree.nodes):
        state = msgspec.structs.asdict(tree.state_of(number))
        state["ticks"] += tick - state["since"] if state["status"] == "running" else 0
        yield NodeReport(
            number=number, depth=node.depth, type=node.type, name=node.name, source=str(node.source), **state
        )


def as_text(made: Report, rows: list[RowStatus]) -> Iterator[str]:
    """Lines that are safe to print, whatever the log's names and reasons hold."""
    return map(printable, _lines(made, rows))


def _lines(made: Report, rows: list[RowStatus]) -> Iterator[str]:
    yield f"{made.tree}: {made.status} after {made.ticks:,} ticks: {made.reason}"
    yield f"seed {made.seed}, task {made.task.name}, in {made.world}, started {made.started}"
    if made.first_tick:
        yield f"This log picks the episode up at tick {made.first_tick:,}."
    if made.details:
        yield from ("", f"At the end, tick {made.ticks:,}:", *_facts(made.details))
    yield from ("", f"At tick {made.tick:,}:")
    yield from _facts(
        {
            "in": " > ".join(made.path),
            "models": made.models,
            "site": made.site,
            "pose": made.pose,
            "inventory": made.inventory,
            "in hand": None if made.equipped == "air" else made.equipped,
            "first held at": made.reached,
            "action": made.action,
            "world": made.debug,
        }
    )
    if made.observations:
        yield from ("", "It also observed:", *(_fact(*each) for each in made.observations.items()))
    yield from ("", "   ticks  ok fail  node")
    for each in rows:
        outer, core = made.nodes[each.row.outer], made.nodes[each.row.core]
        counts = f"{outer.ticks or '':>6} {core.successes or '':>3} {core.failures or '':>4}"
        yield f"{each.mark} {counts}  {each.row}" + (f"  <- {each.reason}" if each.reason else "")
    yield "  (" + ", ".join(f"{mark} {status}" for status, mark in MARKS.items()) + ")"
    if made.decision:
        yield from ("", f"The last decision, at tick {made.decision.tick:,}:", *_facts(made.decision.facts))
    if made.notes:
        yield from ("", f"Events ({in_words(made.note_counts)}), the latest:")
    for note in made.notes:
        facts = {key: value for key, value in note.facts.items() if key != "traceback"}
        yield f"  {note.tick:>7,} {note.kind}: {_shortened(in_words(facts))}"
    errors = [note for note in made.notes if note.kind == "skill_error"]
    for error in (each for each in errors if each.tick == errors[-1].tick):
        yield ""
        # The margin keeps an exception's message from passing for a line of this report.
        yield from (f"  | {line}" for line in str(error.facts.get("traceback", "")).rstrip().split("\n"))


def _facts(facts: Mapping[str, Any]) -> Iterator[str]:
    return (_fact(name, value) for name, value in facts.items() if value not in (None, "", {}, []))


def _fact(name: str, value: Any) -> str:
    return f"  {name}: {_shortened(in_words(value))}"


def _shortened(words: str) -> str:
    return words if len(words) <= _LONGEST_VALUE else f"{words[:_LONGEST_VALUE]}... (--json has the rest)"


def in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_part(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_part, value))
    return _number(value) if isinstance(value, float) else str(value)


def _number(value: float) -> str:
    """Exact, unless its digits run on. The page rounds in the same way."""
    if float(f"{value:.{_EXACT_DIGITS}g}") != value:
        value = round(value, max(_LEAST_DECIMALS, _ROUNDED_DIGITS - 1 - math.floor(math.log10(abs(value)))))
    return repr(value).removesuffix(".0")


def _part(value: Any) -> str:
    return f"({in_words(value)})" if isinstance(value, dict | list) else in_words(value)
