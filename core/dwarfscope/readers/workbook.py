"""Excel workbooks: each sheet is read as the text table that it would be saved as."""

import csv
import io
import zipfile
from collections.abc import Callable
from typing import TypeVar

from dwarfscope._util.errors import InputError, clipped, parsing
from dwarfscope.spectra.table import MAX_CELLS, check_cells

T = TypeVar("T")
MAX_UNPACKED_BYTES = 30_000_000  # about 700,000 cells
_MOST_SHEETS = 100


def is_workbook(data: bytes) -> bool:
    """Whether bytes are those of an xlsx file."""
    return data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in data


def _sheets(data: bytes) -> dict[str, str]:
    """Each sheet as tab-separated text, by its title."""
    import openpyxl  # slow to import, and most files do without

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, which is the limit. "
            "Save its table as CSV."
        )
    texts, size = {}, 0
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    for sheet in book.worksheets[:_MOST_SHEETS]:
        sheet.reset_dimensions()  # a sheet often states a far larger range than it fills
        writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
        for row in sheet.iter_rows(values_only=True):
            check_cells(size := size + len(row) + 1, 1, MAX_CELLS)
            writer.writerow("" if cell is None else " ".join(str(cell).split()) for cell in row)
        texts[sheet.title] = text.getvalue()
    return texts


def read_sheet(
    data: bytes, read: Callable[[str], T], number: int | None, remedy: str
) -> tuple[T, list[str]]:
    """What ``read`` makes of one sheet's text, and a note on the other sheets.

    The sheet is that with this ``number``, from 1, or else the only one that can be read.
    ``remedy`` says how to choose among several.
    """
    with parsing("the workbook"):
        sheets = _sheets(data)
    if number is not None and not 1 <= number <= len(sheets):
        raise InputError(f"The workbook has sheets 1 to {len(sheets)}. Choose one of them.")
    labels = {title: f"{clipped(title)} (sheet {i})" for i, title in enumerate(sheets, 1)}
    filled = [title for title, text in sheets.items() if text.strip()]
    tables, refusals = {}, []
    for title in filled if number is None else [list(sheets)[number - 1]]:
        try:
            tables[title] = read(sheets[title])
        except InputError as refusal:
            refusals.append(refusal)
    if not tables:
        raise refusals[0] if refusals else InputError("The workbook is empty.")
    if len(tables) > 1:
        listed = clipped(", ".join(labels[title] for title in tables), 400)
        raise InputError(f"The workbook has a table in each of: {listed}. {remedy}")
    others = clipped(", ".join(labels[title] for title in filled if title not in tables), 300)
    return next(iter(tables.values())), [f"Sheets that were not used: {others}."] if others else []
