"""What the pixels themselves say about the camera: how it has turned, and how it stands to the block grid."""

import math
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.skills.agent import Agent
from agentd.worlds.survival import FRAME_SIZE

Shades: TypeAlias = NDArray[np.float32]
SIDE = FRAME_SIZE // 2
DARKEST = 20
"""Added to a pixel's brightness, so that in the log the noise of black is not the strongest edge."""
LEAST_OVERLAP = 60
"""In pixels of `shades`."""
GRAIN = 0.002
"""A misfit this small says nothing."""
SPRINT_ZOOM = 0.6
FIRST_GUESSES = tuple(product((0.8, 0.9, 1.0, 1.1, 1.2), (0.7, 1.0, 1.4)))
FIT_ROUNDS, NUDGES, LONGEST_STEP = 12, (0.01, 0.03), 0.15

_PIXELS = np.indices((SIDE, SIDE), np.float32)[::-1].reshape(2, -1) - (SIDE - 1) / 2
_FROM_MIDDLE = np.arange(FRAME_SIZE - 2) - (FRAME_SIZE - 3) / 2
_OUTWARDS = np.exp(1j * np.arctan2(_FROM_MIDDLE[:, None], _FROM_MIDDLE))


def frame_of(agent: Agent, frame: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
    """The world's frame as the model takes it. It is a copy, since a world may reuse its array."""
    frame = agent.frame if frame is None else frame
    if frame.shape[:2] == (FRAME_SIZE, FRAME_SIZE):
        return frame.copy()
    from agentd.models.survival.pictures import fitted  # Pillow is slow to import.

    return fitted(frame)


def half_side(agent: Agent) -> float:
    """How far the edge of that frame is from its middle, for each block of depth."""
    height, width = agent.world.frame
    # The square that is cut from a tall frame spans less than the field of view.
    return math.tan(math.radians(agent.world.field_of_view / 2)) * min(1, width / height)


def changed_share(before: Any, after: Any) -> float:
    """The share of pixels that differ. Cracks, clouds and ripples change a few, and moving changes many."""
    differs = np.abs(before[..., 1].astype(np.int16) - after[..., 1]) > 1
    return int(np.count_nonzero(differs)) / int(differs.size)


class Turn(NamedTuple):
    from_pitch: float
    pitch: float
    yaw: float

    @property
    def size(self) -> float:
        return math.hypot(self.pitch, self.yaw)


class Change:
    """Two frames in a row. `half_side` is the tangent of half the field of view."""

    def __init__(self, before: NDArray[np.uint8], after: NDArray[np.uint8], half_side: float) -> None:
        self._before, self._after, self._half_side = _shades(before), _shades(after).ravel(), half_side
        self._unturned = abs(self._after - self._before.ravel())

    def shows(self, turn: Turn) -> float:
        """How many times better the turn explains the second frame than no turn does."""
        if fit := self._misfits(*self._errors(turn, 1, 1)):
            turned, unturned = min(fit, self._misfits(*self._errors(turn, 1, SPRINT_ZOOM)) or fit)
            return unturned / turned
        # The views do not overlap, so only sameness tells.
        return float((self._unturned.mean() + GRAIN) / (self._before.std() / 3 + GRAIN))

    def gain(self, turn: Turn, margin: float = 1.0) -> tuple[float, float]:
        """The multiple of the turn that fits best, by Gauss and Newton's method, and how well, as in `shows`.

        The zoom is fitted too, since a wrong field of view would pass for a gain. The multiple is 1 unless
        another fits `margin` times better.
        """
        guess = np.array(max(FIRST_GUESSES, key=lambda each: self._fit(turn, *each)))
        for _ in range(FIT_ROUNDS):
            errors, inside = self._errors(turn, *guess)
            nudged = [self._errors(turn, *guess + nudge)[0] for nudge in np.diag(NUDGES)]
            weights = inside / np.sqrt(abs(errors) + 10 * GRAIN)  # So that what has moved counts for little.
            slopes = (np.array(nudged) - errors) * weights
            step = np.linalg.lstsq(slopes.T, -errors * weights, rcond=None)[0] * NUDGES
            guess = (guess + 1.5 * step.clip(-LONGEST_STEP, LONGEST_STEP)).clip(0.3, 3)
            if abs(step[0]) < GRAIN:
                break
        fit = self._fit(turn, *guess)
        return float(guess[0]) if fit > margin * self._fit(turn, 1, 1) else 1.0, fit

    def _fit(self, turn: Turn, gain: float, zoom: float) -> float:
        turned, unturned = self._misfits(*self._errors(turn, gain, zoom)) or (1, 0)
        return unturned / turned

    def _errors(self, turn: Turn, gain: float, zoom: float) -> tuple[Shades, NDArray[np.bool_]]:
        """For each pixel, the turned first frame minus the second, and whether the first shows it at all."""
        focus = float(zoom) * SIDE / 2 / self._half_side
        rotation = (
            _tilt(-turn.from_pitch) @ _swing(gain * turn.yaw) @ _tilt(turn.from_pitch + gain * turn.pitch)
        )
        rays = rotation[:, :2] @ _PIXELS + rotation[:, 2:] * focus
        places = rays[:2] * (focus / np.maximum(rays[2], 1e-3)) + (SIDE - 1) / 2
        within = places.clip(0, SIDE - 1.001)
        (across, down), (column, row) = np.modf(within)
        shades, corner = self._before.ravel(), (row * SIDE + column).astype(np.intp)
        upper, lower = (shades[at] + across * (shades[at + 1] - shades[at]) for at in (corner, corner + SIDE))
        return upper + down * (lower - upper) - self._after, (within == places).all(0)

    def _misfits(self, errors: Shades, inside: NDArray[np.bool_]) -> tuple[float, float] | None:
        """The mean error with the turn and without it, where the two views overlap."""
        if (count := int(np.count_nonzero(inside))) < LEAST_OVERLAP:
            return None
        return float(abs(errors) @ inside) / count + GRAIN, float(self._unturned @ inside) / count + GRAIN


def grid_angle(frame: NDArray[np.uint8]) -> complex:
    """In a view straight down: its angle is four times the yaw from the grid, and its size the certainty."""
    shades = np.log(_brightness(frame) + DARKEST)
    across, down = shades[:, 2:] - shades[:, :-2], shades[2:] - shades[:-2]
    slopes = _smoothed(across) + 1j * _smoothed(down.T).T
    strengths = abs(slopes) + 1e-9
    directions = slopes / strengths
    # Upright edges all point at the middle of this view, whatever the yaw, so they get no vote.
    votes = np.sqrt(strengths) * (directions * _OUTWARDS.conj()).real ** 2
    return complex((votes * directions**4).sum().conjugate() / (votes.sum() + 1e-9))


def _smoothed(rows: Any) -> Any:
    """Scharr's weights, which favour no direction."""
    return 3 * rows[:-2] + 10 * rows[1:-1] + 3 * rows[2:]


def _brightness(frame: NDArray[np.uint8]) -> Shades:
    return frame.astype(np.float32) @ np.ones(3, np.float32)


def _shades(frame: NDArray[np.uint8]) -> Shades:
    """At half the size, and on a scale on which a cave has as much contrast as a meadow."""
    rows = _brightness(frame[::2]) + _brightness(frame[1::2])
    shades: Shades = np.log(rows[:, ::2] + rows[:, 1::2] + 4 * DARKEST)
    return shades


def _tilt(degrees: float) -> Shades:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]], np.float32)


def _swing(degrees: float) -> Shades:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]], np.float32)
