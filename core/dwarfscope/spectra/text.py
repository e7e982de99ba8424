"""Delimited text, as people, programs and spreadsheets write it."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from dwarfscope.constants import Array
from dwarfscope.errors import InputError
from dwarfscope.spectra import units
from dwarfscope.spectra.columns import role_of, split_unit
from dwarfscope.spectra.table import Column, RawTable, check_points

_SEPARATORS = {
    ";": "semicolons",
    "\t": "tabs",
    "|": "bars",
    "&": "ampersands",
    " ": "spaces",
    ",": "commas",
}
_COMMENT = "#%!\\/*"
_MISSING = {
    "",
    "nan",
    "na",
    "n/a",
    "null",
    "none",
    "-",
    "--",
    "---",
    "...",
    "inf",
    "-inf",
    "indef",
    "?",
    "–",
    "—",
}
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,' ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[ed][+-]?\d+)?", re.I)
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?:[.,]\d*)?") for mark in ".,"
}
_TYPOGRAPHY = str.maketrans({"−": "-", "’": "'", "\ufeff": None, "\x1a": None})
_PROSE = re.compile(r"(?i)and|in|of|vs\.?|versus|against|the|is|are|for|with|=|\S+:")
_SAMPLE = 400


def decode(data: bytes) -> str:
    """Bytes as text."""
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_data(cells: Sequence[str]) -> bool:
    numbers = sum(_NUMBER.fullmatch(cell) is not None for cell in cells)
    words = sum(cell.lower() not in _MISSING for cell in cells) - numbers
    cut_at_commas = not any(cell.endswith(",") for cell in cells)
    return len(cells) > 1 and numbers >= max(words, 1) and cut_at_commas


def _layout(sample: list[str]) -> tuple[str, int]:
    """The separator that gives the most rows of numbers, and the number of cells in a row."""
    best = (0, "", 0)
    for separator in _SEPARATORS:
        rows = [cells for line in sample if _is_data(cells := _cells(line, separator))]
        widths = Counter(
            len(row) for row in rows if sum(bool(_NUMBER.fullmatch(c)) for c in row) > 1
        )
        if widths.total() > best[0]:
            common = max(widths, key=lambda width: (widths[width], width))
            best = widths.total(), separator, common if separator == " " else max(widths)
    if not best[0]:
        raise InputError(
            "No rows of numbers were found. Give a FITS file, a VOTable, or a text table with "
            "columns of wavelength and flux."
        )
    return best[1], best[2]


def _decimal_mark(cells: Iterable[str], usual: str = "") -> str:
    """The decimal mark, judged from the numbers that could not be grouped thousands."""
    votes: Counter[str] = Counter()
    for cell in cells:
        marks = re.findall(r"[.,]", cell)
        if marks and _NUMBER.fullmatch(cell):
            if len(set(marks)) == 2 or not _GROUPED[marks[-1]].fullmatch(cell):
                votes[marks[-1]] += 1
            elif marks == [","]:
                votes["unsure"] += 1
    if usual and not votes[","] and not votes["."]:
        return usual
    if votes["unsure"] and not votes[","] and not votes["."]:
        raise InputError(
            "Numbers such as 1,234 could have a decimal comma or a thousands separator. "
            "Save the file with decimal points."
        )
    return "," if votes[","] > votes["."] else "."


def _numbers(cells: pd.Series, decimal: str) -> Array:
    if cells.dtype.kind in "fiub":
        return cells.to_numpy(float)
    text = cells.astype(str).str.strip(" \"'=").str.lower().replace({"true": "1", "false": "0"})
    decimal = _decimal_mark(text.iloc[:: len(text) // _SAMPLE + 1].dropna(), decimal)
    group = "," if decimal == "." else "."
    grouped = text.str.fullmatch(_GROUPED[group].pattern, na=False)
    text = text.mask(grouped, text.str.replace(group, "", regex=False))
    text = text.str.replace(r"(?<=\d)[' ](?=\d{3})", "", regex=True)
    text = text.str.replace(decimal, ".", regex=False).str.replace(r"(?<=[\d.])d", "e", regex=True)
    return pd.to_numeric(text, errors="coerce").to_numpy(float)


def _titles(line: str, separator: str, width: int) -> list[str] | None:
    """A line cut into one title per column, if it can be."""
    line = line.lstrip(_COMMENT + " ") if separator == " " else line.lstrip(_COMMENT)
    quoted = next(csv.reader([line.strip()], delimiter=" ", skipinitialspace=True), [])
    options = [
        _cells(line, separator) if separator != " " else quoted if '"' in line else [],
        re.split(r"\s*[|,;\t]\s*", line.strip(" |")),
        re.split(r"\s{2,}", line.strip()),
        re.findall(r"[^\s(\[]+(?:\s*(?:\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\]))?", line),
        re.findall(r"[^(\[]*(?:\([^)]*\)|\[[^\]]*\])|[^(\[]+$", line.strip()),
    ]
    for cells in options:
        if len(cells) == width or (len(cells) > 1 and cells is options[0] and separator != " "):
            return [cell.strip() for cell in [*cells, *[""] * width][:width]]
    return None


def _is_unit(cell: str) -> bool:
    cell = cell.strip("()[] ")
    return units.parse_unit(cell) is not None or units.flux_kind(cell) is not None


def _header(lines: list[str], separator: str, width: int) -> list[tuple[str, str]]:
    """The name and unit of each column, from the lines above the numbers."""
    unit_row = [""] * width
    for line in reversed(lines[-60:]):
        titles = _titles(line, separator, width)
        if titles is None or any(_PROSE.fullmatch(title) for title in titles):
            continue
        pairs = [split_unit(title) for title in titles]
        roles = {role_of(name) for name, _ in pairs}
        if sum(map(_is_unit, titles)) >= 2 and not {"flux", "error"} & roles:
            unit_row = [title[1:-1] if title[:1] in "([" else title for title in titles]
        elif len(roles & {"wavelength", "flux", "error", "pixel"}) >= 2 or (
            line is lines[-1]
            and all(titles)
            and (line[0] not in _COMMENT or all(u for _, u in pairs))
        ):
            return [
                (name, unit or below) for (name, unit), below in zip(pairs, unit_row, strict=True)
            ]
    listed = re.findall(r"(?im)^\W*col(?:umn)?\.?\s*(\d+)\s*[:=.)-]?\s*(.+)$", "\n".join(lines))
    named = {int(number): split_unit(title.strip()) for number, title in listed}
    return [named.get(i + 1, ("", unit_row[i])) for i in range(width)]


def _remark(lines: list[str], subject: str) -> str:
    """The unit that a remark such as ``# flux in Jy`` or ``# Flux unit: Jy`` gives."""
    pattern = (
        rf"(?i)\b(?:{subject})[\w ]{{0,12}}?(?:\s+in\s+|\s*[:=]\s*|\s*[(\[])(?:units of "
        r")?([^,;\]\n]+)"
    )
    for text in re.findall(pattern, "\n".join(lines)):
        for candidate in (text.strip(" .'\""), text.split(")")[0], (text.split() or [""])[0]):
            if units.parse_unit(candidate) is not None:
                return candidate
    return ""


