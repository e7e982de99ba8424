"""Tables whose cells may be arrays, as FITS and VOTable allow, as columns of single values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope.readers import objects
from dwarfscope.readers.names import may_name_objects, role_of
from dwarfscope.spectra.table import MAX_BYTES, Column, RawTable, check_cells, check_points

ORDER_NAMES = ("ECH_ORDER", "SPORDER", "ORDER")
INTEGRATION = "INT_NUM"  # numbers the spectra of one of JWST's time series


def _is_numeric(values: Array) -> bool:
    return values.dtype.kind in "fiub"


def cells_as_array(cells: Array) -> Array:
    """A column on (row, ...), with NaN for masked numbers and at the end of short arrays."""
    if cells.dtype != object:
        is_masked = np.ma.is_masked(cells) and _is_numeric(cells)
        return np.ma.filled(cells.astype(float), np.nan) if is_masked else np.asarray(cells)
    arrays = [np.ma.asarray(cell).ravel() for cell in cells]
    if not arrays or not all(_is_numeric(array) for array in arrays):
        return np.asarray(cells).astype(str)
    longest = max(map(len, arrays))
    check_points(longest * len(arrays) // 4)
    padded = np.full((len(arrays), longest), np.nan)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = np.ma.filled(array.astype(float), np.nan)
    return padded


def _numbers_its_rows(columns: Sequence[Column], names: Sequence[str]) -> bool:
    numbers = (column.values for column in columns if column.name.upper() in names)
    return any(len(np.unique(values)) == len(values) for values in numbers)


def flattened(form: str, columns: Sequence[Column]) -> RawTable:
    """One value for each wavelength, from columns on (row, ...).

    Rows of arrays may be the orders of one spectrum, or the integrations of one time series.
    """
    numeric = [column for column in columns if _is_numeric(column.values)]
    axes = [column for column in numeric if role_of(column.name) == "wavelength"]
    axis = max(axes, key=lambda column: column.values.size, default=None)
    size = axis.values.size if axis else max((c.values.size for c in numeric), default=0)
    check_points(size)
    check_cells(size, len(numeric), MAX_BYTES // 4)
    table = RawTable(form, [])
    for column in columns:
        values, role = column.values, role_of(column.name)
        per_row = values.size == len(values) > 0 and size % len(values) == 0
        if per_row and (may_name_objects(column.name) or role == "resolution"):
            values = np.repeat(values.ravel(), size // len(values))
        labels = values.ravel().astype(str) if may_name_objects(column.name) else None
        if values.size == size and _is_numeric(values):
            numbers = values.ravel().astype(float)
            table.columns.append(replace(column, values=numbers, labels=labels))
        elif values.size == size and labels is not None:
            table.columns.append(replace(column, values=np.full(size, np.nan), labels=labels))
        elif values.size == size**2 and role == "covariance":
            table.matrices.append(replace(column, values=values.reshape(size, size).astype(float)))
        elif values.size > len(values) and _is_numeric(values):
            table.unused.append(column.name)
    if axis is not None and axis.values.ndim == 2 and len(axis.values) > 1:
        objects.check_one_object(table.columns, axis.values.ravel())
        if _numbers_its_rows(columns, [INTEGRATION]):
            table.integrations = len(axis.values)
            # The pipeline's barycentric correction drifts by a tiny part of a pixel.
            common = np.tile(np.fmax.reduce(axis.values), len(axis.values))
            next(c for c in table.columns if c.name == axis.name).values = common.astype(float)
        elif not _numbers_its_rows(columns, ORDER_NAMES):
            objects.check_orders(list(axis.values), "rows")
    return table
