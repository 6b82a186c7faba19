"""What can be learned from recordings, which have no teacher and no simulator state."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from agentd.base.errors import InputError
from agentd.models.survival.model import SurvivalModel
from agentd.models.survival.names import MOVES, STRIKE, WALK_TICKS
from agentd.training.demos.reader import Chunk, Demos
from agentd.training.survival.examples import NO_MOVE, Examples
from agentd.training.survival.inventory_fit import CommandTrial
from agentd.training.survival.teacher import NO_LOG
from agentd.worlds.protocol import Action
from agentd.worlds.survival import KEYS

KEPT_EXAMPLES = 20_000
LOG_FOLLOWS_WITHIN = 40
"""The ticks from the end of a strike until its log is picked up."""
EFFECT_SHOWS_WITHIN, STATION_STAYS_NEAR = 4, 100
LEAST_TURN, WORST_FIT = 4.0, 25.0
"""In degrees."""


class RecordedMove(NamedTuple):
    start: int
    end: int
    move: int
    """`NO_MOVE` if none is like it."""


class DemoExamples:
    def __init__(self, demos: Demos, random: np.random.Generator) -> None:
        self.demos = demos
        self.examples = Examples(KEPT_EXAMPLES, random)
        self._chunks = self._endless(random)
        self._actions = self._unmapped = 0

    def read_more(self) -> None:
        """Add the next chunk's examples, from one pass over the recordings after another."""
        chunk = next(self._chunks)
        held = chunk.inventories
        logs = chunk.rewards if held is None else np.diff(held[:, self.demos.items.index("log")])
        parts = list(recorded_moves(chunk.actions, logs))
        for part in parts:
            actions = chunk.actions[part.start : part.end]
            moving = sum(any(key in each for key in KEYS) or any(each.get("camera", ())) for each in actions)
            self._actions += moving
            self._unmapped += moving * (part.move == NO_MOVE)
        led_by = NO_MOVE
        for part, to_log in zip(parts, _moves_to_log(parts, logs), strict=True):
            self._add(chunk.frames[part.start], to_log, led_by)
            led_by = part.move
            if to_log == 1:
                self._add(chunk.frames[max(part.start, part.end - 4)], 0, STRIKE)
                led_by = NO_MOVE

    def trials(self, model: SurvivalModel) -> Iterator[list[CommandTrial]]:
        """One pass over the recordings' commands, a chunk at a time."""
        for chunk in self.demos.chunks():
            yield list(_trials(chunk, self.demos.items, model))

    def report(self) -> dict[str, Any]:
        share = {"unmapped_actions": self._unmapped / self._actions} if self._actions else {}
        return {"demonstrations": len(self.demos.trajectories), "skipped": self.demos.skipped, **share}

    def _add(self, frame: np.ndarray, to_log: float, led_by: int) -> None:
        row = self.examples.add(led_by)
        row["frame"], row["to_log"] = frame, to_log

    def _endless(self, random: np.random.Generator) -> Iterator[Chunk]:
        while True:
            yield from self.demos.chunks(random=random)
            if not self.examples.has_pairs:
                raise InputError(f"{self.demos.folder}: no usable moves here; skipped: {self.demos.skipped}")


def _moves_to_log(parts: list[RecordedMove], logs: np.ndarray) -> list[float]:
    """Counts back from each strike that a log followed."""
    counts, to_log, next_strike = [], NO_LOG, len(logs)
    for part in reversed(parts):
        to_log = min(NO_LOG, to_log + (part.move != NO_MOVE))
        if part.move == STRIKE:
            if (logs[part.end - 1 : min(part.end + LOG_FOLLOWS_WITHIN, next_strike)] > 0).any():
                to_log = 1
            next_strike = part.end - 1
        counts.append(to_log if to_log > 1 or part.move == STRIKE else 2)
    return counts[::-1]


def _trials(chunk: Chunk, items: Sequence[str], model: SurvivalModel) -> Iterator[CommandTrial]:
    if (inventories := chunk.inventories) is None:
        return

    names, placed_at = model.inventory.names, dict[str, int]()

    def counts(tick: int) -> dict[str, int]:
        return dict(zip(items, inventories[tick].tolist(), strict=True))

    def state(tick: int) -> tuple[int, ...]:
        remembered = {item: 1 for item, placed in placed_at.items() if tick - placed < STATION_STAYS_NEAR}
        return names.state_of(counts(tick), model.perceive(chunk.frames[tick]).flags | remembered)

    pairs = ((tick, pair) for tick, action in enumerate(chunk.actions) for pair in action.items())
    sent = [(tick, pair) for tick, pair in pairs if pair in names.commands]
    for (tick, (verb, item)), (next_tick, _) in pairwise([*sent, (len(chunk.actions), ("", ""))]):
        before, end = state(tick), min(tick + EFFECT_SHOWS_WITHIN, next_tick)
        if verb == "place" and counts(end).get(item, 0) < counts(tick).get(item, 0):
            placed_at[item] = tick
        if end > tick:
            yield CommandTrial(before, names.commands.index((verb, item)), state(end))


def recorded_moves(actions: Sequence[Action], logs_gained: np.ndarray) -> Iterator[RecordedMove]:
    """Reads a player's tick-by-tick actions as the model's moves."""
    start = 0
    while start < len(actions):
        kind, end = _kind(actions[start]), start + 1
        turn = np.array(actions[start].get("camera", (0, 0)), float)
        while end < len(actions) and _kind(actions[end]) == kind:
            if kind == "attack":
                over = logs_gained[end - 1] > 0 and end - start > WALK_TICKS
            else:
                over = end - start >= WALK_TICKS or (kind == "still" and abs(turn).max() >= LEAST_TURN)
            if over:
                break
            turn += actions[end].get("camera", (0, 0))
            end += 1
        jumped = any(action.get("jump") for action in actions[start:end])
        yield RecordedMove(start, end, _nearest_move(kind, turn, jumped))
        start = end


def _kind(action: Action) -> str:
    return next((key for key in ("attack", "forward", "back", "left", "right") if action.get(key)), "still")


def _nearest_move(kind: str, turn: np.ndarray, jumped: bool) -> int:
    if kind == "attack":
        return STRIKE
    keys = {"forward": ("forward", "jump") if jumped else ("forward",), "still": ()}.get(kind)
    if keys is None or (kind == "still" and abs(turn).max() < LEAST_TURN):
        return NO_MOVE
    alike = {number: (move.pitch, move.yaw) for number, move in enumerate(MOVES) if move.keys == keys}
    misfit, number = min((float(np.hypot(*(turn - own))), number) for number, own in alike.items())
    return number if misfit <= WORST_FIT else NO_MOVE
