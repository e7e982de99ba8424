"""The wavelengths of a FITS image, from the FITS standard's keywords or IRAF's."""

import re

import astropy.units as u
import numpy as np
from astropy.io import fits
from numpy.polynomial import chebyshev, legendre

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope.spectra import units
from dwarfscope.spectra.content import pixel_refusal
from dwarfscope.spectra.table import Column

_SI = {"WAVE": u.m, "AWAV": u.m, "FREQ": u.Hz, "WAVN": u.m**-1}
_FIRST_AXIS = re.compile(r"C(?:TYPE|RVAL|RPIX|DELT)1|PC1_1|P[VS]1_\d+")
_LOG_ANGSTROM = (3.0, 5.5)  # 0.1 to 32 µm
_IRAF_CARD = 68  # characters; FITS drops the spaces that a card ends with
_IRAF_SERIES = {1: chebyshev.chebval, 2: legendre.legval}


def _unsupported(kind: str) -> InputError:
    return InputError(
        f"The wavelength solution is {kind}, in a form that cannot be read. Resample the "
        "spectrum (IRAF's dispcor does it), or save it as a table."
    )


def _attributes(header: fits.Header, axis: int) -> str:
    cards = header[f"WAT{axis}_*"]
    return "".join(str(cards[keyword]).ljust(_IRAF_CARD) for keyword in sorted(cards))


def _unit(header: fits.Header) -> str:
    in_attributes = re.search(r"units=(\S+)", _attributes(header, 1))
    return str(header.get("CUNIT1") or (in_attributes[1] if in_attributes else "")).strip()


def is_multispec(header: fits.Header) -> bool:
    """Whether each row of an image has its own solution, in IRAF's form."""
    return str(header.get("CTYPE1", "")).upper().startswith("MULTISP")


def _multispec_order(numbers: list[float], pixel: Array) -> Array:
    _, _, kind, start, step, _, doppler, _, _, *function = numbers
    if kind in (0, 1):
        values = (start + step * (pixel - 1)) / (1 + doppler)
        return 10**values if kind == 1 else values
    if kind < 0:
        raise pixel_refusal()
    weight, offset, series, count, low, high, *terms = function
    if series not in _IRAF_SERIES or len(terms) != count:
        raise _unsupported("MULTISPE")
    place = (2 * pixel - high - low) / (high - low)
    return weight * (offset + _IRAF_SERIES[int(series)](place, terms)) / (1 + doppler)


def multispec_wavelengths(header: fits.Header, orders: int, size: int) -> Column:
    """Wavelengths on (order, pixel): linear, logarithmic, Chebyshev or Legendre."""
    specs = re.findall(r'spec\d{1,4} ?= ?"([^"]*+)"', _attributes(header, 2))
    if len(specs) != orders:
        raise _unsupported("MULTISPE")
    pixel = (np.arange(size) + 1 - header.get("LTV1", 0)) / header.get("LTM1_1", 1)
    values = [_multispec_order([float(word) for word in spec.split()], pixel) for spec in specs]
    return Column("wavelength", np.array(values), _unit(header))


def _by_standard(header: fits.Header, file: fits.HDUList, size: int, label: str) -> Column:
    from astropy.wcs import WCS  # slow to import, and few files need it

    kind = header["CTYPE1"].upper()
    unit = units.parse_unit(label) if label else None
    if unit is None or not units.is_spectral(unit):  # the numbers pass through as they are
        unit = _SI[kind[:4]]
        label = label or ("" if unit == u.m else unit.to_string())
    axis = fits.Header({key: header[key] for key in header if _FIRST_AXIS.fullmatch(key)})
    axis.update(CTYPE1=kind, CUNIT1=_SI[kind[:4]].to_string("fits"))
    if "CD1_1" in header:
        axis.update(CDELT1=header["CD1_1"], PC1_1=1.0)
    factor = unit.to(_SI[kind[:4]])
    if kind.endswith("-TAB"):
        axis["CUNIT1"] = unit.to_string("fits")
    else:
        axis.update(CRVAL1=axis["CRVAL1"] * factor, CDELT1=axis["CDELT1"] * factor)
    wcs = WCS(axis, file if kind.endswith("-TAB") else None, fix=False)
    values = wcs.wcs_pix2world(np.arange(size), 0)[0] * wcs.wcs.cunit[0].to(unit)
    return Column("wavelength", values, label, in_air=kind.startswith("AWAV"))


def has_solution(header: fits.Header) -> bool:
    """Whether a header says anything of wavelengths."""
    return any(keyword in header for keyword in ("CRVAL1", "COEFF0", "PS1_0", "WAT2_001"))


def wavelengths(header: fits.Header, file: fits.HDUList, size: int) -> Column:
    """The wavelength of each pixel along the first axis. A missing CRPIX1 is 0, by the standard."""
    kind, label = str(header.get("CTYPE1", "")).upper().strip(), _unit(header)
    if "CRVAL1" not in header and "COEFF0" in header:  # SDSS
        logarithm = header["COEFF0"] + header["COEFF1"] * np.arange(size)
        return Column("wavelength", 10**logarithm, label or "Angstrom")
    if kind.endswith("-TAB") and kind[:4] in _SI:
        return _by_standard(header, file, size, label)
    step = header.get("CD1_1") or header.get("CDELT1", 0) * header.get("PC1_1", 1)
    if "CRVAL1" not in header or not step or kind.startswith("PIXEL"):
        raise pixel_refusal()
    linear = header["CRVAL1"] + step * (np.arange(size) + 1 - header.get("CRPIX1", 0))
    in_air = kind.startswith("AWAV")
    # IRAF's logarithmic axis holds log10 λ, where the standard's -LOG starts from λ itself.
    may_be_log10 = header["CRVAL1"] < _LOG_ANGSTROM[1]
    if may_be_log10 and (header.get("DC-FLAG") == 1 or ("LOG" in kind and kind[:4] not in _SI)):
        return Column("wavelength", 10**linear, label, in_air=in_air)
    if kind.endswith("-LOG") and may_be_log10 and header["CRVAL1"] > _LOG_ANGSTROM[0]:
        if units.parse_unit(label) == u.AA:
            return Column("wavelength", 10**linear, label, in_air=in_air)
        if not label:
            raise InputError(
                f"The {kind} axis starts at {header['CRVAL1']:g}, which could be µm or log10 of Å. "
                "Add CUNIT1 to the header, or DC-FLAG = 1 for a logarithm."
            )
    if kind[:4] in _SI and (len(kind) == 4 or kind[4] == "-"):
        return _by_standard(header, file, size, label)
    if kind[4:5] == "-":
        raise _unsupported(kind)
    return Column("wavelength", linear, label, in_air="AIR" in kind)
