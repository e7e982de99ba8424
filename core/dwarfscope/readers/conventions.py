"""What a pipeline's files mean without saying so: one row each, with its source.

The first row that a file matches applies. A file that matches none is read by the names of
its columns, and any flag other than zero marks a bad pixel, as in NumPy and astropy.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope.spectra.content import is_empty
from dwarfscope.spectra.table import RawTable

_PER_ANGSTROM = "erg/s/cm2/A"
# Which pixels are bad, given their flags.
FLAG_RULES: dict[str, Callable[[Array], Array]] = {
    "bad": lambda flags: flags != 0,
    "good": lambda flags: flags == 0,
    "ignore": lambda flags: np.zeros(len(flags), bool),
    "lowest bit": lambda flags: flags % 2 == 1,
    "lowest bit, or 64 and up": lambda flags: (flags % 2 == 1) | (flags >= 64),
    "any bit but 12 and 21": lambda flags: flags.astype(np.int64) & ~(1 << 12 | 1 << 21) != 0,
}


@dataclass(frozen=True)
class Convention:
    """A file matches if it has all of ``columns``, and its header matches all of ``cards``."""

    name: str
    source: str
    columns: tuple[str, ...] = ()
    cards: Mapping[str, str] = field(default_factory=dict)
    spectrum: tuple[str, ...] = ()  # the wavelength and flux columns, where there is a choice
    flags: str = ""  # the column that decides which pixels are bad
    flag_rule: str = "bad"
    wavelength_unit: str = ""
    flux_unit: str = ""
    flux_scale: float = 1.0
    width: str = ""  # the column of each point's FWHM
    frame: str = ""  # of the wavelengths, if the header names none

    def matches(self, table: RawTable) -> bool:
        """Whether a file is of this kind."""
        names = {column.name.upper() for column in table.columns}
        if not names >= {*self.columns, *self.spectrum}:
            return False
        spectrum = (column for column in table.columns if column.name.upper() in self.spectrum)
        return not any(is_empty(column.values) for column in spectrum) and all(
            re.fullmatch(pattern, table.stated(keyword), re.I)
            for keyword, pattern in self.cards.items()
        )


def _pypeit_extraction(method: str, flux: str) -> Convention:
    return Convention(
        "PypeIt spec1d",
        "PypeIt's documentation, Spec1D Output",
        spectrum=(f"{method}_WAVE", f"{method}_{flux}"),
        flags=f"{method}_MASK",
        flag_rule="good",
        wavelength_unit="Angstrom",
        flux_unit=_PER_ANGSTROM if flux == "FLAM" else "counts",
        flux_scale=1e-17 if flux == "FLAM" else 1.0,
    )


def _pypeit_coadd(
    columns: tuple[str, ...], cards: Mapping[str, str], *, fluxed: bool
) -> Convention:
    return Convention(
        "PypeIt OneSpec",
        "PypeIt's documentation, OneSpec. Coadds keep the heliocentric frame of their inputs",
        columns,
        {**cards, "FLUXED": "T|True"} if fluxed else cards,
        flags="MASK",
        flag_rule="good",
        wavelength_unit="Angstrom",
        flux_unit=_PER_ANGSTROM if fluxed else "",
        flux_scale=1e-17 if fluxed else 1.0,
        frame="heliocentric",
    )


def _spherex(columns: tuple[str, ...], cards: Mapping[str, str]) -> Convention:
    return Convention(
        "SPHEREx",
        "The SPHEREx Explanatory Supplement: bit 21 marks a known source, and 12 a full ramp",
        ("FLAGS", *columns),
        cards,
        flags="FLAGS",
        flag_rule="any bit but 12 and 21",
        width="LAMBDA_WIDTH",
    )


_JWST = "The jwst package's documentation, Data Quality Flags: bit 0 is DO_NOT_USE"
CONVENTIONS = (
    _pypeit_extraction("OPT", "FLAM"),
    _pypeit_extraction("BOX", "FLAM"),
    _pypeit_extraction("OPT", "COUNTS"),
    _pypeit_extraction("BOX", "COUNTS"),
    _pypeit_coadd((), {"DMODCLS": "OneSpec"}, fluxed=True),
    _pypeit_coadd((), {"DMODCLS": "OneSpec"}, fluxed=False),
    _pypeit_coadd(("WAVE_GRID_MID",), {}, fluxed=True),
    _pypeit_coadd(("WAVE_GRID_MID",), {}, fluxed=False),
    Convention(
        "Euclid SIR",
        "IRSA's tutorial, Euclid Q1: SIR 1D Spectra",
        ("SIGNAL", "MASK", "VAR"),
        flags="MASK",
        flag_rule="lowest bit, or 64 and up",
    ),
    Convention(
        "SDSS spec",
        "The SDSS data model, spec: OR_MASK is set where any one exposure had a fault",
        ("LOGLAM", "FLUX", "IVAR", "AND_MASK"),
        flags="AND_MASK",
        wavelength_unit="Angstrom",
        flux_unit=_PER_ANGSTROM,
        flux_scale=1e-17,
    ),
    _spherex(("LAMBDA_WIDTH",), {}),
    _spherex(("FIT_QL",), {}),
    _spherex((), {"TELESCOP": "SPHEREx"}),
    Convention(
        "msaexp",
        "msaexp's spec.fits: flux is the optimal extraction, and aper_flux a sum in an aperture",
        ("APER_FLUX", "APER_CORR"),
        spectrum=("WAVE", "FLUX"),
    ),
    Convention(
        "JWST, with the residual fringes removed",
        _JWST,
        ("FLUX", "DQ"),
        spectrum=("WAVELENGTH", "RF_FLUX"),
        flags="DQ",
        flag_rule="lowest bit",
    ),
    Convention("JWST", _JWST, ("DQ",), {"TELESCOP": "JWST"}, flags="DQ", flag_rule="lowest bit"),
    Convention("JWST", _JWST, ("FLUX_ERROR", "SURF_BRIGHT"), flags="DQ", flag_rule="lowest bit"),
    Convention(
        "JWST",
        _JWST,
        ("DQ",),
        {"EXTNAME": "EXTRACT1D|COMBINE1D", "TELESCOP": ""},
        flags="DQ",
        flag_rule="lowest bit",
    ),
)
NO_CONVENTION = Convention("", "")


def convention_of(table: RawTable, flux: str = "") -> Convention:
    """The convention that a file follows; ``flux`` is the flux column, if the user chose one."""
    for convention in CONVENTIONS:
        another_flux = flux and convention.spectrum and flux.upper() not in convention.spectrum
        if convention.matches(table) and not another_flux:
            return convention
    return NO_CONVENTION
