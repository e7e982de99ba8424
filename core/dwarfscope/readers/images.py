"""Spectra in FITS images: stacks of rows, rows with a wavelength solution, and orders."""

import re
from collections.abc import Sequence

import numpy as np
from astropy.io import fits

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope.readers import solution
from dwarfscope.readers.names import ERROR_ROLES, role_of, role_of_word, words
from dwarfscope.readers.objects import check_orders
from dwarfscope.spectra.content import is_ordered, is_pixel_number, is_whole, pixel_refusal
from dwarfscope.spectra.table import MAX_POINTS, Column, RawTable, check_points

_MAX_ROWS = 8  # an image with more rows than this along both axes is a picture, not a spectrum
_IN_ORDER = 0.97  # of a row's steps; even the smoothest flux turns more often
_COMPANIONS = ("wavelength", *ERROR_ROLES, "quality", "resolution")
_ROW_KEYWORDS = ("BANDID", "ARRAY", "ROW")  # IRAF's, SDSS's, and others'


def is_companion(hdu: fits.ImageHDU) -> bool:
    """Whether an image holds something about a flux, and not a flux."""
    return role_of(hdu.name) in _COMPANIONS


def _subject(hdu: fits.ImageHDU) -> set[str]:
    """The words that tie an image to others: ``b`` of both B_FLUX and B_IVAR."""
    if role_of(hdu.name) == "variance" and words(hdu.name) == ["stat"]:
        return set()
    return {word for word in words(hdu.name) if word != "primary" and not role_of_word(word)}


def companions(hdu: fits.ImageHDU, others: Sequence[fits.ImageHDU]) -> list[fits.ImageHDU]:
    """For each role, the image among ``others`` that belongs to this flux, or else to all."""
    chosen: dict[str | None, fits.ImageHDU] = {}
    own = _subject(hdu)
    for other in sorted(others, key=lambda other: (_subject(other) != own, other.ver != hdu.ver)):
        shared = not _subject(other) and (other.ver == hdu.ver or "EXTVER" not in other.header)
        if shared or (_subject(other) == own and other.ver == hdu.ver):
            chosen.setdefault(role_of(other.name), other)
    return list(chosen.values())


def _values(hdu: fits.ImageHDU) -> Array:
    check_points(int(np.prod(hdu.shape)) // _MAX_ROWS)
    return np.squeeze(hdu.data).astype(float)


def _row_names(header: fits.Header, count: int) -> list[str]:
    """What the header calls each row: the ``sigma`` of ``sigma - background fit, …``."""
    names = []
    for number in range(1, count + 1):
        given = (header.get(f"{keyword}{number}") for keyword in _ROW_KEYWORDS)
        description = next((text for text in given if isinstance(text, str)), "")
        names.append(re.split(r" - |[:,(]", description)[0].strip())
    return names


def _is_wavelength_row(row: Array) -> bool:
    return len(row[row > 0]) > 2 and is_ordered(row[row > 0], _IN_ORDER)


def _from_stack(data: Array, header: fits.Header) -> RawTable:
    """Rows of wavelength, flux, error and flags, as Spextool writes them, for each order."""
    orders, warnings = data.reshape(-1, *data.shape[-2:]), []
    apertures = header.get("NAPS", 1)
    if isinstance(apertures, int) and 1 < apertures <= len(orders):
        orders = orders[::apertures]
        warnings.append(f"The file holds {apertures} apertures; the first was read.")
    check_points(orders[:, 0].size)
    check_orders(list(orders[:, 0]), "planes")
    rows = np.concatenate(list(orders), axis=1)
    if is_pixel_number(rows[0]):
        raise pixel_refusal()
    names = _row_names(header, len(rows))
    if "flux" not in map(role_of, names):
        names = ["wavelength", "flux", *names[2:]]
    if len(rows) == 4 and not names[3] and is_whole(rows[3]):
        names[3] = "flags"
    form = f"FITS image of {len(rows)} rows"
    if len(orders) > 1:
        form += f", {len(orders)} orders"
    return RawTable(form, list(map(Column, names, rows)), warnings=warnings)


def _bands(data: Array, header: fits.Header) -> list[Column]:
    """The flux and whatever else lies along the first axis of ``data``."""
    names = _row_names(header, len(data))
    if "flux" not in map(role_of, names):
        names[0] = "flux"
    return list(map(Column, names, data))


def _stated_wavelengths(beside: Sequence[fits.ImageHDU], shape: tuple[int, ...]) -> Column | None:
    for hdu in beside:
        if role_of(hdu.name) == "wavelength" and (values := _values(hdu)).shape == shape:
            return Column(hdu.name, values, str(hdu.header.get("BUNIT", "")))
    return None


def read_image(hdu: fits.ImageHDU, beside: Sequence[fits.ImageHDU], file: fits.HDUList) -> RawTable:
    """The spectrum whose flux is in one image; ``beside`` are its `companions`."""
    header, data = hdu.header, _values(hdu)
    if (axis := _stated_wavelengths(beside, data.shape)) is not None and data.ndim <= 2:
        columns = [Column("flux", data)]
    elif solution.is_multispec(header):
        bands = data.reshape(-1, *(1, *hdu.shape)[-2:])
        axis = solution.multispec_wavelengths(header, *bands[0].shape)
        columns = _bands(bands, header)
    else:
        if data.ndim == 2 and data.shape[0] > _MAX_ROWS >= data.shape[1]:
            data = data.T
        is_stack = data.ndim in (2, 3) and 2 <= data.shape[-2] <= _MAX_ROWS
        if is_stack and _is_wavelength_row(data[..., 0, :].reshape(-1, data.shape[-1])[0]):
            return _from_stack(data, header)
        if data.ndim not in (1, 2) or len(np.atleast_2d(data)) > _MAX_ROWS:
            shape = "×".join(map(str, data.shape))
            raise InputError(
                f"The file holds a {shape} image. Extract a one-dimensional spectrum first."
            )
        if len(header["APNUM*"]) > 1:
            raise InputError("The rows of the image are apertures. Save one as its own file.")
        size = min(data.shape[-1], MAX_POINTS + 1)
        check_points(size)
        own = header if solution.has_solution(header) else file[0].header
        axis = _stated_wavelengths(beside, (size,)) or solution.wavelengths(own, file, size)
        columns = _bands(np.atleast_2d(data), header)
    return _assembled(axis, columns, beside)


def _assembled(axis: Column, columns: list[Column], beside: Sequence[fits.ImageHDU]) -> RawTable:
    table = RawTable("FITS image with a wavelength solution", [axis, *columns])
    check_points(axis.values.size)
    orders = np.atleast_2d(axis.values)
    if len(orders) > 1:
        check_orders(list(orders), "rows", "Extract a one-dimensional spectrum first.")
        table.form = f"FITS image of {len(orders)} orders"
    for hdu in (other for other in beside if role_of(other.name) != "wavelength"):
        values = _values(hdu)
        if values.size == axis.values.size:
            table.columns.append(Column(hdu.name, values, str(hdu.header.get("BUNIT", ""))))
    for column in table.columns:
        column.values = column.values.ravel()
    return table
