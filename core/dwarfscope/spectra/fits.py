"""FITS spectra, recognised by their structure: tables, stacks of rows, and WCS images."""

import io
import itertools
import re

import numpy as np
from astropy.io import fits

from dwarfscope.constants import Array
from dwarfscope.errors import InputError
from dwarfscope.spectra.columns import (
    is_pixel_number,
    pixel_refusal,
    role_of,
    split_unit,
    states_spectrum,
)
from dwarfscope.spectra.table import MAX_BYTES, Column, RawTable, check_points

_MAX_ROWS = 8  # an image with more rows than this along both axes is a picture, not a spectrum
_STACKED = ("wavelength", "flux", "error", "flags")


def read_fits(data: bytes, extension: int | None = None) -> RawTable:
    """The spectrum in a FITS file; ``extension`` picks one of several."""
    with fits.open(io.BytesIO(data), memmap=False) as file:
        if extension is not None and not 0 <= extension < len(file):
            raise InputError(f"The file has extensions 0 to {len(file) - 1}. Choose one of them.")
        hdus = [hdu for hdu in (file if extension is None else [file[extension]]) if hdu.size]
        if any(hdu.size > min(len(data), MAX_BYTES) for hdu in hdus):
            raise InputError("The FITS file is cut short. Obtain or save the file again.")
        tables = [(hdu, _table_columns(hdu)) for hdu in hdus if not hdu.is_image]
        named = [(hdu, columns) for hdu, columns in tables if states_spectrum(columns)]
        images = [hdu for hdu in hdus if hdu.is_image]
        if named or (tables and not images):
            hdu = (named or tables)[0][0]
            table = _from_tables(named or tables[:1])
        elif images:
            hdu = images[0]
            table = _from_images(images)
        else:
            raise InputError("The FITS file holds no data. Choose the file with the spectrum.")
        header = {
            key: source[key]
            for source in (file[0].header, hdu.header)
            for key in ("OBJECT", "XUNITS", "YUNITS", "BUNIT", "RES", "RP", "SPEC_RES")
            if source.get(key)
        }
    table.wavelength_unit = table.wavelength_unit or str(header.get("XUNITS", ""))
    table.flux_unit = str(header.get("YUNITS") or header.get("BUNIT", ""))
    table.object_name = str(header.get("OBJECT", "")).strip()
    for key in ("RES", "RP", "SPEC_RES"):
        if isinstance(header.get(key), int | float) and header[key] >= 10:
            table.resolving_power = float(header[key])
    return table


def _table_columns(hdu: fits.BinTableHDU) -> list[Column]:
    check_points(hdu.header["NAXIS2"])
    columns = []
    for column in hdu.columns:
        values = hdu.data[column.name]
        values = np.concatenate(list(values)) if values.dtype == object else np.asarray(values)
        if values.dtype.kind in "fiub":
            name, in_name = split_unit(column.name)
            columns.append(Column(name, values.astype(float), column.unit or in_name))
    axis = next((c for c in columns if role_of(c.name) == "wavelength"), None)
    if axis is not None and axis.values.ndim == 2 and len(axis.values) > 1:
        _check_orders(list(axis.values), "rows", "Save the one that you want as its own file.")
    size = axis.values.size if axis else max((c.values.size for c in columns), default=0)
    return [Column(c.name, c.values.ravel(), c.unit) for c in columns if c.values.size == size]


def _check_orders(wavelengths: list[Array], what: str, remedy: str) -> None:
    """Orders overlap a little; spectra that share most of their range are different objects."""
    spans = sorted((np.nanmin(w), np.nanmax(w)) for w in wavelengths if np.isfinite(w).any())
    for (low, high), (next_low, next_high) in itertools.pairwise(spans):
        if min(high, next_high) - next_low > 0.8 * min(high - low, next_high - next_low):
            raise InputError(
                f"The file holds {len(spans)} spectra of the same wavelengths, in separate "
                f"{what}. {remedy}"
            )


def _from_tables(tables: list[tuple[fits.BinTableHDU, list[Column]]]) -> RawTable:
    first, columns = tables[0]
    layout = [(c.name, c.unit) for c in columns]
    alike = [
        cs
        for hdu, cs in tables
        if hdu.name == first.name and [(c.name, c.unit) for c in cs] == layout
    ]
    if len(alike) == 1:
        return RawTable("FITS table", columns)
    axis = next((i for i, c in enumerate(columns) if role_of(c.name) == "wavelength"), 0)
    _check_orders([cs[axis].values for cs in alike], "extensions", "Choose one (--extension).")
    joined = [
        Column(name, np.concatenate([cs[i].values for cs in alike]), unit)
        for i, (name, unit) in enumerate(layout)
    ]
    return RawTable(f"FITS tables, {len(alike)} joined", joined)


