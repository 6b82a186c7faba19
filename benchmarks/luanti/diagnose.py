"""Sets what the survival model sees in logged Luanti episodes beside the game's truth."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from agentd.base.errors import InputError
from agentd.models.store import Store
from agentd.models.survival.model import Percept, SurvivalModel
from agentd.models.survival.pictures import Frame, fitted, overlay
from agentd.runtime.replay import records
from agentd.runtime.replay.index import find_log, logs_folder
from agentd.runtime.replay.reader import Log
from agentd.skills.survival.looking import SURELY_SWIMMING, TRUNK_NEAR
from benchmarks.luanti.measure import LOG_NAME

FEWEST_FRAMES = 15
ACROSS, DOWN, SIDE, CAPTION = 6, 3, 192, 38


def diagnose(*logs: str, model: str | None = None) -> None:
    """Say how often each percept fires, by what was really there.

    Args:
        logs: By default, all that --log has kept.
        model: A version of the survival model. By default, the current one.
    """
    if not (paths := [find_log(log) for log in logs] or sorted((logs_folder() / LOG_NAME).glob("*.mcap"))):
        raise InputError("there are no logs of Luanti yet; play with --log")
    seeing, fired, attacks = _model(model), defaultdict(list), Counter[str]()
    for log in map(Log, paths):
        for step, frame in _views(log):
            for question, answer in _answers(seeing.perceive(frame), step.debug or {}):
                fired[question].append(answer)
        strikes = (step for step in log.of_kind(records.Step) if (step.action or {}).get("attack"))
        attacks.update(_target(step.debug or {}) for step in strikes)
    for question, answers in sorted(fired.items()):
        if len(answers) >= FEWEST_FRAMES:
            print(f"{question}: {mean(answers):.0%} of {len(answers):,} frames")
    print("attack ticks:", ", ".join(f"{count:,} on {target}" for target, count in attacks.most_common()))


def sheet(
    log: str, out: Path, *, first: int | None = None, last: int | None = None, model: str | None = None
) -> None:
    """Draw frames from one log, each with the truth above it and the model's masks below.

    Args:
        log: A path, a name from `agentd replay list`, or `latest`.
        out: The PNG file to write.
        first: The first tick.
        last: The last tick.
        model: A version of the survival model. By default, the current one.
    """
    opened, seeing = Log(find_log(log)), _model(model)
    views = list(_views(opened, *opened.window(first, last)))
    picture = Image.new("RGB", (ACROSS * SIDE, DOWN * (2 * SIDE + CAPTION)))
    for number, index in enumerate(np.linspace(0, len(views) - 1, min(len(views), ACROSS * DOWN), dtype=int)):
        step, frame = views[index]
        percept, x, y = (
            seeing.perceive(frame),
            number % ACROSS * SIDE,
            number // ACROSS * (2 * SIDE + CAPTION),
        )
        keys = " ".join(key for key, value in (step.action or {}).items() if value and key != "camera")
        caption = f"{step.tick} {keys}\nis: {_target(step.debug or {})}\nsees: {percept.target}"
        ImageDraw.Draw(picture).multiline_text((x + 2, y), caption, spacing=1)
        picture.paste(Image.fromarray(frame).resize((SIDE, SIDE), Image.Resampling.NEAREST), (x, y + CAPTION))
        picture.paste(overlay([frame], [percept]), (x, y + CAPTION + SIDE))
    picture.save(out, "PNG")


def _model(version: str | None) -> SurvivalModel:
    model: SurvivalModel = Store().load("survival", Store().resolve("survival", version))
    return model


def _views(log: Log, first: int = 0, last: int | None = None) -> Iterator[tuple[records.Step, Frame]]:
    if not log.episode.world.name.startswith("Luanti"):
        raise InputError(f"{log.path} is not a log of Luanti")
    steps = {step.tick: step for step in log.of_kind(records.Step, first, last)}
    for frame in log.of_kind(records.Frame, first, last):
        if frame.tick in steps:
            yield steps[frame.tick], fitted(Image.open(BytesIO(frame.data)))


def _target(truth: dict[str, Any]) -> str:
    name: str = truth.get("pointed", "nothing").rpartition(":")[2]
    return "log" if name.endswith("tree") else "leaves" if name.endswith(("leaves", "needles")) else name


def _answers(percept: Percept, truth: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    wet = "water" in truth["feet"]
    yield f"in_water, {'in water' if wet else 'on land'}", percept.flags["swimming"] > SURELY_SWIMMING
    yield f"aimed, on {_target(truth)}", percept.aimed
    if "log_from_player" not in truth:
        for place in ("anywhere", "water" if wet else truth.get("biome", "land")):
            yield f"sees_trunk, with no log within 12, {place}", percept.moves_to_log < TRUNK_NEAR
