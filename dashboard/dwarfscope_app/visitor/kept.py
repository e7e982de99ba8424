"""What a page held, kept in memory so that a reload finds it. Only that tab knows the key."""

import secrets
import time
import weakref

from cachetools import TTLCache

from dwarfscope._util.errors import InputError
from dwarfscope_app.visitor.record import Snapshot
from dwarfscope_app.visitor.state import State

MOST_BYTES = 100_000_000  # of one page
IN_ALL = 1_000_000_000
SECONDS = 2 * 3600  # after its tab has closed
_RELOAD_SECONDS = 60  # within which the server finds that a page which was reloaded has closed
_LEAST_BYTES = 100_000  # what a record counts as, at least


_OPEN: "weakref.WeakValueDictionary[tuple[str, str], Keeping]" = weakref.WeakValueDictionary()
_CLOSED: TTLCache[tuple[str, str], Snapshot] = TTLCache(
    IN_ALL, SECONDS, getsizeof=lambda snapshot: max(snapshot.size, _LEAST_BYTES)
)


class Keeping:
    """One page's place. ``user`` is who has logged in, if anyone has."""

    def __init__(self, state: State, user: str = "") -> None:
        self.state, self._user, self.page_key = state, user, secrets.token_hex(16)
        self._handed_over = -float("inf")
        _OPEN[user, self.page_key] = self

    @property
    def key(self) -> str:
        """The `page_key`; or nothing if the address alone gives the page again."""
        state = self.state
        is_reread = state.corrections or any(source.options for source in state.sources)
        more = state.is_own, state.finished, state.filters, state.form.lent, state.found, is_reread
        return self.page_key if any(more) else ""

    def close(self) -> None:
        """The tab has gone: keep what it held, unless it went on as another page."""
        _OPEN.pop((self._user, self.page_key), None)
        _CLOSED.expire()
        if self.key and time.monotonic() > self._handed_over + _RELOAD_SECONDS:
            snapshot = self.state.snapshot()
            if snapshot.size <= MOST_BYTES:
                _CLOSED[self._user, self.page_key] = snapshot

    def holds(self, key: str) -> bool:
        """Whether this user's page with that key has anything to restore."""
        earlier = _OPEN.get((self._user, key))
        return bool(earlier.key) if earlier else (self._user, key) in _CLOSED

    def restore(self, key: str) -> None:
        """Take up what the page with this key held, or raise an InputError."""
        if earlier := _OPEN.get((self._user, key)):
            earlier._handed_over = time.monotonic()
        snapshot = earlier.state.snapshot() if earlier else _CLOSED.pop((self._user, key), None)
        if snapshot is None or snapshot.size > MOST_BYTES:
            raise InputError(
                "Your files and your fit are gone: the server keeps up to "
                f"{MOST_BYTES // 10**6} MB of them for {SECONDS // 3600} hours, and not through a "
                "restart. Drop any files again, and press Fit."
            )
        state = self.state
        state.restore(snapshot, state.allowance.take(max(snapshot.size, _LEAST_BYTES)))
        held = "data and fit were" if state.finished else "set-up was"
        state.runner.say(f"Your {held} kept through the reload.")
