"""Keeps plugins' code from hanging or ending the process that runs it."""

import ctypes
import dis
import math
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

from agentd.base.errors import InputError
from agentd.base.located import LocatedError, Place, error_at

T = TypeVar("T")

LEAF_LIMIT_S = 60.0
LIMIT_VARIABLE = "AGENTD_LEAF_LIMIT"
LOOK_EVERY_S = 0.1
STRIKE_EVERY = 3
"""In looks. It is the time that an interrupted leaf's `finally` gets."""
WAKE_SIGNAL = signal.SIGURG

_raise_in_thread = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.py_object)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)


class Interrupted(BaseException):
    """Raised inside a stuck leaf. `except Exception` lets it pass."""


class _InterruptedAgain(Interrupted):
    """For a leaf that swallows even that: the first line of its `except` raises too."""

    def __init__(self) -> None:
        for frame, _ in traceback.walk_stack(sys._getframe(1)):
            if frame.f_code is Watchdog.run.__code__:
                break
            frame.f_trace = _raise_at_next_line
        sys.settrace(_trace_nothing)


def _raise_at_next_line(_frame: FrameType, event: str, _argument: Any) -> None:
    if event == "line":
        raise Interrupted


class Watchdog:
    """Runs leaves' code. Once started, a thread interrupts a call that lasts too long.

    A blocking call, such as `time.sleep`, is cut short only on the main thread, and compiled code never.
    """

    def __init__(self) -> None:
        self.request: str | None = None
        """A reason to interrupt any call that is slow, without waiting for the limit."""
        self._call: tuple[str, int] | None = None
        self._verdict: str | None = None
        self._closed = threading.Event()

    @property
    def running(self) -> str | None:
        call = self._call
        return call[0] if call else None

    def start(self) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(WAKE_SIGNAL, lambda *_: None)
        threading.Thread(target=self._watch, args=(_limit_s(),), name="watchdog", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def run(self, name: str, work: Callable[[], T]) -> T:
        """Raises `Interrupted`, with the reason, if `work` was interrupted, whatever it made of that."""
        try:
            self._call = name, threading.get_ident()
            return work()
        finally:
            self._call = None
            if reason := self._verdict:
                self._verdict = None
                try:  # noqa: SIM105
                    _take_delivery()
                except Interrupted:
                    pass
                if sys.gettrace() is _trace_nothing:
                    sys.settrace(None)
                raise Interrupted(reason)

    def _watch(self, limit_s: float) -> None:
        # Counting looks, not seconds, leaves out any time for which the whole process was frozen.
        seen, looks, struck_at = None, 0, 0
        while not self._closed.wait(LOOK_EVERY_S):
            if (call := self._call) is None or call is not seen:
                seen, looks, struck_at = call, 0, 0
                continue
            looks += 1
            late = looks * LOOK_EVERY_S >= limit_s
            reason = self.request or (f"took more than {limit_s:g} s over one tick" if late else None)
            if reason and (not struck_at or looks >= struck_at + STRIKE_EVERY):
                self._strike(call, reason, _InterruptedAgain if struck_at else Interrupted)
                struck_at = looks

    def _strike(self, call: tuple[str, int], reason: str, kind: type[Interrupted]) -> None:
        # Python changes threads only at a call or a loop, so the leaf cannot end between test and strike.
        if self._call is call:
            self._verdict = reason
            _raise_in_thread(call[1], kind)
            if call[1] == threading.main_thread().ident:
                signal.pthread_kill(call[1], WAKE_SIGNAL)


def _take_delivery() -> None:
    """Entering any function raises an exception that another thread has sent and that is still on its way."""


def _trace_nothing(*_: Any) -> None:
    """A frame's own trace function is called only while its thread has one."""


def _limit_s() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or LEAF_LIMIT_S
    try:
        limit_s = float(text)
    except ValueError:
        limit_s = math.nan
    if not limit_s > 0:
        raise InputError(f"{LIMIT_VARIABLE}={text}: expected seconds above 0, or inf")
    return limit_s


@contextmanager
def blaming(what: str, place: Place | None = None) -> Iterator[None]:
    """For a plugin's code outside a tick: whatever it raises becomes an `InputError` at `place`."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, LocatedError) or is_signal(error):
            raise
        message = str(error) if isinstance(error, InputError) else f"{what} raised {describe(error)}"
        raise (error_at(place, message) if place else InputError(message)) from error


def is_signal(error: BaseException) -> bool:
    """Whether a signal such as Ctrl-C raised this, and not the code that happened to be running."""
    if isinstance(error, Exception | Interrupted) or not (trace := error.__traceback__):
        return False
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    while trace.tb_next and trace.tb_frame.f_code not in handlers:
        trace = trace.tb_next
    code = trace.tb_frame.f_code
    # Python's own handler of Ctrl-C has no frame, and leaves no `raise` statement to point at.
    stated = dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
    return code in handlers or (isinstance(error, KeyboardInterrupt) and not stated)


def describe(error: BaseException) -> str:
    """As in "ValueError: boom"."""
    words = str(traceback.TracebackException(type(error), error, None))  # It survives a broken `__str__`.
    return f"{type(error).__name__}: {words}" if words else type(error).__name__
