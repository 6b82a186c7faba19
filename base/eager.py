"""Waiting without sleeping, for the short gaps between the messages of a loop that runs flat out."""

import os
import time
from collections.abc import Callable

LONGEST_SPIN_S = 0.001
FLAT_OUT_S = 0.004


class EagerWait:
    """Waking an idle core takes longer than most steps do. A loop with longer gaps never spins."""

    def __init__(self) -> None:
        self._last_call = 0.0

    def __call__(self, arrived: Callable[[], bool]) -> None:
        """Returns once the message has arrived, or when it is time for a blocking receive."""
        now, last_call = time.monotonic(), self._last_call
        self._last_call = now
        if now - last_call < FLAT_OUT_S:
            while not arrived() and time.monotonic() - now < LONGEST_SPIN_S:
                os.sched_yield()
