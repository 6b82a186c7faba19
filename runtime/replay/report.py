"""What happened in a log and why, for `agentd replay show`."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.scene import Scene
from agentd.trees.outline import Row, outline
from agentd.worlds.protocol import Action, Task

_MARKS = {"idle": " ", "running": ">", "success": "+", "failure": "x", "halted": "-"}
_LINE = 160


class NodeReport(msgspec.Struct, kw_only=True):
    number: int
    depth: int
    type: str
    name: str
    source: str
    status: str
    reason: str
    since: int
    ticks: int
    successes: int
    failures: int
    halts: int


class Moment(msgspec.Struct, kw_only=True):
    tick: int
    tree: str
    path: list[str]
    """The nodes down to the one that was running, or that brought the end."""
    models: dict[str, str]
    inventory: dict[str, int]
    reached: dict[str, int]
    action: Action | None
    debug: dict[str, Any] | None
    decision: records.Decision | None
    notes: list[records.Note]
    note_counts: dict[str, int]
    nodes: list[NodeReport]


class Report(Moment, kw_only=True):
    """The whole episode's outcome, and the `Moment` that was asked for."""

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


def report(log: Log, tick: int | None = None) -> tuple[Report, list[Row]]:
    end = log.scene_at(log.last)
    scene = end if tick is None else log.scene_at(log.window(tick, None)[0])
    result = end.result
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
        **msgspec.structs.asdict(_moment(scene)),
    )
    return made, outline(scene.tree.tree.nodes) if scene.tree else []


def _moment(scene: Scene) -> Moment:
    now = scene.now
    step = now.step or records.Step(tick=now.tick)
    nodes = []
    for number, node in enumerate(scene.tree.tree.nodes if scene.tree else ()):
        state = msgspec.structs.asdict(scene.state_of(number))
        state["ticks"] += now.tick - state["since"] if state["status"] == "running" else 0
        nodes.append(
            NodeReport(
                number=number,
                depth=node.depth,
                type=node.type,
                name=node.name,
                source=str(node.source),
                **state,
            )
        )
    return Moment(
        tick=now.tick,
        tree=scene.tree.tree.name if scene.tree else "",
        path=[nodes[number].name for number in scene.path()],
        models=now.models,
        inventory=step.inventory,
        reached=now.reached,
        action=step.action,
        debug=step.debug,
        decision=now.decision,
        notes=now.notes,
        note_counts=now.note_counts,
        nodes=nodes,
    )


def as_text(made: Report, rows: list[Row]) -> Iterator[str]:
    yield f"{made.tree}: {made.status} after {made.ticks:,} ticks: {made.reason}"
    yield f"seed {made.seed}, task {made.task.name}, in {made.world}, started {made.started}"
    if made.first_tick:
        yield f"This log picks the episode up at tick {made.first_tick:,}."
    yield from _facts({"models": made.models} | made.details)
    yield f"\nAt tick {made.tick:,}:"
    moment = {"in": " > ".join(made.path), "inventory": made.inventory, "first held at": made.reached}
    yield from _facts(moment | {"action": made.action, "world": made.debug})
    yield "\n   ticks  ok fail  node"
    for row in rows:
        outer, core = made.nodes[row.outer], made.nodes[row.core]
        why = f"  <- {reason}" if (reason := _own_reason(row, outer, core)) else ""
        counts = f"{outer.ticks or '':>6} {core.successes or '':>3} {core.failures or '':>4}"
        skipped = any(made.nodes[guard].status == "failure" for guard in row.guards)
        yield f"{' ' if skipped else _MARKS.get(outer.status, '?')} {counts}  {row}{why}"
    yield "  (" + ", ".join(f"{mark} {status}" for status, mark in _MARKS.items() if status != "idle") + ")"
    if made.decision:
        yield f"\nThe last decision, at tick {made.decision.tick:,}:"
        yield from _facts(made.decision.facts)
    if made.notes:
        yield f"\nEvents ({_words(made.note_counts)}), the latest:"
    for note in made.notes:
        facts = {key: value for key, value in note.facts.items() if key != "traceback"}
        yield f"  {note.tick:>7,} {note.kind}: {_words(facts)[:_LINE]}"
    errors = [note for note in made.notes if note.kind == "skill_error"]
    if errors:
        yield "\n" + str(errors[-1].facts.get("traceback", "")).rstrip()


def _own_reason(row: Row, outer: NodeReport, core: NodeReport) -> str:
    """Not one that a row only passes up from the rows under it."""
    if row.leaf:
        return outer.reason or core.reason
    return "" if outer.reason == core.reason else outer.reason


def _facts(facts: Mapping[str, Any]) -> Iterator[str]:
    for name, value in facts.items():
        if value not in (None, "", {}, []):
            words = _words(value)
            yield f"  {name}: {words if name == 'in' or len(words) <= _LINE else words[:_LINE] + '...'}"


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_part(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_part, value))
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _part(value: Any) -> str:
    return f"({_words(value)})" if isinstance(value, dict | list) else _words(value)
