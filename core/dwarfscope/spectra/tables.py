"""Self-describing tables that astropy reads: VOTable, ECSV, IPAC and AAS."""

import io
import re

import numpy as np
from astropy.io import ascii as astropy_ascii
from astropy.io import votable
from astropy.table import Table

from dwarfscope.spectra.columns import split_unit
from dwarfscope.spectra.table import Column, RawTable, check_points


def numeric_columns(table: Table, units: list[str]) -> list[Column]:
    """The numeric columns of an astropy table, with masked cells as NaN."""
    columns = []
    for source, unit in zip(table.itercols(), units, strict=True):
        if source.dtype.kind in "fiub":
            values = np.ma.filled(np.ma.asarray(source).astype(float), np.nan)
            name, in_name = split_unit(source.name)
            columns.append(Column(name, np.asarray(values).ravel(), unit or in_name))
    return columns


def read_votable(data: bytes) -> RawTable:
    """The first table of a VOTable."""
    check_points(data.count(b"<TR"))
    if re.search(rb"<(?:\w+:)?STREAM[^>]*href|<!ENTITY", data) or b"\0" in data:
        raise ValueError("its data are not inside the file")
    element = votable.parse(io.BytesIO(data), verify="ignore").get_first_table()
    # astropy reads A as ampere and ERG as nothing, so the units come from the file's own words.
    tags = re.findall(rb"<(?:\w+:)?FIELD\s[^>]*>", data)[: len(element.fields)]
    stated = [re.search(rb"""\bunit=["']([^"']*)""", tag) for tag in tags]
    units = [unit[1].decode(errors="replace") if unit else "" for unit in stated]
    return RawTable("VOTable", numeric_columns(element.to_table(use_names_over_ids=True), units))


def read_described(text: str) -> RawTable | None:
    """An ECSV, AAS or IPAC table, or None if the text is none of them."""
    head = text[:200_000]
    bars = re.findall(r"(?m)^\|.*\|\s*$", head)
    if head.lstrip("\ufeff").startswith("# %ECSV"):
        form, reader = "ECSV", "ecsv"
    elif re.search(r"(?i)byte-by-byte description", head):
        form, reader = "AAS table", "mrt"
    elif 1 <= len(bars) <= 4 and not re.search(r"(?m)^[^|\\\n]*\d\s*\|", head):
        form, reader = "IPAC table", "ipac"
    else:
        return None
    check_points(text.count("\n") - 1000)
    lines = text.lstrip("\ufeff").splitlines()
    if reader == "ipac":
        lines = lines[next(i for i, line in enumerate(lines) if line.startswith("|")) :]
    table = astropy_ascii.read(lines, format=reader, guess=False)
    units = [str(column.unit or "") for column in table.itercols()]
    return RawTable(form, numeric_columns(table, units))
