"""Guards around the HDF5 library, which hangs on some damaged files and crashes on a full disk."""

import io
import math
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from dwarfscope._util.errors import InputError

_HEAP = b"GCOL\x01\0\0\0"  # starts a global heap, which holds the strings
_HEADER = 16  # bytes, of a heap and of each object in it
_MAX_ITEMS = 5000  # a fit of every method on twenty grids has about 2,000
_MAX_CHUNKS = 100_000


def _check_heaps(data: bytes | mmap.mmap) -> None:
    start = data.find(_HEAP)
    while start >= 0:
        end = start + int.from_bytes(data[start + len(_HEAP) : start + _HEADER], "little")
        position = start + _HEADER
        while position + _HEADER <= min(end, len(data)):
            index, size = struct.unpack_from("<H6xQ", data, position)
            # Object 0 is the free space, whose size counts its own header. Others are padded to 8.
            step = _HEADER + 8 * math.ceil(size / 8) if index else size
            if not _HEADER <= step <= end - position:
                raise ValueError("it is damaged")
            position += step
        start = data.find(_HEAP, position)


def check_heaps(source: Path | bytes) -> None:
    """Refuse a file with a hole among its strings.

    The HDF5 library loops for ever on one, and no other thread of the process runs meanwhile.
    """
    if isinstance(source, bytes):
        _check_heaps(source)
        return
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        _check_heaps(data)


def _chunks(array: h5py.Dataset) -> int:
    return math.ceil(array.size / math.prod(array.chunks)) if array.chunks else 1


def check_self_contained(file: h5py.File, max_bytes: int, *, any_chunks: bool = False) -> None:
    """Refuse links to other files or in circles, and contents that unpack beyond the limit."""
    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    if len(links) > _MAX_ITEMS:
        raise ValueError(f"it has more than {_MAX_ITEMS:,} parts")
    if not all(isinstance(link, h5py.HardLink) for link in links.values()):
        raise ValueError("it links to other files")
    items = [file[name] for name in links]
    if len({file["/"], *items}) <= len(items):
        raise ValueError("it links to its own parts")
    arrays = [item for item in items if isinstance(item, h5py.Dataset)]
    if any(array.external or array.is_virtual for array in arrays):
        raise ValueError("its data are in other files")
    if sum(array.nbytes for array in arrays) > max_bytes:
        raise ValueError(f"it unpacks to more than {max_bytes // 10**6:,} MB")
    if not any_chunks and sum(map(_chunks, arrays)) > _MAX_CHUNKS:
        raise ValueError(f"it is stored in more than {_MAX_CHUNKS:,} pieces")


class _Output(io.FileIO):
    """A file that records a failure to write, and does not pass it to the library."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        remaining = memoryview(data).cast("B")
        size = len(remaining)
        try:
            while remaining and not self.failure:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


@contextmanager
def output(path: Path) -> Iterator[io.FileIO]:
    """A new file for HDF5 to write. A failed write is refused once the library has closed it.

    If the library itself meets the failure, it cannot close the file, and the process crashes.
    """
    with _Output(path, "w+") as file:
        try:
            yield file
        finally:
            if file.failure:
                raise InputError(
                    f"Cannot write {path.name} ({file.failure.strerror}). Make room, or set "
                    "DWARFSCOPE_HOME to another folder."
                ) from file.failure
