"""A file's bytes and text, within the limits on what any input may cost."""

import gzip
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from astropy.utils.exceptions import AstropyWarning

from dwarfscope._util.errors import InputError, parsing
from dwarfscope.readers.workbook import is_workbook
from dwarfscope.spectra.table import MAX_BYTES

MAX_LINE = 100_000  # characters
_OTHER_FORMS = {
    b"PK\x03\x04": "a zip archive, or a spreadsheet workbook that is not xlsx",
    b"\xd0\xcf\x11\xe0": "a spreadsheet workbook that is locked, or older than xlsx",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 or netCDF file, such as a saved fit or a grid",
}


def load_bytes(source: str | Path | bytes, limit: int = MAX_BYTES) -> bytes:
    """The bytes at a path, or those given, if there are no more than ``limit``."""
    if isinstance(source, bytes):
        _check_size(len(source), limit)
        return source
    path = Path(source)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Give the file itself.")
        _check_size(path.stat().st_size, limit)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path} ({error.strerror}). Check the path.") from error


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"The file is larger than the limit of {limit // 10**6} MB (after decompression). "
            "Trim or bin it first."
        )


def unpacked(data: bytes, limit: int = MAX_BYTES) -> bytes:
    """Bytes that may hold a table: decompressed, not empty, and not of some other known form."""
    if data.startswith(b"\x1f\x8b"):
        with parsing("the file"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
    _check_size(len(data), limit)
    if not data or data.isspace():
        raise InputError("The file is empty. Choose the one that holds the data.")
    for magic, form in _OTHER_FORMS.items():
        if data.startswith(magic) and not is_workbook(data):
            raise InputError(f"This is {form}. Save the data as CSV, text, xlsx or FITS.")
    return data


@contextmanager
def quiet_astropy() -> Iterator[None]:
    """Hide astropy's complaints of non-standard cards and units, which most real files have.

    `warnings.catch_warnings` would put back a whole list of filters, and so undo other threads'.
    """
    filters: Any = warnings.filters
    entry = ("ignore", None, AstropyWarning, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        if entry in filters:
            filters.remove(entry)


def is_fits(data: bytes) -> bool:
    """Whether bytes start as a FITS file does."""
    return data.startswith(b"SIMPLE  =")


def is_votable(data: bytes) -> bool:
    """Whether bytes start as a VOTable does."""
    return re.search(rb"<(?:\w{1,20}:)?VOTABLE", data[:4000]) is not None


def count_lines(data: bytes) -> int:
    """How many line ends a text has, whichever kind it uses."""
    return max(data.count(b"\n"), data.count(b"\r"))


def decode(data: bytes) -> str:
    """Bytes as text. A line far longer than any table's is refused before it costs memory."""
    from bs4.dammit import UnicodeDammit  # slow to import, and FITS files do without

    for start in range(0, len(data) - MAX_LINE + 1, MAX_LINE):
        if not count_lines(data[start : start + MAX_LINE]):
            raise InputError(
                f"The file has a line of over {MAX_LINE:,} characters. Save it as a table with "
                "one row on each line."
            )
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