def _from_images(images: list[fits.ImageHDU]) -> RawTable:
    header, data = images[0].header, np.squeeze(images[0].data).astype(float)
    if data.ndim == 2 and data.shape[0] > _MAX_ROWS >= data.shape[1]:
        data = data.T
    is_stack = data.ndim in (2, 3) and 2 <= data.shape[-2] <= _MAX_ROWS
    if is_stack and _is_wavelength_row(data[..., 0, :].reshape(-1, data.shape[-1])[0]):
        return _from_stack(data, header)
    if data.ndim == 0 or data.ndim > 2 or (data.ndim == 2 and len(data) > _MAX_ROWS):
        shape = "×".join(map(str, data.shape))
        raise InputError(
            f"The file holds a {shape} image. Extract a one-dimensional spectrum first."
        )
    check_points(data.shape[-1])
    rows = np.atleast_2d(data)
    names = [_band_name(str(header.get(f"BANDID{i + 1}", ""))) for i in range(len(rows))]
    columns = [Column(name, row) for name, row in zip(["flux", *names[1:]], rows, strict=True)]
    for hdu in images[1:]:
        if hdu.data.size == rows.shape[1] and role_of(hdu.name):
            values = hdu.data.astype(float).ravel()
            columns.append(Column(hdu.name, values, str(hdu.header.get("BUNIT", ""))))
    if role_of(images[0].name) == "wavelength":
        columns[0] = Column("wavelength", rows[0], str(header.get("BUNIT", "")))
    if not states_spectrum(columns):
        columns.insert(0, _wcs_wavelength(header, rows.shape[1]))
    return RawTable("FITS image with a wavelength solution", columns)


def _is_wavelength_row(row: Array) -> bool:
    step = np.diff(row[np.isfinite(row) & (row > 0)])
    return len(step) > 1 and bool(max(np.mean(step > 0), np.mean(step < 0)) > 0.97)


def _band_name(description: str) -> str:
    """IRAF's description of a band as a column name."""
    word = (description.split() or [""])[0]
    return word if role_of(word) in ("error", "variance", None) else "raw"


def _from_stack(data: Array, header: fits.Header) -> RawTable:
    """Rows of wavelength, flux, error and flags, for one order or several."""
    orders, notes = data.reshape(-1, *data.shape[-2:]), []
    apertures = header.get("NAPS", 1)
    if isinstance(apertures, int) and 1 < apertures <= len(orders):
        orders = orders[::apertures]
        notes.append(f"The file holds {apertures} apertures; the first was read.")
    check_points(orders[:, 0].size)
    _check_orders(list(orders[:, 0]), "planes", "Save the one that you want as its own file.")
    rows = np.concatenate(list(orders), axis=1)
    if is_pixel_number(rows[0]):
        raise pixel_refusal()
    form = f"FITS image of {len(rows)} rows" + f", {len(orders)} orders" * (len(orders) > 1)
    columns = [Column(name, row) for name, row in zip(_STACKED, rows, strict=False)]
    if len(columns) == 4 and np.any(np.nan_to_num(rows[3]) % 1):
        columns.pop()  # flags are whole numbers
    return RawTable(form, columns, notes=notes)


def _wcs_wavelength(header: fits.Header, size: int) -> Column:
    kind, attributes = str(header.get("CTYPE1", "")).upper(), str(header.get("WAT1_001", ""))
    if kind.startswith("MULTISP") or (kind[4:] not in ("", "-LOG") and kind[4:5] == "-"):
        raise InputError(
            f"The wavelength solution is {kind}, which is not linear or logarithmic. Resample "
            "the spectrum (IRAF's dispcor does it), or save it as a table."
        )
    step = header.get("CD1_1") or header.get("CDELT1", 0) * header.get("PC1_1", 1)
    if "CRVAL1" not in header or not step or kind.startswith("PIXEL"):
        raise pixel_refusal()
    start, offset = header["CRVAL1"], step * (np.arange(size) + 1 - header.get("CRPIX1", 1))
    if kind.endswith("-LOG"):
        values = start * np.exp(offset / start)
    elif header.get("DC-FLAG") == 1 or "LOG" in kind:
        values = 10 ** (start + offset)
    else:
        values = start + offset
    in_attributes = re.search(r"units=(\S+)", attributes)
    unit = str(header.get("CUNIT1") or (in_attributes[1] if in_attributes else ""))
    return Column("wavelength", values, unit)
