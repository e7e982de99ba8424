"""Recognise the files that triage reads and writes, so that none is fitted as a spectrum."""

import re
from contextlib import suppress

from dwarfscope._util.errors import InputError
from dwarfscope.spectra import headings
from dwarfscope.spectra.files import is_fits, is_votable
from dwarfscope.spectra.records import key_of
from dwarfscope.triage.table import read_table

_WORKBOOK = b"PK\x03\x04"
_HEAD_BYTES = 20_000
_WAVELENGTH = r"wave.*|lambda.*|wl|freq.*"
_FILE_NAME = r"\.[A-Za-z]\w*$"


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


def is_table_of_targets(data: bytes) -> bool:
    """Whether a text, VOTable or workbook has a column of file names and none of wavelengths.

    Every file of a folder is tested, so FITS and compressed files are taken to be spectra, and
    only the start of a text file is read.
    """
    if is_fits(data) or data.startswith(b"\x1f\x8b"):
        return False
    if not (data.startswith(_WORKBOOK) or is_votable(data)):
        data = data[:_HEAD_BYTES]
        if not re.search(headings.FILE.encode(), data.replace(b"\0", b"").lower()):
            return False
    try:
        table = read_table(data)
    except InputError:
        return False
    if any(re.fullmatch(_WAVELENGTH, key_of(name)) for name in table.names):
        return False
    column = table.find("file|filename", headings.FILE)
    file_names = sum(re.search(_FILE_NAME, row.text(column)) is not None for row in table.rows)
    return file_names > len(table.rows) / 2
