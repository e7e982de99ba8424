"""Resolving power of common instruments, and wavelength ranges that people mask."""

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError, unknown
from dwarfscope.spectra.table import RawTable

# name: (wavelengths in µm, nominal resolving power at each)
INSTRUMENTS: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {
    "spex-prism": ((1.0,), (150,)),
    "spex-sxd": ((1.0,), (2000,)),
    "nirspec-prism": ((0.6, 0.8, 1.2, 2.0, 3.0, 4.0, 5.3), (90, 45, 30, 50, 100, 180, 320)),
    "nirspec-g140m": ((0.7, 1.89), (500, 1350)),
    "nirspec-g140h": ((0.7, 1.89), (1320, 3700)),
    "nirspec-g235m": ((1.66, 3.17), (700, 1340)),
    "nirspec-g235h": ((1.66, 3.17), (1900, 3690)),
    "nirspec-g395m": ((2.87, 5.1), (720, 1280)),
    "nirspec-g395h": ((2.87, 5.14), (1950, 3550)),
    "miri-lrs": ((5.0, 7.5, 10.0, 12.0), (40, 100, 160, 210)),
    "miri-mrs": ((5.0, 28.0), (3500, 1400)),
    "irs-low": ((5.2, 7.6, 7.61, 14.2, 14.21, 21.0), (86, 126, 62, 117, 84, 124)),
    "euclid-nisp": ((1.0,), (450,)),
    "wfc3-g141": ((1.1, 1.7), (102, 158)),
    "nires": ((1.0,), (2700,)),
    "fire-echelle": ((1.0,), (6000,)),
}

MASKS = {
    "telluric": ((1.35, 1.42), (1.80, 1.95)),
    "below-1.2": ((0.0, 1.2),),
}


def of_header(table: RawTable) -> str:
    """The instrument that the header of one of JWST's files names; empty if there is none."""
    if table.stated("TELESCOP").upper() != "JWST" and table.stated("INSTRUME").upper() != "NIRSPEC":
        return ""
    mode = table.stated("EXP_TYPE").lower()  # such as mir_lrs-fixedslit
    names = f"nirspec-{table.stated('GRATING').lower()}", mode.replace("mir_", "miri-")[:8]
    return next((name for name in names if name in INSTRUMENTS), "")


def resolving_power(value: float | str, wavelength: Array) -> Array:
    """Resolving power per pixel, from a number or an instrument's name."""
    try:
        number = float(value)
    except ValueError:
        if str(value).lower() not in INSTRUMENTS:
            raise unknown("instrument", str(value), INSTRUMENTS) from None
        return np.interp(wavelength, *INSTRUMENTS[str(value).lower()])
    if not 5 <= number <= 1e7:
        raise InputError(
            f"A resolving power of {number:g} is not plausible. Give λ/FWHM, 5 or more."
        )
    return np.full(len(wavelength), number)
