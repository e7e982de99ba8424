"""Tables of named columns, cell by cell: photometry, targets, grid indexes and results."""

import io
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dwarfscope._util import cells
from dwarfscope._util.errors import InputError, clipped, parsing
from dwarfscope.readers import files, workbook
from dwarfscope.readers.described import read_described, read_votable
from dwarfscope.readers.layout import HEAD, SAMPLE, TableKind, find_layout
from dwarfscope.readers.names import split_unit
from dwarfscope.spectra import units
from dwarfscope.spectra.table import MAX_BYTES, check_cells

if TYPE_CHECKING:
    from astropy.table import Table

Accepts = Callable[[list[str]], bool]  # whether some keys are those of the header
_CELLS_PER_ROW = 50  # on average, at the most rows allowed
_LONGEST_CELL = 20  # lines
# Columns that catalogues carry and that no one expects a fit to use.
_INCIDENTAL = re.compile(
    r"(?:ra|dec?)(?:j2000|icrs|deg)?|recno|index|unnamed\d*|no|n|row|id|tabname|sedfreq|date|mjd"
    r"|(?:ref|reference|bibcode|note|comment|remark)s?|source|name|object|target|wave\w*|lambda\w*|"
)


def key_of(name: str) -> str:
    """A heading in lower case with only its letters and digits: ``e_Jmag`` is ``ejmag``."""
    return re.sub(r"[^a-z0-9]", "", units.plain(name[: cells.MAX_TITLE]).lower())


@dataclass(frozen=True, slots=True)
class Record:
    """One row. ``fault`` says why its cells cannot be matched to the columns."""

    line: int
    cells: list[str]
    fault: str = ""

    def text(self, column: int | None) -> str:
        """A cell as it was written; empty for a column that the table lacks."""
        return "" if column is None else self.cells[column]


