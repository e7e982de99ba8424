"""A spectrum's columns of numbers from delimited text, and what the remarks above them state."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dwarfscope._util import cells
from dwarfscope._util.cells import SEPARATORS, is_blank, is_number
from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope.readers.layout import (
    LOOK,
    SAMPLE,
    Layout,
    TableKind,
    find_layout,
    is_row_of_numbers,
    widths_of_numbers,
)
from dwarfscope.readers.names import may_name_objects, role_of
from dwarfscope.spectra import units
from dwarfscope.spectra.content import is_pixel_number
from dwarfscope.spectra.table import MAX_CELLS, Column, RawTable, check_cells, check_points

_COMMENT = "#%!\\/*"
_REMARKS = 500  # lines above the numbers that are searched for remarks
_POWER = re.compile(
    r"(?:(?i:resol(?:ution|ving power))(?: \(?R\)?)?|^\W{0,4}R|[(,;] ?R)"
    r" {0,20}(?:[=:~≈]|of|is) {0,20}~?(\d{1,3}(?:,\d{3})++|\d{2,6}+(?:\.\d++)?+)"
    r"(?! ?(?:km|nm|[AÅ]\b|[Aa]ng|pix|%|[RM]_?[Jj]|mag|pc))",  # a width, a radius or a magnitude
    re.M,
)
_IN_AIR = re.compile(r"(?i)\bair wavelength|\bwave[^\n.;]{0,40}(?:\bin |[(\[,:=] ?)air\b(?! ?mass)")
_CARD = re.compile(r"(?m)^\W{0,4}([A-Z][A-Z0-9_-]{1,7}) {0,20}[=:] {0,30}(?:'([^'\n]*+)'|(.*+))")


def _names_a_spectrum(names: list[str]) -> bool:
    return len(set(map(role_of, names)) & {"wavelength", "flux", "error", "pixel"}) >= 2


_SPECTRUM = TableKind(_names_a_spectrum, ("wavelength", "flux"), tuple(_COMMENT))


def _width(sample: list[str], separator: str) -> int:
    """The number of cells in a row of numbers."""
    if not (widths := widths_of_numbers(sample, separator)):
        raise InputError(
            "No rows of numbers were found. Give a FITS file, a VOTable, or a text table with "
            "columns of wavelength and flux."
        )
    if separator != " ":
        return max(widths)
    return max(widths, key=lambda width: (widths[width], width))


def _numbers(column: pd.Series, decimal: str) -> Array:
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)
    codes, distinct = pd.factorize(column.astype(str))
    texts = distinct.tolist()
    decimal = cells.decimal_mark(texts[:: len(texts) // SAMPLE + 1], decimal)
    return np.array([*(cells.to_number(text, decimal) for text in texts), np.nan])[codes]


def _headings(layout: Layout, values: list[Array]) -> list[tuple[str, str, str]]:
    """The name, the unit and the written heading of each column."""
    width = len(values)
    # R writes no heading above its column of row numbers.
    unheaded = [""] * (len(layout.titles) == width - 1 and is_pixel_number(values[0]))
    parts = layout.names, layout.units, layout.titles
    return list(zip(*([*unheaded, *part, *[""] * width][:width] for part in parts), strict=True))


def _unit_remark(remarks: str, subject: str) -> str:
    """The unit that a remark such as ``# flux in Jy`` or ``# Flux unit: Jy`` gives."""
    pattern = rf"(?i)\b(?:{subject})[\w ]{{0,12}}?(?:\s{{1,9}}in\s|\s{{0,9}}[:=(\[])\s{{0,9}}"
    for text in re.findall(pattern + r"(?:units of )?([^,;\]\n]{1,100})", remarks):
        for candidate in (text.strip(" .'\""), text.split(")")[0], (text.split() or [""])[0]):
            if units.parse_unit(candidate) is not None:
                return candidate
    return ""


def remarks_as_header(lines: Sequence[str]) -> dict[str, Any]:
    """What the remarks above a table state, under the keywords that a FITS header would use."""
    remarks = "\n".join(line[:LOOK] for line in lines[-_REMARKS:])
    copied = {
        keyword: quoted or bare.partition(" /")[0].strip()
        for keyword, quoted, bare in _CARD.findall(remarks)
    }
    power = _POWER.search(remarks)
    said = {
        "XUNITS": _unit_remark(remarks, "wavelength|wave|lambda"),
        "YUNITS": _unit_remark(remarks, "flux"),
        "RP": power[1].replace(",", "") if power else "",
        "AIRORVAC": "air" if _IN_AIR.search(remarks) and "vacuum" not in remarks.lower() else "",
    }
    return copied | {keyword: value for keyword, value in said.items() if value}


