"""Self-describing tables that astropy reads: VOTable, ECSV, IPAC and AAS."""

import io
import math
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dwarfscope.readers.arrays import cells_as_array, flattened
from dwarfscope.readers.names import split_unit
from dwarfscope.readers.text import remarks_as_header
from dwarfscope.spectra.table import MAX_DESCRIBED_CELLS, Column, RawTable, check_cells
from dwarfscope.spectra.units import with_logarithms

if TYPE_CHECKING:  # astropy's tables are slow to import, and most files need none
    from astropy.table import Table

_HEAD = 200_000  # characters in which a table must have described itself
_AAS_COLUMN = re.compile(r"(?m)^\W? {0,9}\d{1,4}(?: {0,3}- {0,3}\d{1,4})? {1,9}[AIFE]\d")
_AAS_UNIT = re.compile(_AAS_COLUMN.pattern + r"[\d.]{0,9} {1,99}(\S{1,99})")


@dataclass
class Described:
    """A table, its form's name, each column's unit as the file spells it, and its metadata."""

    form: str
    table: "Table"
    units: list[str]
    header: dict[str, Any]

    def numbers(self) -> RawTable:
        """The numeric columns, with masked cells as NaN."""
        columns = []
        for source, unit in zip(self.table.itercols(), self.units, strict=True):
            name, in_name = split_unit(source.name)
            about = f"{source.description} {source.meta.get('ucd')}".lower()
            in_air = re.search(r"\bair\b|obs\.atmos", about) is not None and "vacuum" not in about
            column = Column(name, cells_as_array(source.data), unit or in_name, source.name)
            columns.append(replace(column, in_air=in_air, is_main="meta.main" in about))
        return replace(flattened(self.form, columns), header=self.header)


def _declared_size(data: bytes) -> int:
    """The most cells that a VOTable's own attributes would have astropy set aside."""
    rows = [int(count) for count in re.findall(rb"""\bnrows\s*+=\s*+["'](\d{1,30})""", data)]
    shapes = re.findall(rb"""\barraysize\s*+=\s*+["']([\dx]{1,60})""", data)
    widths = [math.prod(int(n) for n in shape.split(b"x") if n) for shape in shapes]
    return max([*rows, data.count(b"<TR"), 1]) * max([*widths, 1])


def read_votable(data: bytes) -> Described:
    """The first table of a VOTable."""
    from astropy.io import votable

    if b"<!ENTITY" in data or b"\0" in data or re.search(rb"STREAM[^<>]{0,2000}href", data):
        raise ValueError("its data are not inside the file")
    check_cells(max(data.count(b"<") // 2, _declared_size(data) // 20), 1, MAX_DESCRIBED_CELLS)
    check_cells(0, data.count(b"<FIELD") + data.count(b"<PARAM") // 10, 0)
    whole = votable.parse(io.BytesIO(data), verify="ignore")
    element = whole.get_first_table()
    # astropy reads A as ampere and ERG as nothing, so the units come from the file's own words.
    tags = re.findall(rb"<(?:\w{1,20}:)?FIELD\s[^<>]*+>", data)[: len(element.fields)]
    stated = [re.search(rb"""\bunit=["']([^"']*)""", tag) for tag in tags]
    units = [unit[1].decode(errors="replace") if unit else "" for unit in stated]
    units = with_logarithms(units, is_cds=True)
    header = {str(param.name).upper(): param.value for param in element.params}
    return Described("VOTable", element.to_table(use_names_over_ids=True), units, header)


def _metadata(table: "Table") -> dict[str, Any]:
    """Single values of a table's metadata, and of the FITS header that specutils keeps there."""
    found = remarks_as_header([str(line) for line in table.meta.get("comments", [])[:500]])
    for group in (table.meta, table.meta.get("header"), table.meta.get("keywords")):
        for keyword, value in group.items() if isinstance(group, dict) else ():
            value = value.get("value") if isinstance(value, dict) else value
            if isinstance(value, str | int | float):
                found[str(keyword).upper()] = value
    return found


def _without_comment_marks(lines: list[str]) -> list[str]:
    """An AAS table's lines, even if its header was commented out to suit another program."""
    if not next(line for line in lines if "byte-by-byte" in line.lower()).startswith("#"):
        return lines
    start = next(i for i, line in enumerate(lines) if line.strip() and not line.startswith("#"))
    return [re.sub(r"^# ?(?=\S)|^#", "", line) for line in lines[:start]] + lines[start:]


def read_described(text: str) -> Described | None:
    """An ECSV, AAS or IPAC table, or None if the text is none of them."""
    head = text[:_HEAD].lstrip("\ufeff").splitlines()
    bars = [line for line in head if line.startswith("|") and line.rstrip().endswith("|")]
    below = head[head.index(bars[0]) + len(bars) :] if bars else []
    is_ipac = (
        len(bars) <= 4 and any(below) and not any("|" in line or "+-" in line for line in below)
    )
    if head and head[0].startswith("# %ECSV"):
        form, reader = "ECSV", "ecsv"
        width = sum("{name:" in line or "- name:" in line for line in head)
    elif any("byte-by-byte description" in line.lower() for line in head):
        form, reader, width = "AAS table", "mrt", len(_AAS_COLUMN.findall(text[:_HEAD]))
    elif is_ipac:
        form, reader, width = "IPAC table", "ipac", bars[0].count("|") - 1
    else:
        return None
    lines = text.lstrip("\ufeff").splitlines()
    check_cells(len(lines), max(width, 1), MAX_DESCRIBED_CELLS)
    if reader == "ecsv" and sum(len(line) for line in lines if line.startswith("#")) > _HEAD:
        raise ValueError(f"its header is longer than {_HEAD:,} characters")
    above: list[str] = []
    if reader == "ipac":
        start = lines.index(bars[0])
        above, lines = lines[:start], lines[start:]
    if reader == "mrt":
        lines = _without_comment_marks(lines)
    from astropy.io import ascii as astropy_ascii

    table = astropy_ascii.read(lines, format=reader, guess=False)
    units = [str(column.unit or "") for column in table.itercols()]
    written = _AAS_UNIT.findall("\n".join(lines[:2000])) if reader == "mrt" else []
    for place, label in enumerate(written[: len(units)]):
        if label.startswith("["):  # a logarithm, of which astropy reads only some
            units[place] = label
    units = with_logarithms(units, is_cds=reader == "mrt")
    return Described(form, table, units, remarks_as_header(above) | _metadata(table))