@dataclass
class Records:
    """A table of words and numbers. Columns are known by their index."""

    names: list[str]
    units: list[str]
    rows: list[Record]
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    _marks: dict[int, str] = field(default_factory=dict)

    def find(self, *patterns: str) -> int | None:
        """The column whose `key_of` matches, trying each pattern in turn."""
        keys = list(map(key_of, self.names))
        found = (i for pattern in patterns for i, k in enumerate(keys) if re.fullmatch(pattern, k))
        return next(found, None)

    def decimal_mark(self, column: int) -> str:
        """The column's own decimal mark, or else the table's, or the one its separator implies."""
        if column not in self._marks:
            rows = self.rows[:: len(self.rows) // SAMPLE + 1]
            everywhere = (cell for row in rows for cell in row.cells)
            usual = cells.decimal_mark(everywhere, "," if self.separator == ";" else "")
            self._marks[column] = cells.decimal_mark((row.cells[column] for row in rows), usual)
        return self._marks[column]

    def number(self, row: Record, column: int | None) -> float | None:
        """A cell's value; None if it is blank, and an InputError if it is a word."""
        text = cells.plain_typography(row.text(column)).strip()
        if column is None or cells.is_blank(text):
            return None
        value = cells.to_number(text, self.decimal_mark(column))
        if not math.isfinite(value):
            raise InputError(
                f"{self.names[column]} is '{clipped(text)}', which is not a number. Correct it "
                "or leave it empty."
            )
        return value

    def unused(self, used: Collection[int | None]) -> list[str]:
        """A note that names the columns which hold something and were not used."""
        names = [
            name
            for i, name in enumerate(self.names)
            if i not in used
            and not _INCIDENTAL.fullmatch(key_of(name))
            and any(row.cells[i] for row in self.rows)
        ]
        return [f"These columns were not used: {clipped(', '.join(names), 300)}."] if names else []


def _logical_lines(lines: Sequence[str], start: int, separator: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, with a quoted cell that runs over several joined into one."""
    index = start
    while index < len(lines):
        first, line = index, lines[index]
        index += 1
        if line.count('"') % 2 and f'{separator}"' in separator + line:
            ahead = range(index, min(index + _LONGEST_CELL, len(lines)))
            if (end := next((k for k in ahead if lines[k].count('"') % 2), None)) is not None:
                line, index = " ".join(lines[first : end + 1]), end + 1
        yield first + 1, line


def _from_text(text: str, kind: TableKind, comments: bool) -> Records:
    lines = text.splitlines()
    layout = find_layout(lines, kind)
    if not layout.titles:
        layout.titles, layout.units = list(kind.by_position), []
    count, separator = len(layout.titles), layout.separator
    check_cells(0, count, 0)
    table = Records(layout.names, [*layout.units, *[""] * count][:count], [], separator)
    if not kind.understands(table.names):
        return table
    for number, line in _logical_lines(lines, layout.start, separator):
        if cells.is_rule(line) or line == layout.header:
            continue
        row = layout.cut(kind.bare(line).partition(" # ")[0] if comments else line)
        if comments and kind.is_comment(line):
            if separator != " " and len(row) == count > 1 and len(table.notes) < 5:
                table.notes.append(f"Line {number} was skipped as a comment.")
            continue
        fault = (
            f"It has {len(row)} cells, and the table {count} columns." if any(row[count:]) else ""
        )
        table.rows.append(Record(number, [*row, *[""] * count][:count], fault))
    return table


def _from_astropy(source: "Table", stated: Sequence[str]) -> Records:
    names, in_names = zip(*map(split_unit, source.colnames), strict=True)
    columns = [
        ["" if cell is np.ma.masked else str(cell).strip() for cell in column]
        for column in source.itercols()
    ]
    rows = [Record(i + 1, list(row)) for i, row in enumerate(zip(*columns, strict=True))]
    table = Records(list(names), [a or b for a, b in zip(stated, in_names, strict=True)], rows)
    table._marks = dict.fromkeys(range(len(names)), ".")
    return table


def _check_rows(count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"The table has over {limit:,} rows, which is the limit. Split it.")


def _described(data: bytes, text: str) -> tuple["Table", list[str]] | None:
    if files.is_fits(data):
        from astropy.table import Table

        table = Table.read(io.BytesIO(data), format="fits", character_as_bytes=False)
        return table, [str(column.unit or "") for column in table.itercols()]
    found = read_votable(data) if files.is_votable(data) else read_described(text)
    return (found.table, found.units) if found else None


def read_records(
    data: bytes,
    accepts: Accepts,
    needs: str,
    *,
    max_rows: int,
    max_bytes: int = MAX_BYTES,
    headerless: Sequence[str] = (),
    comments: bool = True,
) -> Records:
    """Read a table in any form that a spectrum may have.

    Parameters
    ----------
    accepts
        Whether the `key_of` each heading, in order, are those of this kind of table.
    needs
        The columns that it must have, in words, for the refusal.
    headerless
        The names of the columns of a table that has no header, if one may have none.
    comments
        False if a row may start with ``#``.
    """
    kind = TableKind(lambda names: accepts(list(map(key_of, names))), tuple(headerless))

    def understood(table: Records) -> Records:
        if not kind.understands(table.names):
            headings = clipped(", ".join(table.names), 300)
            has = f" Its headings are: {headings}." if headings else ""
            raise InputError(f"The table needs a header line that names {needs}.{has}")
        _check_rows(len(table.rows), max_rows)
        return table

    data = files.unpacked(data, max_bytes)
    with parsing("the table"), files.quiet_astropy():
        if workbook.is_workbook(data):
            from_text = partial(_from_text, kind=replace(kind, by_position=()), comments=comments)
            remedy = "Save the one that you want as CSV."
            table, notes = workbook.read_sheet(
                data, lambda text: understood(from_text(text)), None, remedy
            )
            return replace(table, notes=table.notes + notes)
        text = ""
        if not (files.is_fits(data) or files.is_votable(data)):
            _check_rows(files.count_lines(data) // 2 - HEAD, max_rows)
            text = files.decode(data).lstrip("\ufeff").rstrip("\x1a")
            marks = max(map(text.count, ";\t|&,"))
            check_cells(marks, 1, max(_CELLS_PER_ROW * max_rows, 500_000))
        if described := _described(data, text):
            _check_rows(len(described[0]), max_rows)
            return understood(_from_astropy(*described))
        return understood(_from_text(text, kind, comments))