def _frame(rows: list[str], separator: str, width: int, decimal: str) -> pd.DataFrame:
    # An odd quotation mark would swallow the lines after it.
    whole = "\n".join(row if row.count('"') % 2 == 0 else "?" for row in rows)
    return pd.read_csv(
        io.StringIO(whole),
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        usecols=range(width),
        decimal=decimal if decimal != separator else ".",
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )


def read_text(text: str) -> RawTable:
    """The columns of a delimited text table."""
    lines = cells.plain_typography(text).splitlines()
    layout = find_layout(lines, _SPECTRUM)
    below = enumerate(lines[layout.start :], layout.start)
    body = [i for i, line in below if line.lstrip()[:1] not in _COMMENT]
    sample = [lines[i][:LOOK].rstrip("\\ ") for i in body[:: len(body) // SAMPLE + 1]]
    separator, width = layout.separator, _width(sample, layout.separator)
    check_cells(len(body), width, MAX_CELLS)
    start = next(i for i in body if _starts_data(lines[i][:LOOK], separator, width))
    numbered = [i for i in body if i >= start]
    rows = [lines[i].partition(" #")[0].rstrip("\\ ") for i in numbered]
    notes = []
    if separator == " ":
        # A short row does not say which of its cells is missing.
        whole = [len(cells.split(row, " ")) == width for row in rows]
        if not all(whole):
            notes.append(f"Skipped {whole.count(False):,} lines that do not have {width} cells.")
            rows = [row for row, keep in zip(rows, whole, strict=True) if keep]
            numbered = [i for i, keep in zip(numbered, whole, strict=True) if keep]
    else:
        check_cells(len(rows), max(row.count(separator) for row in rows) + 1, MAX_CELLS)
    check_points(len(rows))
    decimal = cells.decimal_mark(cell for line in sample for cell in cells.split(line, separator))
    frame = _frame(rows, separator, width, decimal)
    above = [line[:LOOK] for line in lines[:start][-_REMARKS:] if not cells.is_rule(line)]
    values = [_numbers(frame[i], decimal) for i in range(width)]
    has_number = np.any(np.isfinite(values), axis=0)
    columns = []
    for i, (name, unit, title) in enumerate(_headings(layout, values)):
        complaint = _unreadable(frame[i], values[i], has_number, numbered)
        labels = frame[i].to_numpy()[has_number] if may_name_objects(name) else None
        columns.append(Column(name, values[i][has_number], unit, title, complaint, labels=labels))
    if layout.header and len(layout.titles) < width and not columns[-1].name:
        notes.append(f"The header names only the first {len(layout.titles)} of {width} columns.")
    form = f"text separated by {SEPARATORS[separator]}"
    if decimal == ",":
        form += ", decimal commas"
    return RawTable(form, columns, remarks_as_header(above), notes=notes)


def _starts_data(line: str, separator: str, width: int) -> bool:
    """Whether a line is a row of numbers, and not a title that happens to hold one."""
    row = cells.split(line.rstrip("\\ "), separator)
    only_numbers = any(map(is_number, row)) and all(is_number(c) or is_blank(c) for c in row)
    if row[:3] == ["0", "1", "2"]:  # the headings that pandas gives to columns without names
        return False
    fits = len(row) == width or (separator != " " and len(row) > 1)
    return fits and (is_row_of_numbers(row) or only_numbers)


def _unreadable(column: pd.Series, values: Array, rows: Array, line_of: list[int]) -> str:
    """A complaint, if more than a few cells of a column are neither numbers nor blanks."""
    suspect = column[rows & np.isnan(values) & column.notna().to_numpy()].astype(str).str.strip()
    blanks = [cell for cell in suspect.unique() if is_blank(cell) or cell.startswith("#")]
    suspect = suspect[~suspect.isin(blanks)]
    if len(suspect) <= max(2, 0.02 * len(values)):
        return ""
    return (
        f"Line {line_of[suspect.index[0]] + 1} has '{suspect.iloc[0][:40]}' in place of a number."
    )
