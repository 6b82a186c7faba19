"""What a long-running process owes to whoever started it: systemd, a shell or another process."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress
from types import FrameType


class Notifier:
    """Reports to systemd. Without `NOTIFY_SOCKET` it does nothing."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        # A third of the deadline leaves room for one slow tick.
        self._interval_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 3e6
        self._next_feed = 0.0

    def ready(self, status: str) -> None:
        self._send("READY=1", f"STATUS={status}")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def feed_watchdog(self) -> None:
        """Call this from the loop that does the work: from a thread of its own, it would hide a hang."""
        if self._interval_s and (now := time.monotonic()) >= self._next_feed:
            self._next_feed = now + self._interval_s
            self._send("WATCHDOG=1")

    def _send(self, *lines: str) -> None:
        if self._address:
            message = "\n".join(line.replace("\n", " ") for line in lines).encode(errors="replace")
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message, socket.MSG_DONTWAIT, self._address)


def exit_on_signals() -> None:
    """Make SIGTERM and Ctrl-C unwind the main thread and exit with status 0."""

    def leave(_number: int, _frame: FrameType | None) -> None:
        raise SystemExit(0)

    signal.signal(signal.SIGTERM, leave)
    signal.signal(signal.SIGINT, leave)


def enforce_exit(grace_s: float) -> None:
    """End the process `grace_s` after SIGTERM or Ctrl-C, even if the main thread is stuck in compiled code.

    Call it on the main thread, and give both signals a Python handler.
    """
    numbers, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)

    def wait() -> None:
        while (number := os.read(numbers, 1)[0]) not in (signal.SIGTERM, signal.SIGINT):
            pass
        time.sleep(grace_s)
        os._exit(128 + number)

    threading.Thread(target=wait, name="exit-deadline", daemon=True).start()


def exit_with_parent(lifeline: int) -> None:
    """End this process once the parent has gone, even by kill -9, or has closed its end of this pipe."""

    def wait() -> None:
        os.read(lifeline, 1)
        os._exit(0)

    threading.Thread(target=wait, name="lifeline", daemon=True).start()
