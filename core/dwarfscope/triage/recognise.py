"""Recognise the files that triage reads and writes, so that none is fitted as a spectrum."""

import re
from contextlib import suppress

from dwarfscope._util.errors import InputError
from dwarfscope.readers import headings
from dwarfscope.readers.files import is_fits, is_votable
from dwarfscope.readers.records import key_of
from dwarfscope.triage.table import read_table

_WORKBOOK = b"PK\x03\x04"
_HEAD_BYTES = 20_000
_WAVELENGTH = r"wave.*|lambda.*|wl|freq.*"
EXTENSION = r"\.[A-Za-z]\w*$"
_NOT_A_NUMBER = r"[^-+.,\deEdD\s]"


def is_results(data: bytes) -> bool:
    """Whether a file is a table of triage results, from the command or the page's Export."""
    start = data[:800].replace(b"\0", b"")
    if data.startswith(_WORKBOOK):
        with suppress(InputError):
            start = " ".join(read_table(data).names).encode()
    return all(word in start for word in (b"status", b"spectral_type", b"best_grid"))


def is_run_record(data: bytes) -> bool:
    """Whether a file is the JSON record that the command writes beside its results."""
    return re.match(rb'\{\s*"settings"', data) is not None and b'"grids"' in data


def lists_files(data: bytes, pattern: str = _NOT_A_NUMBER) -> bool:
    """Whether a table has no wavelengths, and a file column whose cells mostly hold ``pattern``."""
    try:
        table = read_table(data)
    except InputError:
        return False
    if any(re.fullmatch(_WAVELENGTH, key_of(name)) for name in table.names):
        return False
    column = table.find("file|filename", headings.FILE)
    matches = sum(re.search(pattern, row.text(column)) is not None for row in table.rows)
    return matches > len(table.rows) / 2


def is_table_of_targets(data: bytes) -> bool:
    """A quick and cautious `lists_files`, for testing every file of a folder or a drop.

    FITS and compressed files are taken to be spectra, only the start of a text is read, and the
    file names must have extensions.
    """
    if is_fits(data) or data.startswith(b"\x1f\x8b"):
        return False
    if data.startswith(_WORKBOOK):
        return lists_files(data, EXTENSION)
    start = data[:_HEAD_BYTES]
    text = start.replace(b"\0", b"").decode("latin-1").lower()
    if is_votable(data):
        has_column = re.search(rf'name="(?:{headings.FILE})"', text.replace("_", ""))
        return has_column is not None and lists_files(data, EXTENSION)
    last_lines = " ".join(text.strip().splitlines()[-5:])  # a spectrum has only numbers there
    return re.search(r"\.[a-z]{2}", last_lines) is not None and lists_files(start, EXTENSION)
