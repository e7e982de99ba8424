"""Tell every open tab of a sheet when it changes, and whether a tab is fitting a batch for it."""

import asyncio
import contextvars
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCK = threading.Lock()
_SUBSCRIPTIONS: "weakref.WeakSet[Subscription]" = weakref.WeakSet()
_BEING_FITTED: list[Path] = []


class Subscription:
    """Calls ``changed`` after each change to the sheet at ``path``, for as long as it is kept.

    The call is made on the event loop, and in the Panel session, in which this was created.
    """

    def __init__(self, path: Path, changed: Callable[[], None]) -> None:
        self.path, self._changed = path, changed
        self._loop, self._session = asyncio.get_running_loop(), contextvars.copy_context()
        with _LOCK:
            _SUBSCRIPTIONS.add(self)

    def notify(self) -> None:
        """Schedule the call, from any thread."""
        with suppress(RuntimeError):  # the server is shutting down
            self._loop.call_soon_threadsafe(self._changed, context=self._session)


def announce(path: Path) -> None:
    """Notify the subscribers of a sheet."""
    with _LOCK:
        subscriptions = list(_SUBSCRIPTIONS)
    for subscription in subscriptions:
        if subscription.path == path:
            subscription.notify()


@contextmanager
def fitting(path: Path) -> Iterator[None]:
    """Note that a batch is being fitted for a sheet."""
    _BEING_FITTED.append(path)
    try:
        announce(path)
        yield
    finally:
        _BEING_FITTED.remove(path)
        announce(path)


def is_being_fitted(path: Path) -> bool:
    """Whether some tab is fitting a batch for a sheet."""
    return path in _BEING_FITTED
