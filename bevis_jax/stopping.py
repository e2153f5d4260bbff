"""SIGTERM and Ctrl-C: when they stop the program at once, and when they wait for a save."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is how a scheduler announces that it takes the machine back."""


_EXCEPTIONS = {signal.SIGTERM: Terminated, signal.SIGINT: KeyboardInterrupt}
_postponing: list[bool] = []  # For each block that the main thread is in.
_received: list[type[KeyboardInterrupt]] = []


def requested() -> bool:
    return bool(_received)


def request() -> None:
    """As if SIGTERM had come. Any thread may call it."""
    _received.append(Terminated)


def exception() -> KeyboardInterrupt:
    """What to raise for the first signal, or for another host's."""
    return _received[0]() if _received else Terminated()


def promptly() -> contextlib.AbstractContextManager[None]:
    """A signal raises at once, as does one that is waiting."""
    return _handled(postpone=False)


def postponed() -> contextlib.AbstractContextManager[None]:
    """A signal sets `requested()`, and raises after the block. A second Ctrl-C raises at once."""
    return _handled(postpone=True)


@contextlib.contextmanager
def _handled(postpone: bool) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heeded = [number for number in _EXCEPTIONS if signal.getsignal(number) != signal.SIG_IGN]
    _postponing.append(postpone)
    previous = {number: signal.signal(number, _receive) for number in heeded}
    try:
        if _received and not postpone:
            raise exception()
        yield
        if _received and not any(_postponing[-2:-1]):
            raise exception()
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        _postponing.pop()
        if not _postponing:
            _received.clear()


def _receive(number: int, _frame: Any) -> None:
    _received.append(_EXCEPTIONS[signal.Signals(number)])
    if not _postponing[-1] or _received.count(KeyboardInterrupt) > 1:
        raise exception()


def exit_status(error: BaseException) -> int:
    """As a shell reports a signal, so that a launcher can tell preemption from failure."""
    if isinstance(error, KeyboardInterrupt):
        return 128 + (signal.SIGTERM if isinstance(error, Terminated) else signal.SIGINT)
    return 1
