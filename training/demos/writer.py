"""Writes episodes played in any world that has frames as MineRL demonstrations."""

import filecmp
import json
import os
import tempfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
import structlog

from agentd.base.files import has_content, numbered, write_durably
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event, Ticked
from agentd.training.demos import (
    ACTION,
    ARRAYS,
    DATA_VERSION,
    INVENTORY,
    MAINHAND,
    METADATA,
    TICKS_PER_S,
    VIDEO,
)
from agentd.worlds.protocol import Action, State
from agentd.worlds.survival import COMMANDS, ITEMS, KEYS

# The layout wants a folder named after one of MineRL's environments. Nothing reads the name.
_ENVIRONMENTS = {"forest": "MineRLTreechop-v0"}
_DEFAULT_ENVIRONMENT = "MineRLObtainIronPickaxe-v0"
# Without `cpu-independent`, the same frames may give other bytes, and a repeat would look like new play.
_ENCODING = {"crf": "12", "preset": "veryfast", "x264-params": "cpu-independent=1"}

log = structlog.get_logger()


def write_demo(
    root: Path, name: str, states: Sequence[State], actions: Sequence[Action], success: bool = True
) -> Path:
    """Write N actions and the N + 1 states around them as one trajectory, and give its folder.

    Nothing is replaced: if another recording has that name, this one gets a number after it.
    """
    if not actions or len(states) != len(actions) + 1:
        raise ValueError(f"{len(actions)} actions need one more state, not {len(states)}")
    environment = root / _ENVIRONMENTS.get(states[0].task.name, _DEFAULT_ENVIRONMENT)
    environment.mkdir(parents=True, exist_ok=True)
    if not has_content(root / "VERSION"):
        write_durably(root / "VERSION", str(DATA_VERSION).encode())
    metadata = {
        "success": success,
        "duration_ms": len(actions) * 1000 // TICKS_PER_S,
        "duration_steps": len(actions),
        "total_reward": sum(state.reward for state in states[1:]),
        "true_video_frame_count": len(states),
    }
    with tempfile.TemporaryDirectory(prefix=".", dir=root) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        np.savez_compressed(draft / ARRAYS, **_arrays(states, actions))
        _write_video(draft / VIDEO, states)
        names = numbered(environment / f"v{DATA_VERSION}_{name}")
        folder = next(each for each in names if not os.path.lexists(each) or _same_play(each, draft))
        if not folder.exists():
            (draft / METADATA).write_text(json.dumps(metadata | {"stream_name": folder.name}))
            draft.rename(folder)
    return folder


def _same_play(one: Path, other: Path) -> bool:
    same, _, _ = filecmp.cmpfiles(one, other, [ARRAYS, VIDEO], shallow=False)
    return len(same) == 2 and (one / METADATA).exists()


class DemoRecorder:
    """An observer of the tick loop that writes each episode under `root`, named by its seed."""

    def __init__(self, root: Path, prefix: str = "seed") -> None:
        self._root = root
        self._prefix = prefix
        self._ticks: list[Ticked] = []
        self.latest: Path | None = None
        """The folder of the last recording."""

    def __call__(self, event: Event, /) -> None:
        match event:
            case EpisodeStarted():
                self._ticks = []
            case Ticked():
                self._ticks.append(event)
            case EpisodeEnded(result) if len(self._ticks) > 1 and not result.world_fault:
                states = [tick.state for tick in self._ticks]
                actions = [tick.action or {} for tick in self._ticks[:-1]]
                name = f"{self._prefix}_{result.seed}"
                self.latest = write_demo(self._root, name, states, actions, result.status == "success")


def _arrays(states: Sequence[State], actions: Sequence[Action]) -> dict[str, Any]:
    arrays = {
        "reward": np.array([state.reward for state in states[1:]], np.float32),
        f"{ACTION}camera": np.array([action.get("camera", (0, 0)) for action in actions], np.float32),
        f"{MAINHAND}type": np.array([state.obs.get("equipped", "air") for state in states]),
        f"{MAINHAND}damage": np.zeros(len(states), np.int64),
        f"{MAINHAND}maxDamage": np.zeros(len(states), np.int64),
    }
    # MineRL's readers expect all of its keys and items. A world's own come after them.
    for key in dict.fromkeys(chain(KEYS, COMMANDS, *actions)):
        given = [action[key] for action in actions if key in action]
        if key in COMMANDS or (given and all(isinstance(value, str) for value in given)):
            arrays[ACTION + key] = np.array([action.get(key, "none") for action in actions])
        elif all(np.isscalar(value) for value in given):
            numbers = [action.get(key, 0) for action in actions]
            arrays[ACTION + key] = np.array(numbers, np.int64 if key in KEYS else None)
        elif key != "camera":
            log.warning("left a key out of a recording: MineRL's layout holds one number or name", key=key)
    if "inventory" in states[0].obs:
        inventories = [state.obs["inventory"] for state in states]
        for item in dict.fromkeys(chain(ITEMS, *inventories)):
            arrays[INVENTORY + item] = np.array([each.get(item, 0) for each in inventories], np.int64)
    return arrays


def _write_video(path: Path, states: Sequence[State]) -> None:
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", TICKS_PER_S, _ENCODING)
        codec = stream.codec_context
        codec.height, codec.width = states[0].obs["pov"].shape[:2]
        codec.pix_fmt, codec.thread_count = "yuv444p", 1
        for state in states:
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(state.obs["pov"]), format="rgb24")
            video.mux(stream.encode(picture))
        video.mux(stream.encode())
