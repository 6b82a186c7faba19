"""When the next tick is due."""

import math

MAX_CATCH_UP_S = 0.05


class Pace:
    def __init__(self, rate: float, paused: bool) -> None:
        self.rate = rate
        """Ticks per second, or 0 for as fast as possible."""
        self.paused = paused
        self.steps_left = 0
        """Ticks to play at once, although paused."""
        self.total_ticks = 0
        self._last_due = -math.inf

    def set_paused(self, paused: bool) -> None:
        self.paused, self.steps_left = paused, 0

    def add_steps(self, ticks: int) -> None:
        self.paused, self.steps_left = True, self.steps_left + ticks

    def wait_s(self, now: float) -> float:
        if self.paused:
            return 0.0 if self.steps_left else math.inf
        return self._last_due + 1 / self.rate - now if self.rate else 0.0

    def ticked(self, started: float) -> None:
        self.total_ticks += 1
        self.steps_left = max(self.steps_left - 1, 0)
        # Small delays are made up, so that the rate holds. A pause or a slow world brings no burst.
        due = self._last_due + 1 / self.rate if self.rate else started
        self._last_due = due if 0 <= started - due < MAX_CATCH_UP_S else started
