"""Streams demonstrations a chunk at a time. A broken one is skipped and named."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import av
import msgspec
import numpy as np
import structlog
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from agentd.base.errors import InputError
from agentd.training.demos import ACTION, ARRAYS, INVENTORY, MAINHAND, MAINHAND_VERSION_3, METADATA, VIDEO
from agentd.worlds.protocol import Action
from agentd.worlds.survival import COMMANDS, FRAME_SIZE, ITEMS, KEYS

MAX_ARRAY_BYTES = 512 << 20
# What the three files' libraries raise on damaged input. Our own checks raise ValueError.
_DAMAGE = (OSError, EOFError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error)

log = structlog.get_logger()


@dataclass(frozen=True)
class Chunk:
    """N steps of one trajectory. Action t and reward t lead from state t to state t + 1.

    A chunk's last state is the next chunk's first.
    """

    trajectory: str
    start: int
    frames: NDArray[np.uint8]
    """N + 1 RGB frames."""
    actions: list[Action]
    """N actions as the world protocol has them: released keys and `none` are left out."""
    rewards: NDArray[np.float32]
    inventories: NDArray[np.int32] | None
    """N + 1 rows with a column for each item. None if the recording has no inventory, as in Treechop."""
    equipped: list[str] | None


class Demos:
    """The trajectories at any depth under `folder`, which may also be a single one.

    Inventories count `items`, and frames are scaled and cropped to `frame`, a height and a width.
    """

    def __init__(
        self,
        folder: str | Path,
        items: Sequence[str] = ITEMS,
        frame: tuple[int, int] = (FRAME_SIZE, FRAME_SIZE),
    ) -> None:
        folder = Path(folder)
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of demonstrations")
        self.folder, self.items, self.frame = folder, items, frame
        self.trajectories = sorted(_find(folder))
        self.skipped: dict[str, str] = {}
        """The name of each broken trajectory met so far, and what is wrong with it."""
        if not self.trajectories:
            raise InputError(f"{folder}: no demonstration here (a folder with {ARRAYS} and a video)")

    def chunks(self, length: int = 1024, random: np.random.Generator | None = None) -> Iterator[Chunk]:
        """One pass over all trajectories, in an order that `random` shuffles."""
        count = len(self.trajectories)
        for index in range(count) if random is None else random.permutation(count):
            yield from self.read(self.trajectories[index], length)

    def read(self, trajectory: str | Path, length: int = 1024) -> Iterator[Chunk]:
        """The chunks of one trajectory, each of at most `length` steps."""
        trajectory = Path(trajectory)
        name = trajectory.name if trajectory == self.folder else str(trajectory.relative_to(self.folder))
        if name in self.skipped:
            return
        try:
            yield from self._chunks(trajectory, name, length)
        except _DAMAGE as error:
            self.skipped[name] = str(error)
            log.warning("skipped a broken demonstration", demonstration=name, reason=str(error))
            if len(self.skipped) == len(self.trajectories):
                raise InputError(f"{self.folder}: every demonstration is broken; {name}: {error}") from error

    def _chunks(self, folder: Path, name: str, length: int) -> Iterator[Chunk]:
        for file in (ARRAYS, VIDEO, METADATA):
            if not (folder / file).is_file():
                raise ValueError(f"{file} is missing")
        steps = _Steps(folder / ARRAYS, self.items)
        scaler = VideoReformatter()
        pictures = _last_frames(folder, steps.count + 1)
        frames = (_fitted(picture, *self.frame, scaler) for picture in pictures)
        held = [next(frames)]
        for start in range(0, steps.count, length):
            stop = min(start + length, steps.count)
            held = [held[-1], *islice(frames, stop - start)]
            yield Chunk(
                trajectory=name,
                start=start,
                frames=np.stack(held),
                actions=steps.actions(start, stop),
                rewards=steps.rewards[start:stop],
                inventories=None if steps.inventories is None else steps.inventories[start : stop + 1],
                equipped=None if steps.equipped is None else steps.equipped[start : stop + 1].tolist(),
            )


def _fitted(picture: av.VideoFrame, height: int, width: int, scaler: VideoReformatter) -> NDArray[Any]:
    """The middle of the picture, undistorted, as a model sees it in play."""
    scale = max(height / picture.height, width / picture.width)
    pixels = scaler.reformat(
        picture, round(picture.width * scale), round(picture.height * scale), "rgb24"
    ).to_ndarray()
    top, left = (len(pixels) - height) // 2, (pixels.shape[1] - width) // 2
    return pixels[top : top + height, left : left + width]


def _find(folder: Path, depth: int = 6) -> Iterator[Path]:
    if any((folder / file).exists() for file in (ARRAYS, VIDEO, METADATA)):
        yield folder
    if depth:
        for child in folder.glob("[!.]*/"):
            yield from _find(child, depth - 1)


class _Steps:
    """Everything but the frames, checked."""

    def __init__(self, path: Path, items: Sequence[str]) -> None:
        if not zipfile.is_zipfile(path):
            raise ValueError(f"{path.name} is truncated, or not an .npz file")
        with np.load(path, allow_pickle=False) as file:
            if sum(entry.file_size for entry in file.zip.infolist()) > MAX_ARRAY_BYTES:
                raise ValueError(f"{path.name} unpacks to more than {MAX_ARRAY_BYTES >> 20} MiB")
            self._arrays = {key.replace(MAINHAND_VERSION_3, MAINHAND): np.asarray(file[key]) for key in file}
        self.count = count = self._arrays.get("reward", np.empty(0)).size
        if not count:
            raise ValueError(f"{path.name} has no 'reward' array, or no steps")
        self.rewards = self._array("reward", (count,)).astype(np.float32)
        self._camera = self._array(f"{ACTION}camera", (count, 2))
        self._keys = self._arrays_of(ACTION, KEYS, count) | self._arrays_of(ACTION, COMMANDS, count, True)
        for key, array in self._arrays.items():  # A world may have keys of its own.
            if key.startswith(ACTION) and array.shape == (count,):
                self._keys[key.removeprefix(ACTION)] = self._array(key, (count,), array.dtype.kind in "US")
        self.equipped = self._arrays_of(MAINHAND, ["type"], count + 1, text=True).get("type")
        self.inventories: NDArray[np.int32] | None = None
        if any(key.startswith(INVENTORY) for key in self._arrays):
            counts = self._arrays_of(INVENTORY, items, count + 1)
            columns = [counts.get(item, np.zeros(count + 1)) for item in items]
            self.inventories = np.stack(columns, axis=1).astype(np.int32)

    def actions(self, start: int, stop: int) -> list[Action]:
        turns = self._camera[start:stop].tolist()
        actions: list[Action] = [{"camera": turn} if any(turn) else {} for turn in turns]
        for key, values in self._keys.items():
            for step in np.flatnonzero(values[start:stop] != ("none" if values.dtype.kind == "U" else 0)):
                actions[step][key] = 1 if key in KEYS else values[start + step].item()
        return actions

    def _arrays_of(
        self, prefix: str, names: Iterable[str], rows: int, text: bool = False
    ) -> dict[str, NDArray[Any]]:
        present = [name for name in names if prefix + name in self._arrays]
        return {name: self._array(prefix + name, (rows,), text) for name in present}

    def _array(self, key: str, shape: tuple[int, ...], text: bool = False) -> NDArray[Any]:
        array = self._arrays.get(key)
        if array is None:
            raise ValueError(f"{ARRAYS} has no {key!r} array")
        if array.shape != shape:
            raise ValueError(f"{key} has shape {array.shape}, but {self.count} steps need {shape}")
        if array.dtype.kind not in ("US" if text else "biuf"):
            raise ValueError(f"{key} holds {array.dtype}, not {'names' if text else 'numbers'}")
        if not (text or np.isfinite(array).all()):
            raise ValueError(f"{key} has values that are not finite")
        return array.astype(str) if text else array


class _Metadata(msgspec.Struct):
    true_video_frame_count: int


def _last_frames(folder: Path, wanted: int) -> Iterator[av.VideoFrame]:
    """A video starts early and ends with the last state, so its length decides the alignment."""
    try:
        text = (folder / METADATA).read_text(encoding="utf-8-sig")
        total = msgspec.json.decode(text, type=_Metadata).true_video_frame_count
    except msgspec.DecodeError as error:
        raise ValueError(f"{METADATA}: {error}") from error
    if total < wanted:
        raise ValueError(f"{VIDEO} has {total} frames for {wanted} states")
    try:
        yield from _decode(folder / VIDEO, total, first=total - wanted)
    except (av.FFmpegError, OSError) as error:
        raise ValueError(f"{VIDEO} cannot be decoded: {error.strerror}") from error


def _decode(path: Path, total: int, first: int) -> Iterator[av.VideoFrame]:
    with path.open("rb") as file, av.open(file, "r", format="mp4") as video:
        if not video.streams.video:
            raise ValueError(f"{path.name} has no pictures")
        stream = video.streams.video[0]
        # A video that was cut without decoding keeps the packets back to a key frame, marked to be discarded.
        stored = sum(1 for packet in video.demux(stream) if packet.size and not packet.is_discard)
        if stored != total:
            raise ValueError(f"{path.name} has {stored} frames, but {METADATA} says {total}")
        video.seek(0)
        stream.codec_context.thread_count = 1
        yield from islice(video.decode(stream), first, None)
    raise ValueError(f"{path.name} ends before its last frame")