def read_text(text: str) -> RawTable:
    """The columns of a delimited text table."""
    check_points(max(text.count("\n"), text.count("\r")) - 1000)
    lines = (
        text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    ).splitlines()
    body = [i for i, line in enumerate(lines) if line.lstrip()[:1] not in _COMMENT]
    sample = [lines[i][:2000] for i in body[:: len(body) // _SAMPLE + 1]]
    separator, width = _layout(sample)
    start = next(i for i in body if _starts_data(lines, i, separator, width))
    numbered = [i for i in body if i >= start]
    rows = [lines[i].partition(" #")[0] for i in numbered]
    notes = []
    if separator == " ":
        # A short row does not say which of its cells is missing.
        whole = [len(row.split()) == width for row in rows]
        if not all(whole):
            notes.append(f"Skipped {whole.count(False):,} lines that do not have {width} cells.")
            rows = [row for row, keep in zip(rows, whole, strict=True) if keep]
            numbered = [i for i, keep in zip(numbered, whole, strict=True) if keep]
    check_points(len(rows))
    decimal = _decimal_mark([cell for line in sample for cell in _cells(line, separator)])
    frame = pd.read_csv(
        io.StringIO("\n".join(row if row.count('"') % 2 == 0 else "?" for row in rows)),
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        usecols=range(width),
        decimal=decimal if decimal != separator else ".",
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    above = [line[:2000] for line in lines[:start] if line.strip(" \t,;")]
    values = [_numbers(frame[i], decimal) for i in range(width)]
    has_number = np.any(np.isfinite(values), axis=0)
    columns = [
        Column(
            name,
            values[i][has_number],
            unit,
            _unreadable(frame[i], values[i], has_number, numbered),
        )
        for i, (name, unit) in enumerate(_header(above, separator, width))
    ]
    form = f"text separated by {_SEPARATORS[separator]}" + ", decimal commas" * (decimal == ",")
    power = re.search(r"(?i)resol(?:ution|ving power)\s*[=:~]\s*(\d{2,6})\b", "\n".join(above))
    return RawTable(
        form,
        columns,
        wavelength_unit=_remark(above, "wavelength|wave|lambda"),
        flux_unit=_remark(above, "flux"),
        resolving_power=float(power[1]) if power else np.nan,
        notes=notes,
    )


def _starts_data(lines: list[str], index: int, separator: str, width: int) -> bool:
    """Whether a line is a row of numbers, and not a title that happens to hold one."""
    cells = _cells(lines[index][:2000], separator)
    numbers = sum(_NUMBER.fullmatch(cell) is not None for cell in cells)
    only_numbers = all(_NUMBER.fullmatch(cell) or cell.lower() in _MISSING for cell in cells)
    fits = len(cells) == width or separator != " "
    return fits and _is_data(cells) and (numbers > 1 or only_numbers)


def _unreadable(cells: pd.Series, values: Array, rows: Array, line_of: list[int]) -> str:
    """A complaint, if more than a few cells of a column are neither numbers nor blanks."""
    suspect = cells[rows & np.isnan(values) & cells.notna().to_numpy()].astype(str).str.strip()
    suspect = suspect[~suspect.str.lower().isin(_MISSING) & ~suspect.str.startswith("#")]
    if len(suspect) <= max(2, 0.02 * len(values)):
        return ""
    return (
        f"Line {line_of[suspect.index[0]] + 1} has '{suspect.iloc[0][:40]}' in place of a number."
    )
