"""Holding Ctrl-C back until a step of training is whole."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGALRM") if hasattr(signal, name)]
MOST_SECONDS_HELD = 1.0  # so that a slow environment or a long evaluation can still be stopped


class Interrupts:
    """In a ``with`` block, a signal's Python handler waits for :meth:`deliver`, for a second, or for another signal.

    While ``are_barred`` is true it waits whatever comes: an exception would leave replay or the weights half written.
    """

    def __init__(self) -> None:
        self.are_barred = False
        self._handlers: dict[int, Callable[..., Any]] = {}
        self._held: list[int] = []
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: handler for number in SIGNALS if callable(handler := signal.getsignal(number))}
        for number in self._handlers:
            signal.signal(number, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        self.are_barred = True
        self._stop_timer()
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._hold:  # unless a callback or a library has set its own since
                signal.signal(number, handler)
        self.deliver()

    def deliver(self, frame: FrameType | None = None) -> None:
        """Call this where training can stop."""
        if self._held:
            self.are_barred = True
            self._stop_timer()
        self.are_barred = False
        while self._held:
            number = self._held.pop()
            self._handlers[number](number, frame)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if number not in self._held:
            self._held.append(number)
        elif not (self.are_barred or _is_in_numba(frame)):
            self.deliver(frame)
            return
        if not self.are_barred:
            self._stop_timer()
            self._timer = threading.Timer(MOST_SECONDS_HELD, _signal_main_thread, [number])
            self._timer.start()

    def _stop_timer(self) -> None:
        timer, self._timer = self._timer, None
        if timer is not None:
            timer.cancel()


def _signal_main_thread(number: int) -> None:
    if hasattr(signal, "pthread_kill"):  # which also ends a wait for a pipe or a lock
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        signal.raise_signal(number)


def _is_in_numba(frame: FrameType | None) -> bool:
    """Compiled code calls Python to build its results, and crashes if that raises."""
    return frame is not None and frame.f_globals.get("__name__") == "numba.core.serialize"
