"""Trained forests and networks, kept as arrays in memory and on disk."""

import contextlib
import os
import threading
import zipfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from filelock import FileLock, Timeout

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps
from dwarfscope._util.storage import atomic, digest, home

Arrays = Mapping[str, Array]
_DISK_BYTES = 2_000_000_000
_MEMORY_BYTES = 150_000_000


def _size(arrays: Arrays) -> int:
    """An entry that is larger than the memory allowed counts as filling it."""
    return min(sum(array.nbytes for array in arrays.values()), _MEMORY_BYTES)


@cache
def code_digest(*folders: str) -> str:
    """A digest of the core's source in some folders, for the key of what that code makes."""
    core = Path(__file__).parents[1]
    paths = sorted(path for folder in folders for path in (core / folder).rglob("*.py"))
    return digest(*(path.read_text(encoding="utf-8") for path in paths))


class Cache:
    """The least recently used entries go first. A cache that cannot be written is only slower."""

    def __init__(self, *, on_disk: bool = True) -> None:
        self.on_disk = on_disk
        self._held = LRUCache[str, Arrays](_MEMORY_BYTES, getsizeof=_size)
        self._guard = threading.Lock()

    @staticmethod
    def _path(key: str) -> Path:
        return home() / "cache" / f"{key}.npz"

    def hold(self, key: str, arrays: Arrays) -> None:
        """Keep an entry in memory."""
        with self._guard:
            self._held[key] = arrays

    def get(self, key: str) -> Arrays | None:
        """An entry, or None if it is absent or damaged."""
        with self._guard:
            arrays = self._held.get(key)
        if arrays is None and self.on_disk:
            damaged = OSError, ValueError, EOFError, zipfile.BadZipFile
            with contextlib.suppress(*damaged), self._path(key).open("rb") as file:
                arrays = dict(np.load(file, allow_pickle=False))
                os.utime(self._path(key))
        if arrays is not None:
            self.hold(key, arrays)
        return arrays

    def put(self, key: str, arrays: Arrays) -> None:
        """Store an entry."""
        self.hold(key, arrays)
        if not self.on_disk:
            return
        with contextlib.suppress(OSError, InputError):
            path = self._path(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)
            total = 0
            for old in sorted(path.parent.glob("*.npz"), key=lambda p: -p.stat().st_mtime):
                total += old.stat().st_size
                if total > _DISK_BYTES and old != path:
                    old.unlink()
                    old.with_suffix(".lock").unlink(missing_ok=True)

    def obtain(self, key: str, make: Callable[[], Steps[Arrays]]) -> Steps[Arrays]:
        """An entry, made if need be. Of several who want it at once, one makes it."""
        if (arrays := self.get(key)) is not None:
            return arrays
        lock = FileLock(self._path(key).with_suffix(".lock"), thread_local=False)
        try:
            while self.on_disk and not lock.is_locked:
                try:
                    lock.acquire(timeout=0.02, poll_interval=0.02)
                except Timeout:
                    yield Progress("waiting for the same training, begun elsewhere", idle=True)
                except OSError:
                    break
            if (arrays := self.get(key)) is None:
                arrays = yield from make()
                self.put(key, arrays)
            return arrays
        finally:
            lock.release()

    def discard(self, key: str) -> None:
        """Remove an entry."""
        with self._guard:
            self._held.pop(key, None)
        with contextlib.suppress(OSError):
            self._path(key).unlink()

    def forget(self) -> None:
        """Empty the memory; the disk keeps its entries."""
        self._held.clear()


CACHE = Cache()
